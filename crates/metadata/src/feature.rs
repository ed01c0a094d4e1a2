//! Feature levels (KIP-584): behaviour that a whole cluster switches at once.

use std::ops::RangeInclusive;

/// The level of `metadata.version` in Kafka 4.4.
const KAFKA_4_4: i16 = 33;

/// Something that has a level. Clients read the levels from ApiVersions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Feature {
    /// At 1, a replica that left the in-sync set may still be eligible to lead (KIP-966).
    EligibleLeaders,
    /// At 1, consumers may use the protocol in which the broker assigns partitions (KIP-848).
    Group,
    /// At 1, the quorum's voters can be changed (KIP-853).
    Quorum,
    /// The release of Kafka that the cluster answers as. It says nothing of the stored form.
    Metadata,
    /// At 2, a producer gets a new epoch for each transaction (KIP-890).
    Transaction,
}

impl Feature {
    /// Every feature, in order of name.
    pub const ALL: [Feature; 5] = [
        Feature::EligibleLeaders,
        Feature::Group,
        Feature::Quorum,
        Feature::Metadata,
        Feature::Transaction,
    ];

    /// What Kafka calls it.
    pub fn name(self) -> &'static str {
        match self {
            Feature::EligibleLeaders => "eligible.leader.replicas.version",
            Feature::Group => "group.version",
            Feature::Quorum => "kraft.version",
            Feature::Metadata => "metadata.version",
            Feature::Transaction => "transaction.version",
        }
    }

    /// The feature that Kafka calls `name`.
    pub fn named(name: &str) -> Option<Feature> {
        Feature::ALL.into_iter().find(|feature| feature.name() == name)
    }

    /// The levels that this release can run at. A new cluster starts at the highest.
    pub fn supported(self) -> RangeInclusive<i16> {
        match self {
            Feature::EligibleLeaders | Feature::Quorum => 1..=1,
            Feature::Group => 0..=1,
            Feature::Metadata => KAFKA_4_4..=KAFKA_4_4,
            Feature::Transaction => 0..=2,
        }
    }
}
