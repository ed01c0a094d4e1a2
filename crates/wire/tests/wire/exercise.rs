//! What must hold for any bytes at all. The mutation tests and the fuzzer both run this.

use bytes::Bytes;
use klamm_wire::frame::{self, RequestHeader, SIZE_BYTES};
use klamm_wire::messages::visit_requests;
use klamm_wire::{DecodeError, Message, Request, RequestVisitor};

/// Decodes a request frame, less its size, as the broker does. Nothing panics, and what decodes
/// encodes to a frame that means the same. Returns whether it decoded.
pub(crate) fn frame(input: &[u8]) -> bool {
    struct Dispatch(RequestHeader, Bytes, bool);

    impl RequestVisitor for Dispatch {
        fn visit<R: Request>(&mut self) {
            let Dispatch(header, bytes, decoded) = self;
            let version = header.api_version;
            if header.api_key == R::KEY
                && R::VERSIONS.contains(&version)
                && let Ok(request) = frame::decode_request::<R>(header, bytes)
                // Replacing bytes that are not UTF-8 can make a string too long to send on.
                && let Ok(again) = frame::encode_request(&request, version, 1, None)
            {
                let again = again.slice(SIZE_BYTES..);
                let header = RequestHeader::decode(&again).expect("our own header");
                assert_survived(&request, frame::decode_request(&header, &again));
                *decoded = true;
            }
        }
    }

    let bytes = Bytes::copy_from_slice(input);
    let Ok(header) = RequestHeader::decode(&bytes) else { return false };
    let mut dispatch = Dispatch(header, bytes, false);
    visit_requests(&mut dispatch);
    dispatch.2
}

/// Decodes a message at one of its versions, with the same demands as [`frame`].
pub(crate) fn message<M: Message>(input: &[u8], version: i16) -> bool {
    let Ok(message) = M::from_bytes(Bytes::copy_from_slice(input), version) else { return false };
    assert_survived(&message, M::from_bytes(message.to_bytes(version), version));
    true
}

fn assert_survived<M: Message>(message: &M, again: Result<M, DecodeError>) {
    // Encoding drops unknown tags and trailing bytes, and the allowance for arrays with them.
    if again != Err(DecodeError::TooManyElements) {
        assert_eq!(again.as_ref(), Ok(message));
    }
}
