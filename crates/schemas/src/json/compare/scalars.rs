//! Claims about types, listed values, bounds, divisors and patterns.

use super::{Proof, Writer};
use crate::json::bounds::Bound;
use crate::json::broken::Broken;
use crate::json::field::Field;
use crate::json::graph::View;
use crate::json::instance::Instance;
use crate::json::number::Number;
use crate::json::text::quoted;
use crate::json::types::Types;
use crate::json::validate::Validator;
use crate::report::brief;

impl<'a> Proof<'a> {
    /// Tries each value that the writer allows, which leaves nothing to prove.
    pub(super) fn values(&mut self, reader: View<'a>, values: Vec<&'a Instance<'a>>, field: Field) {
        let mut validator = Validator::new(self.budget);
        let refused = values.into_iter().filter(|value| !validator.admits(reader, value));
        let refused = Vec::from_iter(refused.take(5));
        let Some(first) = refused.first() else { return };
        let Err((place, broken)) = Validator::new(self.budget).check(reader, first.root()) else {
            return;
        };
        self.refuse(broken.kind(), field, || {
            let listed = refused.iter().map(|it| brief(&it.root().to_value().to_string()));
            let listed = Vec::from_iter(listed).join(", ");
            let place = if place == "$" { "the value" } else { &place };
            let problem =
                format!("the writer allows {listed}, but for the reader {place} {broken}");
            match broken {
                Broken::Values => (problem, format!("keep {listed} in the reader's enum")),
                _ => (problem, format!("let the reader accept {listed}")),
            }
        });
    }

    pub(super) fn scalars(&mut self, reader: View<'a>, writer: &Writer<'a>, field: Field) {
        let rules = &reader.node().rules;
        let (read, written) = (rules.types, writer.types);
        if !(written - read).is_empty() {
            let kind = if (read - written).is_empty() { "TYPE_NARROWED" } else { "TYPE_CHANGED" };
            self.refuse(kind, field, || {
                (
                    format!("the writer allows {written}, but the reader takes {read}"),
                    format!("let the reader take {}, or use a new field", read | written),
                )
            });
        }
        let shared = read & written;
        if rules.values.is_some() && !shared.is_empty() {
            self.refuse("ENUM_ARRAY_NARROWED", field, || {
                (
                    "the reader takes only listed values, and the writer allows others".to_owned(),
                    "drop the reader's enum or const".to_owned(),
                )
            });
        }
        for bound in rules.bounds.iter().filter(|bound| bound.keyword.types.meets(shared)) {
            self.bound(*bound, writer, field);
        }
        if let Some(divisor) = rules.multiple_of.filter(|_| shared.meets(Types::NUMBER)) {
            self.multiple_of(divisor, writer, field);
        }
        if let Some(pattern) = rules.pattern.as_ref().filter(|_| shared.meets(Types::STRING)) {
            let theirs = || writer.parts().filter_map(|part| part.node().rules.pattern.as_ref());
            if !theirs().any(|other| self.budget.spend_on(&other.text) && other == pattern) {
                let (kind, remedy) = match theirs().next() {
                    Some(other) => {
                        ("PATTERN_CHANGED", format!(", or keep {}", quoted(&other.text)))
                    }
                    None => ("PATTERN_ADDED", String::new()),
                };
                self.refuse(kind, field, || {
                    let pattern = quoted(&pattern.text);
                    (
                        format!("the reader has the pattern {pattern}, and the writer does not"),
                        format!("drop the reader's pattern{remedy}"),
                    )
                });
            }
        }
    }

    fn bound(&mut self, bound: Bound, writer: &Writer<'a>, field: Field) {
        let Bound { keyword, .. } = bound;
        if writer.limits(keyword.types).iter().any(|limit| limit.implies(bound.limit())) {
            return;
        }
        let theirs = writer.parts().flat_map(|part| &part.node().rules.bounds).find(|other| {
            other.keyword.types == keyword.types
                && other.keyword.side.is_upper() == keyword.side.is_upper()
        });
        let is_tightened = theirs.is_some_and(|other| other.keyword == keyword);
        self.refuse(if is_tightened { keyword.tightened } else { keyword.added }, field, || {
            match theirs {
                Some(other) => (
                    format!("the reader has {bound}, which is stricter than the writer's {other}"),
                    format!("give the reader {other}, or a looser bound"),
                ),
                None => (
                    format!("the reader has {bound}, and the writer has no such bound"),
                    format!("drop the reader's {}", keyword.name),
                ),
            }
        });
    }

    fn multiple_of(&mut self, divisor: Number, writer: &Writer<'a>, field: Field) {
        let theirs = Vec::from_iter(writer.parts().filter_map(|part| part.rules.multiple_of));
        let one = (!writer.types.meets(Types::FRACTION)).then_some(Number::Whole(1));
        if (theirs.iter().chain(&one)).any(|it| self.budget.spend(40) && it.is_multiple_of(divisor))
        {
            return;
        }
        let (kind, remedy) = match theirs.first() {
            None => ("MULTIPLE_OF_ADDED", "drop the reader's multipleOf".to_owned()),
            Some(&other) => (
                if divisor.is_multiple_of(other) {
                    "MULTIPLE_OF_EXPANDED"
                } else {
                    "MULTIPLE_OF_CHANGED"
                },
                format!("give the reader multipleOf {other}, or a divisor of that"),
            ),
        };
        self.refuse(kind, field, || {
            (format!("the reader takes only multiples of {divisor}, unlike the writer"), remedy)
        });
    }
}
