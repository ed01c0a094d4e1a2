//! ECMA 262 regular expressions, matched without backtracking.
//!
//! A linear engine still takes the product of the pattern's and the text's length, and the
//! library's cannot be interrupted. So the library builds the automaton, and it is run here.

use std::cell::RefCell;
use std::mem;

use regex_automata::nfa::thompson::{self, NFA, State, WhichCaptures};
use regex_automata::util::primitives::StateID;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind, Look};

use super::budget::Budget;

const TEXT_BYTES_MAX: usize = 8 << 10;
const COMPILED_BYTES_MAX: usize = 8 << 20;
const GROUP_DEPTH_MAX: usize = 20;

/// Why a pattern is refused.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadPattern {
    #[error(
        "is not a regular expression that can be matched in linear time; check its syntax, and do \
         without backreferences, lookbehind, and lookahead other than right after a leading ^"
    )]
    Unsupported,
    #[error("is too large; shorten it, nest it less, or lower its repeat counts")]
    TooLarge,
}

/// A pattern, which may match anywhere in a text.
#[derive(Debug)]
pub(super) struct Pattern {
    pub(super) text: String,
    /// Automata, each with whether it must match or must not.
    conditions: Vec<(NFA, bool)>,
    /// What every matching text begins with.
    prefix: Vec<u8>,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Pattern {
    /// A pattern that matches everything, whatever its text.
    pub(super) fn unenforced(text: &str) -> Self {
        Self { text: text.to_owned(), conditions: Vec::new(), prefix: Vec::new() }
    }

    pub(super) fn compile(text: &str, budget: &Budget) -> Result<Self, BadPattern> {
        if text.len() > TEXT_BYTES_MAX || syntax(text).any(|(.., depth)| depth > GROUP_DEPTH_MAX) {
            return Err(BadPattern::TooLarge);
        }
        let mut pattern = Self::unenforced(text);
        for (part, wanted) in split_lookaheads(text) {
            if !budget.spend(steps_to_parse(&part)) {
                return Err(BadPattern::TooLarge);
            }
            let tree = parse(&part).ok_or(BadPattern::Unsupported)?;
            let config = thompson::Config::new()
                .which_captures(WhichCaptures::None)
                .nfa_size_limit(Some(COMPILED_BYTES_MAX));
            let automaton = (NFA::compiler().configure(config).build_from_hir(&tree))
                .map_err(|_| BadPattern::TooLarge)?;
            budget.spend(automaton.memory_usage());
            if wanted {
                pattern.prefix = literal_prefix(&tree).to_vec();
            }
            pattern.conditions.push((automaton, wanted));
        }
        Ok(pattern)
    }

    pub(super) fn automaton_bytes(&self) -> usize {
        self.conditions.iter().map(|(automaton, _)| automaton.memory_usage()).sum()
    }

    pub(super) fn is_match(&self, text: &str, budget: &Budget) -> bool {
        THREADS.with_borrow_mut(|threads| {
            (self.conditions.iter())
                .all(|(automaton, wanted)| threads.run(automaton, text, budget) == *wanted)
        })
    }

    /// False only if no text matches both.
    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        self.prefix.starts_with(&other.prefix) || other.prefix.starts_with(&self.prefix)
    }
}

/// Each character outside classes and escapes, with its offset and the groups open after it.
fn syntax(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut escaped, mut in_class, mut depth) = (false, false, 0usize);
    text.char_indices().filter_map(move |(offset, character)| {
        match character {
            _ if mem::take(&mut escaped) => return None,
            '\\' => escaped = true,
            '[' | ']' => in_class = character == '[',
            '(' if !in_class => depth += 1,
            ')' if !in_class => depth = depth.saturating_sub(1),
            _ => {}
        }
        (!in_class && !escaped).then_some((offset, character, depth))
    })
}

