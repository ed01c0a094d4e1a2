//! Ids, epochs and offsets, each a type of its own so that they cannot be mixed up.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $raw);

        impl $name {
            /// Reads a wire field in which a negative number means "none".
            pub fn from_wire(raw: $raw) -> Option<Self> {
                (raw >= 0).then_some(Self(raw))
            }

            /// Writes a wire field in which -1 means "none".
            pub fn to_wire(value: Option<Self>) -> $raw {
                value.map_or(-1, |value| value.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number! {
    /// The position of a record in a partition.
    Offset(i64)
}
number! {
    /// Rises whenever a partition's leader changes or restarts.
    LeaderEpoch(i32)
}
number! {
    /// Rises with every change to a partition's leader, replicas or in-sync set.
    PartitionEpoch(i32)
}
number! {
    /// A broker or controller, as `node.id` names it.
    NodeId(i32)
}
number! {
    /// One registration of a broker. It rises with every restart.
    BrokerEpoch(i64)
}
number! {
    /// An idempotent or transactional producer.
    ProducerId(i64)
}
number! {
    /// Fences the earlier incarnations of a producer.
    ProducerEpoch(i16)
}

impl Add<i64> for Offset {
    type Output = Offset;

    fn add(self, records: i64) -> Offset {
        Offset(self.0 + records)
    }
}

impl AddAssign<i64> for Offset {
    fn add_assign(&mut self, records: i64) {
        self.0 += records;
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Offset) -> i64 {
        self.0 - earlier.0
    }
}
