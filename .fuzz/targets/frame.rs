//! A request frame: its header, the choice of API and version, and its body.
#![no_main]

#[expect(dead_code, reason = "the request target uses the rest")]
#[path = "../../crates/wire/tests/wire/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    exercise::frame(input);
});
