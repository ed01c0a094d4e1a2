//! Claims about arrays: their tuples, other items, `contains` and `uniqueItems`.

use super::{Proof, Writer};
use crate::json::field::{Edge, Field};
use crate::json::graph::{Contained, View};
use crate::json::number::Number;
use crate::json::types::Types;

impl<'a> Proof<'a> {
    pub(super) fn arrays(&mut self, reader: View<'a>, writer: &Writer<'a>, field: Field) {
        let limits = writer.limits(Types::ARRAY);
        let reaches = |length| {
            (limits.iter()).all(|it| !it.side.is_upper() || it.admits(Number::count(length)))
        };
        let theirs = writer.parts().map(|part| part.tuple.len()).max().unwrap_or(0);
        // The position after both tuples stands for all the rest.
        for index in (0..=theirs.max(reader.tuple.len())).take_while(|index| reaches(index + 1)) {
            match reader.item(index) {
                Some(id) if self.budget.spend(writer.size()) => {
                    let listed = (index < reader.tuple.len(), index < theirs);
                    self.item(reader.at(id), writer, index, listed, field);
                }
                _ => break,
            }
        }
        if reader.rules.unique_items
            && reaches(2)
            && !writer.parts().any(|it| it.rules.unique_items)
        {
            self.refuse("UNIQUE_ITEMS_ADDED", field, || {
                (
                    "the reader has uniqueItems, and the writer may repeat an item".to_owned(),
                    "drop the reader's uniqueItems".to_owned(),
                )
            });
        }
        if let Some(id) = reader.contains {
            let Contained { min, max, .. } = reader.rules.contained;
            let max = max.filter(|max| reaches(max.saturating_add(1)));
            self.contains(reader.at(id), min, max, writer, field);
        }
    }

    /// `listed` says whether the reader's tuple, and the writer's, reach `index`.
    fn item(
        &mut self,
        schema: View<'a>,
        writer: &Writer<'a>,
        index: usize,
        listed: (bool, bool),
        at: Field,
    ) {
        let written = self.writer(writer.parts().filter_map(|it| Some(it.at(it.item(index)?))));
        let edge = if listed == (false, false) { Edge::OtherItems } else { Edge::Item(index) };
        let field = self.fields.child(at, edge);
        let (kind, remedy) = match listed {
            (true, false) if written.is_any() => (
                "ITEM_ADDED_TO_OPEN_CONTENT_MODEL",
                "give the item the schema {}; others can be added only to a closed tuple",
            ),
            (true, false) => (
                "ITEM_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
                "let the item take all that the writer allows after its tuple",
            ),
            (false, true) if schema.is_never() => {
                ("ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL", "keep the item in the reader's tuple")
            }
            (false, true) => (
                "ITEM_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
                "keep the item in the reader's tuple, or widen what may follow the tuple",
            ),
            (false, false) if schema.is_never() => {
                ("ADDITIONAL_ITEMS_REMOVED", "let the reader take further items")
            }
            (false, false) if written.is_any() => {
                ("ADDITIONAL_ITEMS_NARROWED", "let the reader take items of any kind")
            }
            _ => return self.claim(schema, written, field),
        };
        if !self.holds(schema, &written) {
            self.refuse(kind, field, || {
                let (written, read) = (written.types, schema.possible);
                let problem =
                    format!("the reader takes less ({read}) than the writer allows ({written})");
                (problem, remedy.to_owned())
            });
        }
    }

    fn contains(
        &mut self,
        schema: View<'a>,
        min: usize,
        max: Option<usize>,
        writer: &Writer<'a>,
        field: Field,
    ) {
        let theirs = Vec::from_iter(
            writer.parts().filter_map(|it| Some((it.at(it.contains?), it.rules.contained))),
        );
        let has_enough = min == 0
            || (theirs.iter()).any(|&(other, count)| {
                count.min >= min && self.holds(schema, &self.writer([other]))
            });
        let has_few_enough = max.is_none()
            || theirs.iter().any(|&(other, count)| {
                count.max.is_some() && count.max <= max && self.holds(other, &self.writer([schema]))
            });
        let kind = match (has_enough, has_few_enough) {
            (true, true) => return,
            (false, _) if theirs.is_empty() => "MIN_CONTAINS_ADDED",
            (false, _) => "MIN_CONTAINS_INCREASED",
            _ if theirs.iter().all(|(_, count)| count.max.is_none()) => "MAX_CONTAINS_ADDED",
            _ => "MAX_CONTAINS_DECREASED",
        };
        self.refuse(kind, field, || {
            (
                "the writer's arrays may not hold what the reader's contains asks for".to_owned(),
                "drop the reader's contains, or keep the writer's with its counts".to_owned(),
            )
        });
    }
}
