//! A record batch: validation, every codec, reading, recompression and compaction.
#![no_main]

#[path = "../../crates/records/tests/records/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    exercise::batch(input);
});
