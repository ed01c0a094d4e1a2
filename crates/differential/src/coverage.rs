//! What a run has sent and seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use klamm_wire::messages::visit_requests;
use klamm_wire::{ApiKey, Request, RequestVisitor};

use crate::Outcome;
use crate::tolerated::RULES;
use crate::versions::Versions;

/// A tally of versions, error codes and tolerated differences.
pub struct Coverage {
    apis: BTreeMap<ApiKey, Api>,
    tolerated: BTreeMap<&'static str, usize>,
}

struct Api {
    name: String,
    shared: RangeInclusive<i16>,
    sent: BTreeMap<i16, usize>,
    error_codes: BTreeSet<String>,
}

impl Coverage {
    pub(crate) fn new(versions: &Versions) -> Coverage {
        let apis = versions.0.iter().map(|(&key, shared)| {
            let (name, shared) = (format!("API {key}"), shared.clone());
            (key, Api { name, shared, sent: BTreeMap::new(), error_codes: BTreeSet::new() })
        });
        let tolerated = RULES.iter().map(|rule| (rule.row, 0)).collect();
        let mut coverage = Coverage { apis: apis.collect(), tolerated };
        visit_requests(&mut Namer(&mut coverage));
        coverage
    }

    /// Counts a seed's exchanges.
    pub fn add(&mut self, outcome: &Outcome) {
        for exchange in &outcome.kafka.exchanges {
            let api = self.apis.get_mut(&exchange.key).expect("only shared APIs are sent");
            *api.sent.entry(exchange.version).or_default() += 1;
            let codes = exchange.answer.all("error_code");
            api.error_codes.extend(codes.into_iter().map(ToString::to_string));
        }
        for rule in &outcome.tolerated {
            *self.tolerated.entry(rule.row).or_default() += 1;
        }
    }

    /// The shared versions that have not been sent, each as `Fetch v4`.
    pub fn gaps(&self) -> Vec<String> {
        let gaps = self.apis.values().flat_map(|api| {
            let unsent = api.shared.clone().filter(|version| !api.sent.contains_key(version));
            unsent.map(|version| format!("{} v{version}", api.name))
        });
        gaps.collect()
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<28} {:>8} {:>8} {:>6}", "API", "versions", "requests", "codes")?;
        let (mut requests, mut shared, mut codes) = (0, 0, BTreeSet::new());
        for api in self.apis.values() {
            let versions = format!("{}-{}", api.shared.start(), api.shared.end());
            let sent: usize = api.sent.values().sum();
            writeln!(f, "{:<28} {versions:>8} {sent:>8} {:>6}", api.name, api.error_codes.len())?;
            (requests, shared) = (requests + sent, shared + api.shared.len());
            codes.extend(api.error_codes.iter().map(String::as_str));
        }
        writeln!(f, "\nTolerated differences:")?;
        for (row, count) in &self.tolerated {
            writeln!(f, "{count:>8}  {row}")?;
        }
        writeln!(f, "\n{} error codes: {}", codes.len(), Vec::from_iter(codes.clone()).join(" "))?;
        let (apis, covered) = (self.apis.len(), shared - self.gaps().len());
        writeln!(
            f,
            "\n{requests} requests, at {covered} of the {shared} shared versions of {apis} APIs"
        )
    }
}

struct Namer<'a>(&'a mut Coverage);

impl RequestVisitor for Namer<'_> {
    fn visit<R: Request>(&mut self) {
        if let Some(api) = self.0.apis.get_mut(&R::KEY) {
            api.name = R::NAME.into();
        }
    }
}
