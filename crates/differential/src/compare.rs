//! Finds where two normalised transcripts differ.

use std::fmt::{self, Display};

use crate::normalise::is_ordered;
use crate::tolerated::{self, Case, Rule};
use crate::transcript::{Exchange, Transcript};
use crate::value::Value;

/// The fields that say which element of a set this is.
const IDENTIFYING: &[&str] = &[
    "api_key",
    "feature",
    "group_id",
    "index",
    "key",
    "member_id",
    "name",
    "partition",
    "partition_id",
    "partition_index",
    "pattern_type",
    "producer_id",
    "resource_name",
    "resource_type",
    "topic",
    "topic_id",
    "topic_name",
    "transactional_id",
];

/// How many differences are shown after the first, of which they may be mere consequences.
const FOLLOWERS_MAX: usize = 8;

/// How one seed went.
pub struct Outcome {
    seed: u64,
    pub(crate) kafka: Transcript,
    klamm: Transcript,
    differences: Vec<Difference>,
    pub(crate) tolerated: Vec<&'static Rule>,
}

struct Difference {
    exchange: usize,
    path: String,
    kafka: Value,
    klamm: Value,
}

impl Outcome {
    pub(crate) fn new(seed: u64, kafka: Transcript, klamm: Transcript) -> Outcome {
        let (mut differences, mut tolerated) = (Vec::new(), Vec::new());
        for (index, (ours, theirs)) in kafka.exchanges.iter().zip(&klamm.exchanges).enumerate() {
            let mut walk = Walk {
                exchange: ours,
                earlier: &kafka.exchanges[..index],
                found: &mut differences,
                tolerated: &mut tolerated,
            };
            let [asked, also_asked] = [ours, theirs].map(|it| Value::word(title(it)));
            if (&asked, &ours.request) != (&also_asked, &theirs.request) {
                // The players have learned different things, so nothing later can be compared.
                walk.compare("request", "request", [&asked, &also_asked, &Value::Absent]);
                walk.compare(
                    "request",
                    "request",
                    [&ours.request, &theirs.request, &Value::Absent],
                );
                break;
            }
            walk.compare("", "", [&ours.answer, &theirs.answer, &Value::Absent]);
        }
        Outcome { seed, kafka, klamm, differences, tolerated }
    }

    /// Whether both plays reached their end, with no difference but the tolerated ones.
    pub fn is_alike(&self) -> bool {
        self.differences.is_empty()
            && self.kafka.exchanges.len() == self.klamm.exchanges.len()
            && self.kafka.failure.is_none()
            && self.klamm.failure.is_none()
    }

    /// Every request with Kafka's answer, and Klamm's where that is another.
    pub fn trace(&self) -> impl Display {
        fmt::from_fn(|f| {
            let pairs = self.kafka.exchanges.iter().zip(&self.klamm.exchanges);
            pairs.enumerate().try_for_each(|(index, (kafka, klamm))| {
                writeln!(
                    f,
                    "{index} {} {}\n  Kafka: {}",
                    title(kafka),
                    kafka.request,
                    kafka.answer
                )?;
                if kafka.answer != klamm.answer {
                    writeln!(f, "  Klamm: {}", klamm.answer)?;
                }
                let mut differences = self.differences.iter().filter(|it| it.exchange == index);
                differences.try_for_each(|difference| writeln!(f, "  Differs at {difference}"))
            })
        })
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kafka, klamm] = [&self.kafka, &self.klamm].map(|side| &side.exchanges);
        writeln!(f, "seed {}: {} and {} requests", self.seed, kafka.len(), klamm.len())?;
        let mut differences: Vec<_> = self.differences.iter().collect();
        differences.dedup_by_key(|difference| difference.exchange);
        for (rank, difference) in differences.iter().take(1 + FOLLOWERS_MAX).enumerate() {
            let index = difference.exchange;
            writeln!(f, "  request {index}, {}, {difference}", title(&kafka[index]))?;
            if rank == 0 {
                writeln!(f, "    Asked: {}", kafka[index].request)?;
                writeln!(f, "    Kafka: {}", kafka[index].answer)?;
                writeln!(f, "    Klamm: {}", klamm[index].answer)?;
            }
        }
        for (name, side) in [("Kafka", &self.kafka), ("Klamm", &self.klamm)] {
            if let Some(failure) = &side.failure {
                writeln!(f, "  the play against {name} stopped: {failure}")?;
            }
        }
        Ok(())
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: Kafka {}, Klamm {}", self.path, self.kafka, self.klamm)
    }
}

