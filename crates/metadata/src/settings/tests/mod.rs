//! Expected codes, sources, synonyms and spellings are those that Kafka 4.4 gives.

mod altering;
mod describing;
mod groups;
mod live_settings;
mod loading;
mod rows;

use crate::Overrides;

fn overrides(pairs: &[(&str, &str)]) -> Overrides {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}
