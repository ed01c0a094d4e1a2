//! The specification's rules of schema resolution.
//!
//! Each pair of a reader's type and a writer's is examined once, without recursion, for what is
//! wrong with the pair itself and for the other pairs that it rests on. Failure then spreads
//! upwards. What it does not reach is readable, cycles included.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Avro;
use super::describe::branch_step;
use super::mismatch::Mismatch;
use super::types::{Field, Id, Kind, Members, Type, Types, unqualified};
use crate::Incompatibility;
use crate::budget::{Budget, Overdrawn};
use crate::limits::{COMPARISON_STEPS, DEPTH, INCOMPATIBILITIES};

pub(super) fn cannot_read(reader: &Avro, writer: &Avro) -> Vec<Incompatibility> {
    let mut comparison = Comparison {
        reader: &reader.types,
        writer: &writer.types,
        pairs: vec![Pair::new(reader.root, writer.root)],
        positions: HashMap::from_iter([((reader.root, writer.root), 0)]),
        branches: HashMap::default(),
        budget: Budget::new(COMPARISON_STEPS),
    };
    match comparison.examine_all() {
        Ok(()) => comparison.report(reader.root_name()),
        Err(Overdrawn) => vec![Incompatibility::too_complex(reader.root_name().to_owned())],
    }
}

struct Comparison<'a> {
    reader: &'a Types,
    writer: &'a Types,
    /// The two roots come first.
    pairs: Vec<Pair<'a>>,
    positions: HashMap<(Id, Id), usize>,
    /// For each of the reader's unions, its branches by the simple names that they answer to.
    branches: HashMap<Id, HashMap<&'a str, Vec<Id>>>,
    budget: Budget,
}

struct Pair<'a> {
    reader: Id,
    writer: Id,
    mismatches: Vec<Mismatch<'a>>,
    /// The pairs that it rests on.
    parts: Vec<(usize, Step<'a>)>,
    /// Whether one readable part is enough, as among the branches of the reader's union.
    is_choice: bool,
}

/// How a path goes from a pair to one of its parts.
#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'a str),
    Items,
    Values,
    /// To one of these branches of the writer's union.
    Branch(&'a [Id]),
    Nowhere,
}

/// A pair, and the earlier visit and the step that led to it.
type Visit<'a> = (usize, Option<(usize, Step<'a>)>);

impl Pair<'_> {
    fn new(reader: Id, writer: Id) -> Self {
        Self { reader, writer, mismatches: Vec::new(), parts: Vec::new(), is_choice: false }
    }
}

impl<'a> Comparison<'a> {
    fn examine_all(&mut self) -> Result<(), Overdrawn> {
        let mut next = 0;
        while next < self.pairs.len() {
            let mut pair = Pair::new(self.pairs[next].reader, self.pairs[next].writer);
            self.examine(&mut pair)?;
            self.pairs[next] = pair;
            next += 1;
        }
        Ok(())
    }

    fn examine(&mut self, pair: &mut Pair<'a>) -> Result<(), Overdrawn> {
        let (reader, writer) = (&self.reader[pair.reader], &self.writer[pair.writer]);
        self.budget.spend(1 + reader.notes.aliases.len())?;
        match (&reader.kind, &writer.kind) {
            (_, Kind::Union(branches)) => {
                for &branch in &branches.list {
                    pair.parts
                        .push((self.part(pair.reader, branch)?, Step::Branch(&branches.list)));
                }
                return Ok(());
            }
            (Kind::Union(branches), _) => return self.choose(pair, &branches.list),
            (read, written) if !promotes(written, read) => {
                pair.mismatches.push(Mismatch::Type);
                return Ok(());
            }
            (Kind::Array(read), Kind::Array(written)) => {
                pair.parts.push((self.part(*read, *written)?, Step::Items));
            }
            (Kind::Map(read), Kind::Map(written)) => {
                pair.parts.push((self.part(*read, *written)?, Step::Values));
            }
            (Kind::Record { fields: read, .. }, Kind::Record { fields: written, .. }) => {
                read.list.iter().try_for_each(|field| self.field(pair, field, written))?;
            }
            (Kind::Enum { symbols: read, default: None }, Kind::Enum { symbols: written, .. }) => {
                self.budget.spend(written.list.len())?;
                let unknown = written.list.iter().filter(|symbol| read.position(symbol).is_none());
                let unknown = Vec::from_iter(unknown.map(|symbol| &**symbol));
                pair.mismatches.extend((!unknown.is_empty()).then_some(Mismatch::Symbols(unknown)));
            }
            (&Kind::Fixed(read), &Kind::Fixed(written)) if read != written => {
                pair.mismatches.push(Mismatch::Size { read, written });
            }
            _ => {}
        }
        if !answers_to(reader, writer) {
            pair.mismatches.push(Mismatch::Name);
        }
        if let (Some(read), Some(written)) = (reader.decimal, writer.decimal)
            && (read.scale != written.scale || read.precision < written.precision)
        {
            pair.mismatches.push(Mismatch::Decimal { read, written });
        }
        Ok(())
    }

    fn field(
        &mut self,
        pair: &mut Pair<'a>,
        field: &'a Field,
        written: &'a Members<Field>,
    ) -> Result<(), Overdrawn> {
        self.budget.spend(1 + field.notes.aliases.len())?;
        let aliases =
            field.notes.aliases.iter().map(String::as_str).filter(|&it| it != &*field.name);
        let mut sources =
            [&*field.name].into_iter().chain(aliases).filter_map(|it| written.get(it));
        match (sources.next(), sources.next()) {
            (Some(source), None) => {
                pair.parts.push((self.part(field.id, source.id)?, Step::Field(&field.name)));
            }
            (Some(first), Some(second)) => {
                pair.mismatches.push(Mismatch::TwoSources(field, [first, second]));
            }
            (None, _) if field.has_sound_default => {}
            (None, _) => pair.mismatches.push(Mismatch::NoDefault(field)),
        }
        Ok(())
    }

