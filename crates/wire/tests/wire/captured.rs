//! Real clients' requests and Apache Kafka's responses, from `captured.txt`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use klamm_wire::frame::{self, RequestHeader, SIZE_BYTES};
use klamm_wire::messages::visit_requests;
use klamm_wire::{Output, Request, RequestVisitor};

pub(crate) struct Exchange {
    client: &'static str,
    api: &'static str,
    version: i16,
    pub(crate) request: Bytes,
    response: Bytes,
}

pub(crate) fn exchanges() -> impl Iterator<Item = Exchange> {
    include_str!("captured.txt").lines().filter(|line| !line.starts_with('#')).map(|line| {
        let [client, api, version, request, response] =
            line.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let [request, response] = [request, response].map(|f| STANDARD.decode(f).unwrap().into());
        Exchange { client, api, version: version.parse().unwrap(), request, response }
    })
}

struct Replay {
    exchange: Exchange,
    done: bool,
}

impl RequestVisitor for Replay {
    fn visit<R: Request>(&mut self) {
        let Exchange { client, api, version, ref request, ref response } = self.exchange;
        if api != R::NAME {
            return;
        }
        let header = RequestHeader::decode(request).unwrap();
        assert_eq!((header.api_key, header.api_version), (R::KEY, version));
        assert_eq!(header.client_id.as_deref(), Some(client));

        let decoded: R = frame::decode_request(&header, request).unwrap();
        let encoded =
            frame::encode_request(&decoded, version, header.correlation_id, Some(client)).unwrap();
        assert_eq!(encoded.slice(SIZE_BYTES..), request, "{api} from {client}: {decoded:?}");

        let (id, decoded) = frame::decode_response::<R>(response.clone(), version).unwrap();
        assert_eq!(id, header.correlation_id);
        let mut output = Output::default();
        frame::encode_response::<R>(&decoded, version, id, &mut output);
        assert_eq!(output.into_bytes().slice(SIZE_BYTES..), response, "{api} to {client}");
        self.done = true;
    }
}

#[test]
fn real_frames_decode_and_encode_to_the_same_bytes() {
    for exchange in exchanges() {
        let mut replay = Replay { exchange, done: false };
        visit_requests(&mut replay);
        assert!(replay.done, "there is no API named {}", replay.exchange.api);
    }
}
