//! A difference, and the questions that rules ask of it.

use crate::transcript::Exchange;
use crate::value::Value;

pub(super) const FAILURE: &str = "UNKNOWN_SERVER_ERROR";

/// What each broker has at one place in its answer.
pub(crate) struct Case<'a> {
    pub(crate) kafka: &'a Value,
    pub(crate) klamm: &'a Value,
    /// What has Klamm's value as a field, or in a list that is one.
    pub(crate) around: &'a Value,
    /// The exchange with Kafka, and those before it.
    pub(crate) exchange: &'a Exchange,
    pub(crate) earlier: &'a [Exchange],
}

impl Case<'_> {
    pub(super) fn has_codes(&self, kafka: &str, klamm: &str) -> bool {
        has_code(self.kafka, kafka) && has_code(self.klamm, klamm)
    }

    /// Whether the request has this number in a field whose name ends so.
    pub(super) fn asks(&self, field: &str, number: i64) -> bool {
        self.exchange.request.all(field).contains(&&Value::Number(number))
    }

    pub(super) fn fails_on(&self, field: &str, number: i64) -> bool {
        self.asks(field, number) && self.only_kafka_fails()
    }

    pub(super) fn only_kafka_fails(&self) -> bool {
        let fails = |answer: &Value| answer.all("error_code").contains(&&Value::word(FAILURE));
        fails(self.kafka) && !fails(self.klamm) && matches!(self.klamm, Value::Fields(_))
    }

    /// A field of an element that only Kafka has.
    pub(super) fn lacking(&self, field: &str) -> &Value {
        if *self.klamm == Value::Absent { self.kafka.get(field) } else { &Value::Absent }
    }

    /// Whether Kafka has once more an element that Klamm has in this list.
    pub(super) fn is_repeat_in(&self, list: &str) -> bool {
        *self.klamm == Value::Absent && self.around.get(list).items().contains(self.kafka)
    }

    /// Whether Klamm has each of Kafka's fields but these.
    pub(super) fn differs_only_in(&self, names: &[&str]) -> bool {
        let Value::Fields(fields) = self.kafka else { return true };
        fields
            .iter()
            .all(|(name, value)| names.contains(&name.as_str()) || value == self.klamm.get(name))
    }
}

/// Whether this is the error code, or has it and no other.
pub(super) fn has_code(value: &Value, code: &str) -> bool {
    let codes = value.all("error_code");
    value.as_str() == code || !codes.is_empty() && codes.iter().all(|it| it.as_str() == code)
}
