//! A cluster with one topic of one partition, whose Produce and Fetch replies a test decides.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use bytes::Bytes;
use klamm_client::{Address, Client, Config};
use klamm_wire::frame::{self, RequestHeader};
use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_wire::messages::metadata::{
    MetadataRequest, MetadataResponse, MetadataResponseBroker, MetadataResponsePartition,
    MetadataResponseTopic,
};
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::{Output, Request};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};

pub(crate) const TOPIC: &str = "t";

/// A request as a broker receives it.
pub(crate) struct Asked {
    pub(crate) header: RequestHeader,
    frame: Bytes,
}

impl Asked {
    /// `None` once the client has closed the stream.
    pub(crate) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> Option<Asked> {
        let mut frame = vec![0; stream.read_u32().await.ok()? as usize];
        stream.read_exact(&mut frame).await.ok()?;
        let frame = Bytes::from(frame);
        Some(Asked { header: RequestHeader::decode(&frame).unwrap(), frame })
    }

    pub(crate) fn request<R: Request>(&self) -> R {
        assert_eq!(self.header.api_key, R::KEY);
        frame::decode_request(&self.header, &self.frame).unwrap()
    }

    pub(crate) fn reply<R: Request>(&self, response: &R::Response) -> Bytes {
        let RequestHeader { api_version, correlation_id, .. } = self.header;
        let mut output = Output::default();
        frame::encode_response::<R>(response, api_version, correlation_id, &mut output);
        output.into_bytes()
    }
}

pub(crate) fn versions() -> ApiVersionsResponse {
    fn api<R: Request>() -> ApiVersion {
        let (min_version, max_version) = R::VERSIONS.into_inner();
        ApiVersion { api_key: R::KEY.0, min_version, max_version }
    }
    let api_keys = vec![
        api::<MetadataRequest>(),
        api::<InitProducerIdRequest>(),
        api::<ProduceRequest>(),
        api::<FetchRequest>(),
    ];
    ApiVersionsResponse { api_keys, ..Default::default() }
}

/// Holds a port on which connections are refused.
pub(crate) fn dead_port() -> (TcpSocket, Address) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string().parse().unwrap();
    (socket, address)
}

/// Brokers 0 and 1 listen. Broker 2 advertises an address at which nothing does.
pub(crate) struct Cluster {
    pub(crate) addresses: Vec<Address>,
    pub(crate) id: Mutex<&'static str>,
    /// Who leads the partition, and is the controller too.
    leader: AtomicI32,
    _dead_port: TcpSocket,
}

/// Gives a broker's reply to a Produce or a Fetch, or `None` to close the connection.
type Script = dyn Fn(&Cluster, i32, &Asked) -> Option<Bytes> + Send + Sync;

impl Cluster {
    pub(crate) async fn start(
        script: impl Fn(&Cluster, i32, &Asked) -> Option<Bytes> + Send + Sync + 'static,
    ) -> Arc<Cluster> {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let listeners = [bind().await, bind().await];
        let (_dead_port, dead) = dead_port();
        let live = listeners.iter().map(|it| it.local_addr().unwrap().to_string().parse().unwrap());
        let addresses = live.chain([dead]).collect();
        let cluster = Arc::new(Cluster {
            addresses,
            id: Mutex::new("first"),
            leader: AtomicI32::new(0),
            _dead_port,
        });
        let script: Arc<Script> = Arc::new(script);
        for (node, listener) in (0..).zip(listeners) {
            tokio::spawn(cluster.clone().serve(node, listener, script.clone()));
        }
        cluster
    }

    pub(crate) async fn client(&self, retry_timeout: Duration) -> Client {
        let config = Config { retry_timeout, ..Config::new(vec![self.addresses[0].clone()]) };
        Client::connect(config).await.unwrap()
    }

    pub(crate) fn elect(&self, leader: i32) {
        self.leader.store(leader, Ordering::SeqCst);
    }

    pub(crate) fn leads(&self, node: i32) -> bool {
        self.leader.load(Ordering::SeqCst) == node
    }

    async fn serve(self: Arc<Self>, node: i32, listener: TcpListener, script: Arc<Script>) {
        while let Ok((mut stream, _)) = listener.accept().await {
            let (cluster, script) = (self.clone(), script.clone());
            tokio::spawn(async move {
                while let Some(asked) = Asked::read(&mut stream).await
                    && let Some(reply) = cluster.answer(node, &asked, &*script)
                    && stream.write_all(&reply).await.is_ok()
                {}
            });
        }
    }

    fn answer(&self, node: i32, asked: &Asked, script: &Script) -> Option<Bytes> {
        Some(match asked.header.api_key {
            ApiVersionsRequest::KEY => asked.reply::<ApiVersionsRequest>(&versions()),
            MetadataRequest::KEY => asked.reply::<MetadataRequest>(&self.metadata()),
            InitProducerIdRequest::KEY => {
                let response = InitProducerIdResponse { producer_id: 7, ..Default::default() };
                asked.reply::<InitProducerIdRequest>(&response)
            }
            _ => script(self, node, asked)?,
        })
    }

    fn metadata(&self) -> MetadataResponse {
        let leader_id = self.leader.load(Ordering::SeqCst);
        let brokers = (0..).zip(&self.addresses).map(|(node_id, address)| MetadataResponseBroker {
            node_id,
            host: address.host.as_str().into(),
            port: address.port.into(),
            rack: None,
        });
        let topic = MetadataResponseTopic {
            name: Some(TOPIC.into()),
            partitions: vec![MetadataResponsePartition { leader_id, ..Default::default() }],
            ..Default::default()
        };
        MetadataResponse {
            brokers: brokers.collect(),
            cluster_id: Some((*self.id.lock()).into()),
            controller_id: leader_id,
            topics: vec![topic],
            ..Default::default()
        }
    }
}
