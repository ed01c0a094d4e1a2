//! Frames: a four-byte size, a header, then a message.
//!
//! The encoders write the size. The decoders take a frame without it, since the reader of a socket
//! has used it already.

use bytes::Bytes;

use crate::codec::{Decoder, Encoder, Field};
use crate::messages::api_versions::ApiVersionsRequest;
use crate::{ApiKey, DecodeError, Message, Output, Request, Str};

/// The width of the size that starts every frame.
pub const SIZE_BYTES: usize = 4;

/// The start of a request, which has one layout for every API and version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHeader {
    /// Which API.
    pub api_key: ApiKey,
    /// Which of its layouts.
    pub api_version: i16,
    /// What the response repeats.
    pub correlation_id: i32,
    /// What the client calls itself.
    pub client_id: Option<Str>,
    size_bytes: usize,
}

impl RequestHeader {
    /// Reads the header of a request.
    pub fn decode(frame: &Bytes) -> Result<RequestHeader, DecodeError> {
        // The client id keeps its two-byte length even in flexible versions.
        let decoder = &mut Decoder::new(frame, 0, false);
        Ok(RequestHeader {
            api_key: ApiKey(Field::decode(decoder)?),
            api_version: Field::decode(decoder)?,
            correlation_id: Field::decode(decoder)?,
            client_id: Field::decode(decoder)?,
            size_bytes: frame.len() - decoder.remaining(),
        })
    }
}

/// Reads the request that follows `header` in `frame`.
pub fn decode_request<R: Request>(header: &RequestHeader, frame: &Bytes) -> Result<R, DecodeError> {
    let version = header.api_version;
    let mut decoder = Decoder::new(frame, version, version >= R::FLEXIBLE_FROM);
    decoder.take(header.size_bytes)?;
    decoder.skip_tagged_fields()?;
    R::decode(&mut decoder)
}

/// A request holds a string of this many bytes, which no frame can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a name or value of {0} bytes is over the Kafka protocol's limit of 32767: shorten it")]
pub struct StringTooLong(pub usize);

/// Encodes a whole request frame, size included.
pub fn encode_request<R: Request>(
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: Option<&str>,
) -> Result<Bytes, StringTooLong> {
    let mut output = Output::default();
    sized(&mut output, version, |encoder| {
        R::KEY.0.encode(encoder);
        version.encode(encoder);
        correlation_id.encode(encoder);
        client_id.map(Str::from).encode(encoder);
        encoder.flexible = version >= R::FLEXIBLE_FROM;
        encoder.tagged_fields(&[]);
        request.encode(encoder);
    });
    output
        .cut_string_bytes
        .map_or_else(|| Ok(output.into_bytes()), |bytes| Err(StringTooLong(bytes)))
}

/// Adds a whole response frame, size included, to `output`.
pub fn encode_response<R: Request>(
    response: &R::Response,
    version: i16,
    correlation_id: i32,
    output: &mut Output,
) {
    sized(output, version, |encoder| {
        correlation_id.encode(encoder);
        encoder.flexible = version >= R::Response::FLEXIBLE_FROM;
        if response_header_has_tags::<R>() {
            encoder.tagged_fields(&[]);
        }
        response.encode(encoder);
    });
}

/// Adds a frame with no header to `output`, as SASL's tokens travel after SaslHandshake v0.
pub fn encode_bare(content: &[u8], output: &mut Output) {
    let size = i32::try_from(content.len()).expect("a frame is under 2 GiB");
    output.buffer.extend_from_slice(&size.to_be_bytes());
    output.buffer.extend_from_slice(content);
}

/// Reads the correlation id and the response in `frame`.
pub fn decode_response<R: Request>(
    frame: Bytes,
    version: i16,
) -> Result<(i32, R::Response), DecodeError> {
    let mut decoder = Decoder::new(&frame, version, version >= R::Response::FLEXIBLE_FROM);
    let correlation_id = i32::decode(&mut decoder)?;
    if response_header_has_tags::<R>() {
        decoder.skip_tagged_fields()?;
    }
    Ok((correlation_id, R::Response::decode(&mut decoder)?))
}

/// A client must read the ApiVersions response before it knows which versions the broker has.
fn response_header_has_tags<R: Request>() -> bool {
    R::KEY != ApiVersionsRequest::KEY
}

fn sized(output: &mut Output, version: i16, content: impl FnOnce(&mut Encoder<'_>)) {
    let (position, before) = (output.buffer.len(), output.len());
    output.buffer.extend_from_slice(&[0; SIZE_BYTES]);
    content(&mut Encoder::new(output, version, false));
    let size = i32::try_from(output.len() - before - SIZE_BYTES).expect("a frame is under 2 GiB");
    output.buffer[position..][..SIZE_BYTES].copy_from_slice(&size.to_be_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::heartbeat::HeartbeatRequest;

    #[test]
    fn a_request_is_refused_rather_than_sent_with_a_string_cut_short() {
        let naming =
            |bytes| HeartbeatRequest { group_id: "g".repeat(bytes).into(), ..Default::default() };
        for version in HeartbeatRequest::VERSIONS {
            assert!(encode_request(&naming(32_767), version, 1, None).is_ok());
            assert_eq!(
                encode_request(&naming(32_768), version, 1, None),
                Err(StringTooLong(32_768))
            );
        }
    }
}
