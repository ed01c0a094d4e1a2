//! Quotas: which one applies to whom, and how much of it has been used.

mod filter;
mod kind;
mod ledger;
mod precedence;
mod roster;

pub use filter::Filter;
pub use kind::{Kind, check_entity};
pub use ledger::{Allowance, Ledger};
pub use precedence::{AddressRates, Applicable, Payer, applicable};
pub use roster::Roster;

/// The type of entity that is a principal's name, without `User:`.
pub const USER: &str = "user";
/// The type of entity that is what a client calls itself.
pub const CLIENT_ID: &str = "client-id";
/// The type of entity that is a client's address.
pub const IP: &str = "ip";

const ENTITY_TYPES: [&str; 3] = [USER, CLIENT_ID, IP];

/// The quotas that these lines set, each as `user=alice client-id=* producer_byte_rate=10`, where
/// `*` is the default.
#[cfg(test)]
fn quotas_of(lines: &[&str]) -> klamm_metadata::Quotas {
    use klamm_metadata::{Image, QuotaEntity, QuotaLimits, Record};

    let mut image = Image::default();
    for line in lines {
        let (mut entity, mut limits) = (QuotaEntity::default(), QuotaLimits::default());
        for (key, value) in line.split(' ').filter_map(|word| word.split_once('=')) {
            if ENTITY_TYPES.contains(&key) {
                entity.0.insert(key.into(), (value != "*").then(|| value.into()));
            } else {
                limits.0.insert(key.into(), value.parse().unwrap());
            }
        }
        image.apply(&Record::Quota { entity, limits }).unwrap();
    }
    image.quotas().clone()
}
