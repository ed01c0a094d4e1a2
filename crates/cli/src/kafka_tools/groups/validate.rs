//! `--validate-regex`.

use anyhow::Result;
use klamm_coordinator::Pattern;

use crate::kafka_tools::flags::Flags;
use crate::kafka_tools::say;

/// Words from our parser's complaints, and what Kafka's says of the same mistakes.
const COMPLAINTS: [(&str, &str); 10] = [
    ("unclosed group", "missing closing )"),
    ("unopened group", "regexp/syntax: internal error"),
    ("unclosed character class", "missing closing ]"),
    ("missing expression", "missing argument to repetition operator"),
    ("look-around", "invalid or unsupported Perl syntax"),
    ("incomplete escape", "trailing backslash at end of expression"),
    ("escape sequence", "invalid escape sequence"),
    ("character class range", "invalid character class range"),
    ("Unicode property", "invalid character class range"),
    ("repetition count", "invalid repeat count"),
];

/// Judges a pattern as Klamm's coordinator would.
pub(super) fn run(flags: &Flags) -> Result<()> {
    let text = flags.one("validate-regex")?.unwrap_or_default();
    let Err(problem) = Pattern::new(text).map_err(|problem| problem.to_string()) else {
        return say(format!("The regular expression `{text}` is valid."));
    };
    let known = COMPLAINTS.iter().find(|(ours, _)| problem.contains(ours));
    let problem = known.map_or(problem.as_str(), |(_, theirs)| theirs);
    say(format!("The regular expression `{text}` is invalid: {problem}."))
}
