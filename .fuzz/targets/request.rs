//! The body of every request and response. The first two bytes choose the API and the version.
#![no_main]

#[expect(dead_code, reason = "the frame target uses the rest")]
#[path = "../../crates/wire/tests/wire/exercise.rs"]
mod exercise;

use klamm_wire::messages::visit_requests;
use klamm_wire::{Request, RequestVisitor};

struct Body<'a> {
    key: i16,
    version: i16,
    bytes: &'a [u8],
}

impl RequestVisitor for Body<'_> {
    fn visit<R: Request>(&mut self) {
        if self.key == R::KEY.0 {
            let version = R::VERSIONS.start() + self.version % R::VERSIONS.len() as i16;
            exercise::message::<R>(self.bytes, version);
            exercise::message::<R::Response>(self.bytes, version);
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [key, version, bytes @ ..] = input {
        visit_requests(&mut Body { key: (*key).into(), version: (*version).into(), bytes });
    }
});
