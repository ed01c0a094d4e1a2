//! Seeded damage to real clients' batches.

use fastrand::Rng;

use crate::{captured, exercise};

#[test]
fn damaged_batches_are_refused_or_stay_readable() {
    const ROUNDS: usize = 400;
    for (seed, (name, original)) in (0..).zip(captured::all()) {
        let mut rng = Rng::with_seed(seed);
        let accepted = (0..ROUNDS).filter(|_| exercise::batch(&damage(&original, &mut rng)));
        let accepted = accepted.count();
        assert!((1..ROUNDS).contains(&accepted), "{accepted} mutants of {name} were accepted");
    }
}

fn damage(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, rng.u8(..)),
            2 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
            3 => bytes[at] = [0, 1, 0x7f, 0x80][rng.usize(..4)],
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}
