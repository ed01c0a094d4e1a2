//! Verdicts and validation, judged by the `jsonschema` crate on seeded random schemas.

use serde_json::Value;

use super::generate::Generator;
use super::{complaint, parse_with};
use crate::Schema;

const PAIRS: u64 = 1200;
const VALUES_PER_SCHEMA: usize = 25;

struct Version {
    text: Value,
    ours: Schema,
    judge: jsonschema::Validator,
}

impl Version {
    /// None if the generator made a loop of references, or broke a rule of the draft.
    fn new(text: Value) -> Option<Self> {
        let ours = parse_with(&text, &[]).ok()?;
        Some(Self { judge: jsonschema::validator_for(&text).ok()?, ours, text })
    }

    /// The judge's answer, which must be ours too.
    fn admits(&self, value: &Value) -> bool {
        let (valid, complaint) = (self.judge.is_valid(value), complaint(&self.ours, value));
        assert_eq!(complaint.is_none(), valid, "{complaint:?}\n{value}\nunder {}", self.text);
        valid
    }
}

#[test]
fn what_an_old_schema_admits_every_compatible_one_admits() {
    let pairs = std::env::var("KLAMM_TEST_PAIRS").map_or(PAIRS, |count| count.parse().unwrap());
    let (mut widened, mut refused, mut refused_with_proof) = (0, 0, 0);
    for seed in 0..pairs {
        let mut generator = Generator::new(seed);
        let first = generator.document();
        let second = generator.edit(&first);
        let (Some(first), Some(second)) = (Version::new(first), Version::new(second)) else {
            continue;
        };
        let mut values = Vec::new();
        for text in [&first.text, &second.text] {
            values.extend((0..VALUES_PER_SCHEMA).map(|_| generator.value_for(text, text, 3)));
        }
        let [in_first, in_second] =
            [&first, &second].map(|it| Vec::from_iter(values.iter().map(|value| it.admits(value))));
        for (old, in_old, new, in_new) in
            [(&first, &in_first, &second, &in_second), (&second, &in_second, &first, &in_first)]
        {
            let find =
                |was, is| (0..values.len()).find(|&at| (in_old[at], in_new[at]) == (was, is));
            let lost = find(true, false).map(|at| values[at].to_string());
            if new.ours.cannot_read(&old.ours).is_empty() {
                assert_eq!(lost, None, "seed {seed}\nold {}\nnew {}", old.text, new.text);
                widened += u64::from(find(true, true).is_some() && find(false, true).is_some());
            } else {
                refused += 1;
                refused_with_proof += u64::from(lost.is_some());
            }
        }
    }
    println!(
        "{widened} real widenings admitted; {refused_with_proof} of {refused} refusals proved"
    );
    // Neither refusing everything nor admitting only what is unchanged would pass.
    assert!(widened > pairs / 10, "{widened}");
    assert!(refused_with_proof > refused / 2, "{refused_with_proof} of {refused}");
}
