//! Compresses a stream of plain bytes into a batch's body.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::GzEncoder;
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use zstd::stream::write::Encoder as ZstdEncoder;

use super::{Compression, CompressionLevels, snappy};

/// The levels above this one differ by windows of 32 MiB and more, which gain a batch nothing and
/// cost hundreds of megabytes.
const ZSTD_LEVEL_MAX: i32 = 19;

const INFALLIBLE: &str = "compressing into memory cannot fail";

pub(crate) struct Compressor(Encoder);

enum Encoder {
    Plain(Vec<u8>),
    Gzip(Box<GzEncoder<Vec<u8>>>),
    Snappy(Box<snappy::Encoder>),
    Lz4(Box<FrameEncoder<Vec<u8>>>),
    Zstd(ZstdEncoder<'static, Vec<u8>>),
}

impl Compressor {
    /// `size` is exactly how many bytes will be written, if that is known. It lets zstd size its
    /// tables to the job.
    pub(crate) fn new(
        compression: Compression,
        levels: CompressionLevels,
        size: Option<usize>,
    ) -> Compressor {
        Compressor(match compression {
            Compression::None => Encoder::Plain(Vec::new()),
            Compression::Gzip => {
                let level = u32::try_from(levels.gzip).map(|level| level.min(9));
                let level = level.map(flate2::Compression::new).unwrap_or_default();
                Encoder::Gzip(Box::new(GzEncoder::new(Vec::new(), level)))
            }
            Compression::Snappy => Encoder::Snappy(Box::new(snappy::Encoder::new())),
            Compression::Lz4 => {
                let frame = FrameInfo::new()
                    .block_size(BlockSize::Max64KB)
                    .block_mode(BlockMode::Independent);
                Encoder::Lz4(Box::new(FrameEncoder::with_frame_info(frame, Vec::new())))
            }
            Compression::Zstd => {
                let level = levels.zstd.min(ZSTD_LEVEL_MAX);
                let mut encoder = ZstdEncoder::new(Vec::new(), level).expect(INFALLIBLE);
                encoder.set_pledged_src_size(size.map(|size| size as u64)).expect(INFALLIBLE);
                Encoder::Zstd(encoder)
            }
        })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let writer: &mut dyn Write = match &mut self.0 {
            Encoder::Plain(output) => output,
            Encoder::Gzip(encoder) => encoder,
            Encoder::Snappy(encoder) => encoder,
            Encoder::Lz4(encoder) => encoder,
            Encoder::Zstd(encoder) => encoder,
        };
        writer.write_all(bytes).expect(INFALLIBLE);
    }

    /// How large the body is already. The codec may hold back a block.
    pub(crate) fn size_so_far(&self) -> usize {
        match &self.0 {
            Encoder::Plain(output) => output.len(),
            Encoder::Gzip(encoder) => encoder.get_ref().len(),
            Encoder::Snappy(encoder) => encoder.output.len(),
            Encoder::Lz4(encoder) => encoder.get_ref().len(),
            Encoder::Zstd(encoder) => encoder.get_ref().len(),
        }
    }

    pub(crate) fn finish(self) -> Bytes {
        let body = match self.0 {
            Encoder::Plain(output) => Ok(output),
            Encoder::Gzip(encoder) => encoder.finish(),
            Encoder::Snappy(mut encoder) => encoder.flush().map(|()| encoder.output),
            Encoder::Lz4(encoder) => encoder.finish().map_err(io::Error::from),
            Encoder::Zstd(encoder) => encoder.finish(),
        };
        body.expect(INFALLIBLE).into()
    }
}
