//! The codec, judged by real clients' bytes, by a second codec and by damaged input.

mod captured;
mod exercise;
mod mutation;
mod sample;
mod second_codec;
