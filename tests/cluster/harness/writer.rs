//! An idempotent producer that keeps writing while a test disturbs its cluster.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use klamm_wire::{Request, frame};

use super::*;

/// After this long without an answer the node may be frozen, and the writer asks another.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);

/// The pause after each attempt, which leaves the cores to the nodes.
const PACE: Duration = Duration::from_millis(10);

/// Writes "0", "1" and so on to each partition of a topic in turn, with acks=all.
pub(crate) struct Writer {
    topic: Topic,
    partitions: i32,
    /// Each message says that every partition has taken one more record. Dropping it ends the thread.
    rounds: Receiver<()>,
    thread: JoinHandle<Outcome>,
}

#[derive(Default)]
struct Outcome {
    /// How many records were acknowledged in each partition.
    rounds: usize,
    /// Each error that was met and retried, once.
    errors: Vec<ErrorCode>,
}

impl Writer {
    /// Returns once every partition has taken a record.
    #[track_caller]
    pub(crate) fn start(cluster: &Cluster, topic: &Topic) -> Writer {
        let partitions = cluster.partitions(topic).len() as i32;
        let session = Session {
            topic: topic.clone(),
            producer: cluster.any().connect().producer(),
            addresses: cluster.brokers().map(|node| (node.id, node.address())).collect(),
            sockets: HashMap::new(),
            epochs: vec![0; partitions as usize],
            outcome: Outcome::default(),
        };
        let (sender, rounds) = mpsc::channel();
        let thread = thread::spawn(move || session.run(&sender));
        let writer = Writer { topic: topic.clone(), partitions, rounds, thread };
        writer.await_progress();
        writer
    }

    /// Waits until every partition has taken a record that was sent after this call.
    #[track_caller]
    pub(crate) fn await_progress(&self) {
        self.rounds.try_iter().for_each(drop);
        for _ in 0..2 {
            self.rounds.recv_timeout(PATIENCE).expect("every partition takes a write");
        }
    }

    /// Stops, and checks that the topic holds exactly what was acknowledged, in order. Returns the
    /// errors that had to be retried.
    #[track_caller]
    pub(crate) fn finish(self, cluster: &Cluster) -> Vec<ErrorCode> {
        drop(self.rounds);
        let outcome = self.thread.join().expect("no write fails");
        let expected = Vec::from_iter((0..outcome.rounds).map(|round| round.to_string()));
        for index in 0..self.partitions {
            assert_eq!(cluster.values(&self.topic, index), expected, "partition {index}");
        }
        outcome.errors
    }
}

struct Session {
    topic: Topic,
    producer: Producer,
    addresses: HashMap<i32, String>,
    sockets: HashMap<i32, TcpStream>,
    /// The newest leader epoch that has been seen for each partition.
    epochs: Vec<i32>,
    outcome: Outcome,
}

impl Session {
    fn run(mut self, rounds: &Sender<()>) -> Outcome {
        loop {
            let round = self.outcome.rounds;
            let batch = self.producer.batch(round as i32, &[&round.to_string()]);
            for index in 0..self.epochs.len() as i32 {
                let offset = retry("a write", || self.write(index, &batch));
                assert_eq!(offset, round as i64, "the offset in partition {index}");
            }
            self.outcome.rounds += 1;
            if rounds.send(()).is_err() {
                return self.outcome;
            }
            thread::sleep(PACE);
        }
    }

    /// Asks any broker who leads, and sends the batch there.
    fn write(&mut self, index: i32, batch: &Bytes) -> io::Result<i64> {
        let informant = *fastrand::choice(self.addresses.keys()).unwrap();
        let topic = only(self.ask(informant, &metadata_request(&self.topic.name, false))?.topics);
        self.check(topic.error_code)?;
        let partition = &topic.partitions[index as usize];
        self.check(partition.error_code)?;
        // A node that has just woken may still name itself. Clients go by the epoch (KIP-320).
        let newest = &mut self.epochs[index as usize];
        if partition.leader_epoch < *newest {
            return Err(io::Error::other(format!("node {informant} is behind")));
        }
        *newest = partition.leader_epoch;
        let request = produce_request(&self.topic, &[(index, batch.clone())]);
        let response = produced(self.ask(partition.leader_id, &request)?);
        self.check(response.error_code).map(|()| response.base_offset)
    }

    fn check(&mut self, code: ErrorCode) -> io::Result<()> {
        if code != ErrorCode::NONE && !self.outcome.errors.contains(&code) {
            self.outcome.errors.push(code);
        }
        settled(code).map_err(|code| io::Error::other(code.to_string()))
    }

    /// Unlike [`Client::ask`], this outlives a node that goes away.
    fn ask<R: Request>(&mut self, node: i32, request: &R) -> io::Result<R::Response> {
        let mut socket = match self.sockets.remove(&node) {
            Some(socket) => socket,
            None => TcpStream::connect(&self.addresses[&node])?,
        };
        socket.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let version = latest::<R>();
        socket.write_all(&frame::encode_request(request, version, 0, Some(CLIENT_ID)).unwrap())?;
        let mut size = [0; frame::SIZE_BYTES];
        socket.read_exact(&mut size)?;
        let mut bytes = vec![0; u32::from_be_bytes(size) as usize];
        socket.read_exact(&mut bytes)?;
        self.sockets.insert(node, socket);
        Ok(frame::decode_response::<R>(bytes.into(), version).unwrap().1)
    }
}
