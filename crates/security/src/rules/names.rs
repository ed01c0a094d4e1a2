//! Patterns for the names of topics.

use std::sync::LazyLock;

use klamm_metadata::check_topic_name;
use regex::bytes::{Regex, RegexBuilder};

/// The ready-made pattern: words of lower-case letters and digits, which hyphens may join, with
/// dots between them.
pub const DOTTED_NAMES: &str =
    r"((public|private)\.)?[a-z0-9]+(-[a-z0-9]+)*(\.[a-z0-9]+(-[a-z0-9]+)*)*";
const DOTTED_EXAMPLE: &str = "sales.ecommerce.shoppingcarts";

/// The names that the frameworks make up themselves, and those that Connect's guides suggest.
const FRAMEWORK_NAMES: [&str; 7] = [
    // Streams puts its application's id and the name of a store or a step in front.
    r".+-.+-(changelog|repartition)",
    r".+-subscription-(registration|response)-topic",
    r".+-KTABLE-FK-JOIN-SUBSCRIPTION-(REGISTRATION|RESPONSE)-[0-9]+-topic",
    // Connect.
    r".*connect.*[._-](configs?|offsets?|status(es)?)",
    // MirrorMaker 2, with the aliases of clusters.
    r"mm2-(configs|offsets|status|offset-syncs)\..+\.internal",
    r".+\.checkpoints\.internal",
    r"(.+\.)?heartbeats",
];

/// A refusal quotes the pattern, and must still have room for an example.
const TEXT_BYTES_MAX: usize = 400;
const COMPILED_BYTES_MAX: usize = 256 << 10;

/// A regular expression for whole names. It takes time in proportion to a name's length.
#[derive(Clone, Debug)]
pub(super) struct Pattern(Option<Regex>);

impl Pattern {
    /// Compiles `text`, or completes the sentence "the pattern ...".
    pub(super) fn new(text: &str) -> Result<Pattern, String> {
        if text.len() > TEXT_BYTES_MAX {
            return Err(format!("has more than {TEXT_BYTES_MAX} bytes: split it between rules"));
        }
        let compile = |text: &str| {
            // Topic names are ASCII, and Unicode's classes are large.
            let compiled =
                RegexBuilder::new(text).unicode(false).size_limit(COMPILED_BYTES_MAX).build();
            compiled.map_err(|error| match error {
                regex::Error::Syntax(picture) => {
                    let cause = picture.rsplit("error: ").next().unwrap_or_default();
                    format!("is not a regular expression in RE2's syntax: {cause}")
                }
                _ => "is too large: lower its repeat counts".to_owned(),
            })
        };
        // Alone first, since text such as `a)|(b` would escape the anchors.
        compile(text)?;
        compile(&format!("^(?:{text})$")).map(|regex| Pattern(Some(regex)))
    }

    /// A pattern that compiled when it was stored. If another release cannot compile it, it matches
    /// nothing, which leaves the controller running so that the rule can be mended.
    pub(super) fn stored(text: &str) -> Pattern {
        Pattern::new(text).unwrap_or(Pattern(None))
    }

    pub(super) fn dotted() -> Pattern {
        static DOTTED: LazyLock<Pattern> = LazyLock::new(|| Pattern::stored(DOTTED_NAMES));
        DOTTED.clone()
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(name.as_bytes()))
    }
}

/// Whether `name` is like those of the internal topics of Streams, Connect and MirrorMaker 2.
pub fn is_framework_topic(name: &str) -> bool {
    static ANY: LazyLock<Pattern> = LazyLock::new(|| Pattern::stored(&FRAMEWORK_NAMES.join("|")));
    ANY.matches(name)
}

/// The words of `name` as [`DOTTED_NAMES`] would have them, or else an example.
pub(super) fn dotted_spelling(name: &str) -> String {
    let mut spelling = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_ascii_uppercase() && follows_lower_case {
            spelling.push('.');
        }
        follows_lower_case = character.is_ascii_lowercase();
        spelling.push(character.to_ascii_lowercase());
    }
    let words = spelling
        .split(['.', '_'])
        .map(|word| word.split('-').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-"));
    let spelling = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(".");
    if check_topic_name(&spelling).is_ok() { spelling } else { DOTTED_EXAMPLE.into() }
}