    /// Finds the branches of the reader's union that might read a type that is no union.
    fn choose(&mut self, pair: &mut Pair<'a>, branches: &[Id]) -> Result<(), Overdrawn> {
        let (types, writer) = (self.reader, &self.writer[pair.writer]);
        if !self.branches.contains_key(&pair.reader) {
            let mut by_name = HashMap::<_, Vec<_>>::default();
            for &id in branches {
                self.budget.spend(1 + types[id].notes.aliases.len())?;
                let aliases = types[id].notes.aliases.iter().map(|alias| unqualified(alias));
                for name in aliases.chain([types[id].simple_name()]) {
                    by_name.entry(name).or_default().push(id);
                }
            }
            self.branches.insert(pair.reader, by_name);
        }
        let namesakes = self.branches[&pair.reader].get(writer.simple_name());
        for id in namesakes.cloned().unwrap_or_default() {
            self.budget.spend(1 + types[id].notes.aliases.len())?;
            if !promotes(&writer.kind, &types[id].kind) || !answers_to(&types[id], writer) {
                continue;
            }
            pair.parts.push((self.part(id, pair.writer)?, Step::Nowhere));
        }
        pair.is_choice = true;
        pair.mismatches.extend(pair.parts.is_empty().then_some(Mismatch::NoBranch));
        Ok(())
    }

    fn part(&mut self, reader: Id, writer: Id) -> Result<usize, Overdrawn> {
        self.budget.spend(1)?;
        Ok(*self.positions.entry((reader, writer)).or_insert_with(|| {
            self.pairs.push(Pair::new(reader, writer));
            self.pairs.len() - 1
        }))
    }

    /// For each pair, whether it is unreadable.
    fn failures(&self) -> Vec<bool> {
        let mut wholes = vec![Vec::new(); self.pairs.len()];
        for (whole, pair) in self.pairs.iter().enumerate() {
            pair.parts.iter().for_each(|&(part, _)| wholes[part].push(whole));
        }
        // How many more of its parts must fail before it does.
        let mut margins = Vec::from_iter(self.pairs.iter().map(|pair| match pair {
            _ if !pair.mismatches.is_empty() => 0,
            Pair { is_choice: true, parts, .. } => parts.len(),
            _ => 1,
        }));
        let mut spreading = Vec::from_iter((0..margins.len()).filter(|&pair| margins[pair] == 0));
        while let Some(part) = spreading.pop() {
            for &whole in &wholes[part] {
                if margins[whole] == 1 {
                    spreading.push(whole);
                }
                margins[whole] = margins[whole].saturating_sub(1);
            }
        }
        margins.into_iter().map(|margin| margin == 0).collect()
    }

    /// Follows the failures down from the roots. A named type is reported once, by its shortest
    /// path, and any other wherever it is used.
    fn report(&self, root: &str) -> Vec<Incompatibility> {
        let (has_failed, mut is_reported) = (self.failures(), vec![false; self.pairs.len()]);
        let (mut found, mut trail) = (Vec::new(), Vec::new());
        let mut pending = VecDeque::from_iter(has_failed[0].then_some((0, None)));
        while let Some((position, from)) = pending.pop_front() {
            let pair = &self.pairs[position];
            let was_reported = std::mem::replace(&mut is_reported[position], true);
            let is_named = self.writer[pair.writer].name.is_some();
            if was_reported && (is_named || trail.len() + pending.len() > COMPARISON_STEPS) {
                continue;
            }
            trail.push((position, from));
            let here = trail.len() - 1;
            for mismatch in pair.mismatches.iter().take(INCOMPATIBILITIES - found.len()) {
                let (read, written) = ((self.reader, pair.reader), (self.writer, pair.writer));
                found.push(mismatch.explain(self.path(root, &trail, here), read, written));
            }
            if found.len() == INCOMPATIBILITIES {
                break;
            }
            let failed = pair.parts.iter().filter(|(part, _)| has_failed[*part]);
            pending.extend(failed.map(|&(part, step)| (part, Some((here, step)))));
        }
        found
    }

    fn path(&self, root: &str, trail: &[Visit<'_>], mut at: usize) -> String {
        let mut steps = Vec::new();
        while let (position, Some((whole, step))) = trail[at] {
            if steps.len() == DEPTH {
                steps.push("..".to_owned());
                break;
            }
            steps.push(match step {
                Step::Field(name) => format!(".{name}"),
                Step::Items => "[]".to_owned(),
                Step::Values => "{}".to_owned(),
                Step::Branch(all) => branch_step(self.writer, all, self.pairs[position].writer),
                Step::Nowhere => String::new(),
            });
            at = whole;
        }
        [root.to_owned()].into_iter().chain(steps.into_iter().rev()).collect()
    }
}

/// Whether a value of one kind can be read as the other.
pub(super) fn promotes(written: &Kind, read: &Kind) -> bool {
    use Kind::*;
    written.keyword() == read.keyword()
        || matches!(
            (written, read),
            (Int, Long)
                | (Int | Long, Float)
                | (Int | Long | Float, Double)
                | (String, Bytes)
                | (Bytes, String)
        )
}

/// Whether the names agree but for their namespaces, or the writer's is an alias of the reader's.
fn answers_to(reader: &Type, writer: &Type) -> bool {
    let (Some(read), Some(written)) = (&reader.name, &writer.name) else { return true };
    read.simple() == written.simple()
        || reader.notes.aliases.iter().any(|alias| {
            alias.rsplit_once('.').unwrap_or((read.space(), alias))
                == (written.space(), written.simple())
        })
}
