//! Tables, padded as Kafka's tool pads them, spaces at the ends of lines included.

use std::iter::repeat_n;

/// What stands for a value that is not known.
pub(super) const MISSING: &str = "-";

/// A group's name may be of any length, and would widen every row of its table.
const WIDTH_MAX: usize = 1024;

pub(super) fn or_missing(value: Option<impl ToString>) -> String {
    value.map_or(MISSING.into(), |value| value.to_string())
}

/// Java pads by UTF-16 code units.
pub(super) fn width(text: &str) -> usize {
    text.encode_utf16().count()
}

/// A line of titles and a line for each of some rows, built a column at a time.
pub(super) struct Table<'a, Row> {
    rows: &'a [Row],
    lines: Vec<Vec<String>>,
}

impl<'a, Row> Table<'a, Row> {
    pub(super) fn of(rows: &'a [Row]) -> Table<'a, Row> {
        Table { rows, lines: vec![Vec::new(); 1 + rows.len()] }
    }

    /// Adds a column that a longer cell runs over, pushing the rest of its line along.
    pub(super) fn fixed(&mut self, title: &str, room: usize, cell: impl Fn(&Row) -> String) {
        let cells = [title.to_owned()].into_iter().chain(self.rows.iter().map(cell));
        for (line, mut cell) in self.lines.iter_mut().zip(cells) {
            cell.extend(repeat_n(' ', room.min(WIDTH_MAX).saturating_sub(width(&cell))));
            line.push(cell);
        }
    }

    /// Adds a column that is as wide as its longest cell, if that is more than `room`.
    pub(super) fn growing(&mut self, title: &str, room: usize, cell: impl Fn(&Row) -> String) {
        let room = self.rows.iter().map(|row| width(&cell(row))).fold(room, usize::max);
        self.fixed(title, room, cell);
    }

    pub(super) fn text(&self) -> String {
        Vec::from_iter(self.lines.iter().map(|line| line.join(" "))).join("\n")
    }
}
