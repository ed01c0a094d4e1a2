//! What every whole message, and every request, offers.

use std::fmt::{self, Debug};
use std::ops::RangeInclusive;

use bytes::Bytes;

use crate::codec::{Decoder, Encoder, Field};
use crate::{DecodeError, Output};

/// The number that names an API on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ApiKey(pub i16);

impl fmt::Display for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// A request, a response or a stored record, with a layout for each version.
pub trait Message: Field + Clone + Debug + Default + PartialEq + Send + Sync + 'static {
    /// The versions that Kafka defines.
    const VERSIONS: RangeInclusive<i16>;
    /// The first version with compact lengths and tagged fields, or `i16::MAX`.
    const FLEXIBLE_FROM: i16;

    /// Where a response says for how long its client is held back, if it can say that.
    fn throttle_time_ms(&mut self) -> Option<&mut i32> {
        None
    }

    /// Encodes the message. Fields that `version` lacks are left out, whatever they hold.
    ///
    /// # Panics
    /// If it holds a file range: only an [`Output`] can carry one.
    fn to_bytes(&self, version: i16) -> Bytes {
        let mut output = Output::default();
        self.encode(&mut Encoder::new(&mut output, version, version >= Self::FLEXIBLE_FROM));
        output.into_bytes()
    }

    /// Decodes a message that shares `bytes`. Bytes after its end are ignored, as in Kafka.
    fn from_bytes(bytes: Bytes, version: i16) -> Result<Self, DecodeError> {
        Self::decode(&mut Decoder::new(&bytes, version, version >= Self::FLEXIBLE_FROM))
    }
}

/// A message that a client sends.
pub trait Request: Message {
    /// The API's number.
    const KEY: ApiKey;
    /// The API's name, such as `Produce`.
    const NAME: &'static str;
    /// What the broker answers.
    type Response: Message;
}

/// Something to do once for each request type; see [`crate::messages::visit_requests`].
pub trait RequestVisitor {
    /// Does it for `R`.
    fn visit<R: Request>(&mut self);
}
