//! The four codecs, in the framings that Kafka's clients use.

mod compressor;
mod decompressor;
mod lz4;
mod snappy;
mod zstandard;

use std::fmt;

pub(crate) use compressor::Compressor;
pub(crate) use decompressor::Decompressor;

/// How the body of a batch is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Compression {
    /// Not at all.
    #[default]
    None = 0,
    /// With gzip.
    Gzip = 1,
    /// With Snappy, as one raw block or in the framing of Java's xerial library.
    Snappy = 2,
    /// As an LZ4 frame of independent blocks.
    Lz4 = 3,
    /// With Zstandard.
    Zstd = 4,
}

impl Compression {
    /// Every codec, each at the index that is its id in a batch's attributes.
    pub const ALL: [Compression; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    /// The name that a producer's `compression.type` gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How hard to compress. The Snappy and LZ4 encoders have one level each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompressionLevels {
    /// `compression.gzip.level`: 1 to 9, or -1 for gzip's default.
    pub gzip: i32,
    /// `compression.zstd.level`: up to 22.
    pub zstd: i32,
}

impl Default for CompressionLevels {
    fn default() -> CompressionLevels {
        CompressionLevels { gzip: -1, zstd: 3 }
    }
}
