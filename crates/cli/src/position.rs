//! A place in a partition, as the user names it.

use anyhow::Result;
use klamm_client::{Client, Edge, Offsets, TopicPartition};
use klamm_wire::{Offset, Timestamp};

use crate::when;

/// From here up, a number is likelier to be milliseconds since 1970 than an offset.
const AMBIGUOUS_FROM: i64 = 1_000_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Position {
    Edge(Edge),
    Offset(Offset),
    /// The first record that is stamped this time or later, or else the end.
    Time(Timestamp),
}

impl Position {
    /// `start`, `end`, an offset or a time. `offset:` or `time:` before a number says which it is.
    pub(crate) fn parse(text: &str) -> Result<Position, String> {
        let (text, lower) = (text.trim(), text.trim().to_lowercase());
        let offset = |number: &str| {
            let offset = number.parse().ok().and_then(Offset::from_wire);
            offset.map(Position::Offset).ok_or_else(|| "an offset is a number from 0".into())
        };
        match (lower.split_once(':'), lower.parse::<i64>()) {
            (Some(("offset", number)), _) => offset(number),
            (Some(("time", time)), _) => when::instant(time).map(Position::Time),
            (_, Ok(AMBIGUOUS_FROM..)) => {
                Err(format!("it could be an offset or a time; write offset:{text} or time:{text}"))
            }
            (_, Ok(_)) => offset(text),
            _ => match &*lower {
                "start" | "earliest" | "beginning" | "oldest" => Ok(Position::Edge(Edge::Start)),
                "end" | "latest" | "newest" => Ok(Position::Edge(Edge::End)),
                _ => when::instant(text).map(Position::Time).map_err(|problem| {
                    problem.replacen(
                        "expected a time",
                        "expected start, end, an offset or a time",
                        1,
                    )
                }),
            },
        }
    }

    /// Its offset in each of `partitions`. An offset is given back whether or not they have it.
    pub(crate) async fn find(
        self,
        client: &Client,
        partitions: &[TopicPartition],
    ) -> Result<Offsets> {
        Ok(match self {
            Position::Edge(edge) => client.offsets_at(edge, partitions).await?,
            Position::Offset(offset) => partitions.iter().map(|it| (it.clone(), offset)).collect(),
            Position::Time(time) => client.offsets_at_time(time, partitions).await?,
        })
    }
}

/// Where some partitions start and end.
pub(crate) struct Bounds {
    pub(crate) starts: Offsets,
    pub(crate) ends: Offsets,
}

impl Bounds {
    pub(crate) async fn of(client: &Client, partitions: &[TopicPartition]) -> Result<Bounds> {
        // In this order, no start is past its end.
        let starts = client.offsets_at(Edge::Start, partitions).await?;
        Ok(Bounds { starts, ends: client.offsets_at(Edge::End, partitions).await? })
    }

    /// The offset nearest to `wanted` that `partition` has, or its end.
    pub(crate) fn nearest(&self, partition: &TopicPartition, wanted: Offset) -> Offset {
        wanted.max(self.starts[partition]).min(self.ends[partition])
    }

    /// How many offsets `partition` has before `offset`.
    pub(crate) fn count_before(&self, partition: &TopicPartition, offset: Offset) -> u64 {
        (self.nearest(partition, offset) - self.starts[partition]).max(0) as u64
    }

    /// How many offsets `partition` has. Compaction and transactions leave fewer records than that.
    pub(crate) fn count(&self, partition: &TopicPartition) -> u64 {
        self.count_before(partition, self.ends[partition])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_an_offset_unless_it_looks_like_a_time() {
        assert_eq!(Position::parse(" Latest"), Ok(Position::Edge(Edge::End)));
        assert_eq!(Position::parse("20260318"), Ok(Position::Offset(Offset(20_260_318))));
        let big = 1_773_757_800_000;
        assert!(Position::parse(&big.to_string()).unwrap_err().contains("an offset or a time"));
        assert_eq!(Position::parse(&format!("offset:{big}")), Ok(Position::Offset(Offset(big))));
        for time in [&*format!("time:{big}"), "2026-03-17T14:30:00Z"] {
            assert_eq!(Position::parse(time), Ok(Position::Time(Timestamp(big))));
        }
        assert!(Position::parse("-1").is_err());
    }
}
