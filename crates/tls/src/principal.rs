//! `ssl.principal.mapping.rules`: from a certificate's subject to a user's name.

use std::str::FromStr;

use regex::{Captures, Regex};

use crate::Error;

const SETTING: &str = "ssl.principal.mapping.rules";

/// The first that matches a subject decides.
#[derive(Clone, Debug)]
pub(crate) struct MappingRules {
    text: String,
    rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
enum Rule {
    /// The name is the whole subject.
    Default,
    Replace {
        /// The pattern, held to the whole subject.
        whole: Regex,
        pattern: Regex,
        replacement: String,
        recase: fn(&str) -> String,
    },
}

impl MappingRules {
    /// The name for `subject`, unless no rule gives one.
    pub(crate) fn apply(&self, subject: &str) -> Option<String> {
        let name = self.rules.iter().find_map(|rule| match rule {
            Rule::Default => Some(subject.into()),
            Rule::Replace { whole, pattern, replacement, recase } => {
                whole.is_match(subject).then(|| recase(&replace_all(subject, pattern, replacement)))
            }
        });
        name.filter(|name| !name.is_empty())
    }
}

impl PartialEq for MappingRules {
    fn eq(&self, other: &MappingRules) -> bool {
        self.text == other.text
    }
}

impl FromStr for MappingRules {
    type Err = Error;

    fn from_str(text: &str) -> Result<MappingRules, Error> {
        let is_separator = |character: char| character == ',' || character.is_whitespace();
        let (mut rules, mut rest) = (Vec::new(), text.trim_start_matches(is_separator));
        while !rest.is_empty() {
            let (rule, after) = first_rule(rest)?;
            rules.push(rule);
            rest = after.trim_start_matches(is_separator);
        }
        Ok(MappingRules { text: text.into(), rules })
    }
}

/// The rule that `text` starts with, and what follows it. A pattern may hold commas.
fn first_rule(text: &str) -> Result<(Rule, &str), Error> {
    fn up_to_comma(text: &str) -> (&str, &str) {
        let (before, after) = text.split_once(',').unwrap_or((text, ""));
        (before.trim(), after)
    }
    if let ("DEFAULT", rest) = up_to_comma(text) {
        return Ok((Rule::Default, rest));
    }
    let malformed = || {
        Error(format!(
            "{SETTING}: {text:?} does not start with DEFAULT or RULE:PATTERN/REPLACEMENT/, which L \
             or U may follow, as in RULE:^CN=([^,]*).*$/$1/L"
        ))
    };
    let (pattern, rest) = text.strip_prefix("RULE:").and_then(up_to_slash).ok_or_else(malformed)?;
    let (replacement, rest) = up_to_slash(rest).ok_or_else(malformed)?;
    let (flag, rest) = up_to_comma(rest);
    let recase: fn(&str) -> String = match flag {
        "" => str::to_owned,
        "L" => str::to_lowercase,
        "U" => str::to_uppercase,
        _ => return Err(malformed()),
    };
    let compile = |expression: &str| {
        Regex::new(expression).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error(format!("{SETTING}: the pattern {pattern:?} cannot be used: {cause}"))
        })
    };
    let (pattern, whole) = (compile(pattern)?, compile(&format!("^(?:{pattern})$"))?);
    Ok((Rule::Replace { whole, pattern, replacement: replacement.into(), recase }, rest))
}

/// Splits at the first slash that has no backslash before it.
fn up_to_slash(text: &str) -> Option<(&str, &str)> {
    let mut characters = text.char_indices();
    loop {
        match characters.next()? {
            (_, '\\') => drop(characters.next()),
            (position, '/') => return Some((&text[..position], &text[position + 1..])),
            _ => {}
        }
    }
}

/// As Java's `replaceAll`, which unlike Rust's finds an empty match right after another. A user
/// must have the name here that the same rule gave in Kafka.
fn replace_all(text: &str, pattern: &Regex, replacement: &str) -> String {
    let (mut replaced, mut copied, mut from) = (String::new(), 0, 0);
    while from <= text.len()
        && let Some(groups) = pattern.captures_at(text, from)
    {
        let found = groups.get_match().range();
        replaced.push_str(&text[copied..found.start]);
        expand(replacement, &groups, &mut replaced);
        let next_bytes = text[found.end..].chars().next().map_or(1, char::len_utf8);
        (copied, from) = (found.end, found.end + if found.is_empty() { next_bytes } else { 0 });
    }
    replaced + &text[copied..]
}

/// As Java reads a replacement: `$1x` is group 1 and an x, and a backslash quotes what follows.
fn expand(replacement: &str, groups: &Captures<'_>, into: &mut String) {
    let mut rest = replacement;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        if character == '\\' {
            let mut characters = rest.chars();
            into.extend(characters.next());
            rest = characters.as_str();
        } else if character == '$'
            && let Some((group, after)) = reference(rest, groups)
        {
            into.push_str(group);
            rest = after;
        } else {
            into.push(character);
        }
    }
}

/// The group that `text` starts by naming, and what follows the name.
fn reference<'a>(text: &'a str, groups: &Captures<'a>) -> Option<(&'a str, &'a str)> {
    if let Some((name, after)) = text.strip_prefix('{').and_then(|text| text.split_once('}')) {
        return Some((groups.name(name).map_or("", |group| group.as_str()), after));
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    (1..=digits).rev().find_map(|length| {
        let number = text[..length].parse().ok().filter(|&number| number < groups.len())?;
        Some((groups.get(number).map_or("", |group| group.as_str()), &text[length..]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(rules: &str, subject: &str) -> Option<String> {
        rules.parse::<MappingRules>().unwrap().apply(subject)
    }

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_decides() {
        let rules =
            "RULE:^CN=(.*?),OU=Apps,.*$/$1/L ,\n RULE:CN=(\\w{1,5}),OU=(.*)/$1@$2/U,DEFAULT";
        assert_eq!(name(rules, "CN=Till,OU=Apps,O=Shop").unwrap(), "till");
        assert_eq!(name(rules, "CN=Ann,OU=Sales").unwrap(), "ANN@SALES");
        assert_eq!(name(rules, "O=x,CN=Ann,OU=Sales").unwrap(), "O=x,CN=Ann,OU=Sales");
        assert_eq!(name("RULE:CN=a|CN=b/x/", "CN=ab"), None);
        assert_eq!(name("RULE:CN=(a)?b/$1/,DEFAULT", "CN=b"), None);
    }

    #[test]
    fn a_replacement_is_read_as_java_reads_it() {
        for (rule, expected) in [
            (r"RULE:^CN=(.*)$/$1x$10/", "a/bxa/b0"),
            (r"RULE:^CN=(?<team>.)\/(.)$/\$${team}\/$2/", "$a/b"),
            (r"RULE:.*/same/", "samesame"),
        ] {
            assert_eq!(name(rule, "CN=a/b").unwrap(), expected, "{rule}");
        }
    }

    #[test]
    fn a_rule_that_cannot_be_followed_is_refused() {
        for rules in ["default", "RULE:a/b", "RULE:a/b/X", "RULE:(/b/", "RULE:(?=a).*/b/"] {
            let error = rules.parse::<MappingRules>().unwrap_err();
            assert!(error.to_string().starts_with(SETTING), "{error}");
        }
    }
}