fn title(exchange: &Exchange) -> String {
    let user = exchange.user.map(|user| format!(" from {user}")).unwrap_or_default();
    format!("{} v{}{user}", exchange.api, exchange.version)
}

/// A descent through the two answers to one request.
struct Walk<'a> {
    exchange: &'a Exchange,
    earlier: &'a [Exchange],
    found: &'a mut Vec<Difference>,
    tolerated: &'a mut Vec<&'static Rule>,
}

impl Walk<'_> {
    /// `place` is the names of the fields that lead here, and `path` has the elements too.
    /// `around` is what has Klamm's value as a field.
    fn compare(&mut self, place: &str, path: &str, [kafka, klamm, around]: [&Value; 3]) {
        if kafka == klamm {
            return;
        }
        let case = Case { kafka, klamm, around, exchange: self.exchange, earlier: self.earlier };
        if let Some(rule) = tolerated::rule_for(place, &case) {
            return self.tolerated.push(rule);
        }
        match (kafka, klamm) {
            (Value::Fields(fields), Value::Fields(others)) if fields.len() == others.len() => {
                for (name, value) in fields {
                    let [place, path] = [place, path].map(|start| format!("{start}.{name}"));
                    let [place, path] = [&place, &path].map(|it| it.trim_start_matches('.'));
                    self.compare(place, path, [value, klamm.get(name), klamm]);
                }
            }
            (Value::List(ours), Value::List(theirs)) => {
                let list = place.rsplit('.').next().unwrap_or_default();
                let pairs = if is_ordered(self.exchange.api, list) {
                    pair_by_position(ours, theirs)
                } else {
                    pair_by_identity(ours, theirs)
                };
                for (label, ours, theirs) in pairs {
                    self.compare(
                        &format!("{place}[]"),
                        &format!("{path}[{label}]"),
                        [ours, theirs, around],
                    );
                }
            }
            _ => self.found.push(Difference {
                exchange: self.earlier.len(),
                path: if path.is_empty() { "the answer".into() } else { path.into() },
                kafka: kafka.clone(),
                klamm: klamm.clone(),
            }),
        }
    }
}

type Pairs<'a> = Vec<(String, &'a Value, &'a Value)>;

fn pair_by_position<'a>(ours: &'a [Value], theirs: &'a [Value]) -> Pairs<'a> {
    let at = |list: &'a [Value], index| list.get(index).unwrap_or(&Value::Absent);
    let indexes = 0..ours.len().max(theirs.len());
    indexes.map(|index| (index.to_string(), at(ours, index), at(theirs, index))).collect()
}

fn pair_by_identity<'a>(ours: &'a [Value], theirs: &'a [Value]) -> Pairs<'a> {
    let mut unpaired: Vec<_> = theirs.iter().map(|item| (identity(item), item)).collect();
    let mut pairs = Pairs::new();
    for item in ours {
        let label = identity(item);
        let position = unpaired.iter().position(|other| other.0 == label);
        pairs.push((label, item, position.map_or(&Value::Absent, |at| unpaired.remove(at).1)));
    }
    pairs.extend(unpaired.into_iter().map(|(label, item)| (label, &Value::Absent, item)));
    pairs
}

fn identity(item: &Value) -> String {
    let Value::Fields(fields) = item else { return item.to_string() };
    let is_named = matches!(item.get("name"), Value::Text(name) if !name.is_empty());
    let parts = fields.iter().filter(|(name, _)| {
        IDENTIFYING.contains(&name.as_str()) && !(is_named && name == "topic_id")
    });
    parts.map(|(_, value)| value.to_string()).collect::<Vec<_>>().join(" ")
}
