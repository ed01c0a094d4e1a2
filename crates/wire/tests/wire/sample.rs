//! Messages with something in every field, made without knowing what the fields are.

use bytes::Bytes;
use fastrand::Rng;
use klamm_wire::Message;

/// Grows an encoding from the left. Each byte gets a small random value if the decoder allows it
/// there, so arrays and strings get an element or two and numbers differ from each other.
/// It cannot fill tagged fields, nor the flexible versions of a message that has tag 1.
pub(crate) fn filled<M: Message>(version: i16, rng: &mut Rng) -> M {
    let flexible = version >= M::FLEXIBLE_FROM;
    // The byte that means "empty" as a length, and those that mean one and two.
    let empty = u8::from(flexible);
    let mut message = M::default();
    let mut bytes = message.to_bytes(version);
    let mut at = 0;
    while at < bytes.len() {
        let byte = empty + if rng.u8(..3) == 0 { 2 } else { 1 };
        let front = [&bytes[..at], &[byte]].concat();
        if let Ok(grown) = M::from_bytes(Bytes::from([&front[..], &[empty; 250]].concat()), version)
            && let encoded = grown.to_bytes(version)
            && encoded.starts_with(&front)
        {
            (message, bytes) = (grown, encoded);
        }
        at += 1;
    }
    message
}