/// Turns `^(?=a)(?!b)c` into `^a`, not `^b`, and `^c`. Most lookaheads in schemas have this form.
fn split_lookaheads(text: &str) -> Vec<(String, bool)> {
    let mut parts = Vec::new();
    let is_choice = syntax(text).any(|(_, character, depth)| character == '|' && depth == 0);
    let mut rest = text.strip_prefix('^').filter(|_| !is_choice).unwrap_or_default();
    while (rest.starts_with("(?=") || rest.starts_with("(?!"))
        && let Some((end, ..)) = syntax(rest).find(|&(.., depth)| depth == 0)
    {
        parts.push((format!("^(?:{})", &rest[3..end]), rest.starts_with("(?=")));
        rest = &rest[end + 1..];
    }
    parts.push((if parts.is_empty() { text.to_owned() } else { format!("^(?:{rest})") }, true));
    parts
}

/// An upper estimate. Some escapes restart the translation, a Unicode class has hundreds of
/// ranges, and ignoring case visits each character of a class.
fn steps_to_parse(text: &str) -> usize {
    let count = |needles: &[&str]| needles.iter().map(|it| text.matches(it).count()).sum::<usize>();
    let ignores_case = text
        .split("(?")
        .skip(1)
        .any(|group| group.chars().take_while(char::is_ascii_alphabetic).any(|flag| flag == 'i'));
    let folded = if ignores_case { count(&["[", "\\p", "\\P", "\\D", "\\S", "\\W"]) } else { 0 };
    2000 + 10 * text.len() * (1 + count(&["\\c", "\\0", "\\b"]))
        + 5000 * count(&["\\p", "\\P"])
        + 200_000 * folded
}

fn parse(text: &str) -> Option<Hir> {
    let translated = jsonschema_regex::to_standard_regex(text).ok()?;
    // A group nests a repetition, an alternation and a sequence.
    ParserBuilder::new().nest_limit(4 * GROUP_DEPTH_MAX as u32).build().parse(&translated).ok()
}

fn literal_prefix(tree: &Hir) -> &[u8] {
    if let HirKind::Concat(sequence) = tree.kind()
        && let [start, first, ..] = sequence.as_slice()
        && let (HirKind::Look(Look::Start), HirKind::Literal(literal)) =
            (start.kind(), first.kind())
    {
        return &literal.0;
    }
    &[]
}

thread_local! {
    /// Kept between matches, so that one allocates nothing.
    static THREADS: RefCell<Threads> = RefCell::default();
}

/// The states that an automaton is in.
#[derive(Default)]
struct Threads {
    now: Vec<StateID>,
    next: Vec<StateID>,
    /// Counts the positions of all texts so far.
    clock: u64,
    /// When each state was last entered.
    entered: Vec<u64>,
}

impl Threads {
    fn run(&mut self, automaton: &NFA, text: &str, budget: &Budget) -> bool {
        let Self { now, next, clock, entered } = self;
        let text = text.as_bytes();
        entered.resize(entered.len().max(automaton.states().len()), 0);
        now.clear();
        next.clear();
        now.push(automaton.start_unanchored());
        for at in 0..=text.len() {
            *clock += 1;
            let mut steps = 0;
            while let Some(state) = now.pop() {
                steps += 1;
                if mem::replace(&mut entered[state.as_usize()], *clock) == *clock {
                    continue;
                }
                match automaton.state(state) {
                    State::Match { .. } => return budget.spend(steps),
                    State::Fail => {}
                    State::ByteRange { trans } => {
                        next.extend(trans.matches(text, at).then_some(trans.next));
                    }
                    State::Sparse(ranges) => next.extend(ranges.matches(text, at)),
                    State::Dense(table) => next.extend(table.matches(text, at)),
                    State::Look { look, next } => {
                        now.extend(
                            automaton.look_matcher().matches(*look, text, at).then_some(next),
                        );
                    }
                    State::Union { alternates } => now.extend_from_slice(alternates),
                    State::BinaryUnion { alt1, alt2 } => now.extend([alt1, alt2]),
                    State::Capture { next, .. } => now.push(*next),
                }
            }
            if !budget.spend(steps) || next.is_empty() {
                break;
            }
            mem::swap(now, next);
        }
        false
    }
}
