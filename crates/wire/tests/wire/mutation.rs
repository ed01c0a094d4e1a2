//! Seeded damage to frames and messages.

use fastrand::Rng;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription,
};
use klamm_wire::messages::group_records::{GroupMetadataValue, OffsetCommitValue};
use klamm_wire::messages::visit_requests;
use klamm_wire::{Message, Request, RequestVisitor};

use crate::{captured, exercise, sample};

fn damage(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    bytes.push(0);
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..6) {
            0 => bytes.insert(at, rng.u8(..)),
            1 => drop(bytes.splice(at..at, [0x7f, 0xff, 0xff, 0xff])),
            2 => drop(bytes.splice(at..at, [0xff, 0xff, 0xff, 0xff, 0x0f])),
            3 => bytes[at] = [0, 1, 0x80, 0xff][rng.usize(..4)],
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}

#[test]
fn damaged_frames_are_refused_or_understood() {
    const ROUNDS: usize = 500;
    let rng = &mut Rng::with_seed(1);
    for exchange in captured::exchanges() {
        let decoded = (0..ROUNDS).filter(|_| exercise::frame(&damage(&exchange.request, rng)));
        assert!((1..ROUNDS).contains(&decoded.count()));
    }
}

struct Damage(Rng);

impl Damage {
    fn check<M: Message>(&mut self) {
        for version in M::VERSIONS {
            let bytes = sample::filled::<M>(version, &mut self.0).to_bytes(version);
            assert!(exercise::message::<M>(&bytes, version));
            for cut in 0..bytes.len() {
                assert!(!exercise::message::<M>(&bytes[..cut], version), "{bytes:?} cut at {cut}");
            }
            for _ in 0..50 {
                exercise::message::<M>(&damage(&bytes, &mut self.0), version);
            }
        }
    }
}

impl RequestVisitor for Damage {
    fn visit<R: Request>(&mut self) {
        self.check::<R>();
        self.check::<R::Response>();
    }
}

#[test]
fn every_message_is_refused_when_cut_and_survives_damage() {
    let mut damage = Damage(Rng::with_seed(2));
    visit_requests(&mut damage);
    damage.check::<ConsumerProtocolSubscription>();
    damage.check::<ConsumerProtocolAssignment>();
    damage.check::<GroupMetadataValue>();
    damage.check::<OffsetCommitValue>();
}
