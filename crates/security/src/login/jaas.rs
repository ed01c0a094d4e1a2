//! JAAS, Java's format for login settings: a line in `sasl.jaas.config`, or a file of named sections.
//!
//! ```text
//! KafkaServer {
//!     org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="secret";
//! };
//! ```
//!
//! Any word may be part of a password, so no message quotes one.

use std::iter::Peekable;
use std::str::Chars;

use super::{Mechanism, Secret};

const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

/// A login module and its options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    class: Secret,
    options: Vec<(String, Secret)>,
}

impl Module {
    /// The class of Kafka's module for `mechanism`.
    pub fn class_for(mechanism: Mechanism) -> &'static str {
        match mechanism {
            Mechanism::Plain => "org.apache.kafka.common.security.plain.PlainLoginModule",
            Mechanism::Scram(_) => "org.apache.kafka.common.security.scram.ScramLoginModule",
            Mechanism::Bearer => {
                "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
            }
        }
    }

    /// Whether it is Kafka's module for `mechanism`. Flink and Spark put a prefix on its name.
    pub fn is_for(&self, mechanism: Mechanism) -> bool {
        self.class.expose().ends_with(Module::class_for(mechanism))
    }

    /// Whether it is one of Kafka's own, and so does nothing that Klamm would leave out.
    pub fn is_known(&self) -> bool {
        Mechanism::ALL.into_iter().any(|mechanism| self.is_for(mechanism))
    }

    /// The value of an option. As in Java, the last of two counts.
    pub fn get(&self, name: &str) -> Option<&Secret> {
        self.options().find(|option| option.0 == name).map(|option| option.1)
    }

    /// Every option, the last first.
    pub fn options(&self) -> impl Iterator<Item = (&str, &Secret)> {
        self.options.iter().rev().map(|(name, value)| (name.as_str(), value))
    }
}

/// Reads the value of `sasl.jaas.config`. Its last semicolon may be missing.
pub fn read_line(text: &str) -> Result<Vec<Module>, String> {
    let mut reader = Reader { chars: text.chars().peekable(), line: 1 };
    reader.modules(None)
}

/// A JAAS file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct File(Vec<(String, Vec<Module>)>);

impl File {
    /// Reads its contents.
    pub fn read(bytes: &[u8]) -> Result<File, String> {
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or("it is not UTF-8: save it as that")?.trim_start_matches('\u{feff}');
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut reader = Reader { chars: text.chars().peekable(), line: 1 };
        reader.sections().map_err(|problem| format!("line {}: {problem}", reader.line))
    }

    /// The modules of the section called `name`, in any letter case.
    pub fn section(&self, name: &str) -> Option<&[Module]> {
        self.0.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| &it.1[..])
    }
}

#[derive(PartialEq, Eq)]
enum Word {
    Text(String),
    Sign(char),
}

struct Reader<'a> {
    chars: Peekable<Chars<'a>>,
    line: usize,
}

impl Reader<'_> {
    fn sections(&mut self) -> Result<File, String> {
        let mut file = File::default();
        loop {
            let name = match self.word()? {
                None => return Ok(file),
                Some(Word::Sign(';')) => continue,
                Some(Word::Text(name)) if self.word()? == Some(Word::Sign('{')) => name,
                Some(_) => return Err("expected a section, as in KafkaServer { ... };".into()),
            };
            if file.section(&name).is_some() {
                return Err("an earlier section has the same name: merge the two".into());
            }
            file.0.push((name, self.modules(Some(Word::Sign('}')))?));
        }
    }

    fn modules(&mut self, end: Option<Word>) -> Result<Vec<Module>, String> {
        let mut modules = Vec::new();
        loop {
            let class = match self.word()? {
                word if word == end => return Ok(modules),
                Some(Word::Text(class)) => class.into(),
                _ => return Err("expected the class of a login module, or a closing }".into()),
            };
            let is_flag = |word: &str| FLAGS.iter().any(|flag| flag.eq_ignore_ascii_case(word));
            if !matches!(self.word()?, Some(Word::Text(word)) if is_flag(&word)) {
                return Err("expected the word required after the login module's class".into());
            }
            let options = Vec::new();
            let module = modules.push_mut(Module { class, options });
            loop {
                match self.word()? {
                    Some(Word::Sign(';')) => break,
                    word if word == end => return Ok(modules),
                    Some(Word::Text(name)) => module.options.push((name, self.value()?)),
                    _ => return Err("expected an option, as in name=\"value\", or a ;".into()),
                }
            }
        }
    }

    fn value(&mut self) -> Result<Secret, String> {
        match (self.word()?, self.word()?) {
            (Some(Word::Sign('=')), Some(Word::Text(value))) => Ok(value.into()),
            _ => Err("expected an option, as in name=\"value\"; check the quotes, and that each \
                      module ends with a ;"
                .into()),
        }
    }

    fn word(&mut self) -> Result<Option<Word>, String> {
        while let Some(first) = self.next() {
            match (first, self.chars.peek()) {
                _ if first.is_whitespace() => {}
                ('/', Some('/')) | ('#', _) => while self.next().is_some_and(|c| c != '\n') {},
                ('/', Some('*')) => self.skip_comment()?,
                ('{' | '}' | ';' | '=', _) => return Ok(Some(Word::Sign(first))),
                ('"' | '\'', _) => return self.quoted(first).map(|text| Some(Word::Text(text))),
                // Read as part of a password, these would make one that nobody meant.
                ('\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}', _) => {
                    return Err("a quote is curly: use straight ones".into());
                }
                _ => {
                    let is_part = |c: &char| !c.is_whitespace() && !"{};=\"'".contains(*c);
                    let rest = std::iter::from_fn(|| self.chars.next_if(is_part));
                    return Ok(Some(Word::Text([first].into_iter().chain(rest).collect())));
                }
            }
        }
        Ok(None)
    }

    fn skip_comment(&mut self) -> Result<(), String> {
        self.next();
        while let Some(c) = self.next() {
            if c == '*' && self.chars.next_if_eq(&'/').is_some() {
                return Ok(());
            }
        }
        Err("a comment has no closing */".into())
    }

    fn quoted(&mut self, quote: char) -> Result<String, String> {
        let mut text = String::new();
        while let Some(c) = self.chars.next_if(|&c| c != '\n') {
            match c {
                '\\' => text.extend(self.escaped()),
                _ if c == quote => return Ok(text),
                _ => text.push(c),
            }
        }
        Err("a value has no closing quote".into())
    }

    /// What a backslash and the next characters stand for in Java.
    fn escaped(&mut self) -> Option<char> {
        let first = self.next()?;
        let Some(code) = first.to_digit(8) else {
            let controls = "a\x07b\x08f\x0cn\nr\rt\tv\x0b".as_bytes().chunks(2);
            let control = controls.into_iter().find(|pair| char::from(pair[0]) == first);
            return Some(control.map_or(first, |pair| pair[1].into()));
        };
        let digits = std::iter::from_fn(|| self.chars.next_if(|c| c.is_digit(8))?.to_digit(8));
        char::from_u32(digits.take(if code < 4 { 2 } else { 1 }).fold(code, |n, it| 8 * n + it))
    }

    fn next(&mut self) -> Option<char> {
        self.chars.next().inspect(|&c| self.line += usize::from(c == '\n'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "KafkaServer {\n  a.B required\n  user_ann=\"p;w\"\n  port=1;\n};\n";

    #[test]
    fn a_file_as_people_save_it_reads_as_a_clean_one() {
        let clean = File::read(CLEAN.as_bytes()).unwrap();
        let module = &clean.section("kafkaserver").unwrap()[0];
        assert_eq!(module.get("user_ann").map(Secret::expose), Some("p;w"));
        for variant in [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            CLEAN.replace('\n', " // note\r"),
            CLEAN.replace('\n', "\t \n\n").replace('=', "\u{a0}= "),
            "/* a\n*b */ # c\nKafkaServer{a.B REQUIRED user_ann='p\\73w' port=\"1\"}".into(),
        ] {
            assert_eq!(File::read(variant.as_bytes()).as_ref(), Ok(&clean), "{variant:?}");
        }
    }

    #[test]
    fn values_are_unescaped_as_in_java_and_the_last_counts() {
        let modules = read_line(r#"a.B required x="old" x="\"\\\t\q//é" y='"'"#).unwrap();
        let value = |name| modules[0].get(name).map(Secret::expose);
        assert_eq!((value("x"), value("y")), (Some("\"\\\tq//é"), Some("\"")));
    }

    #[test]
    fn a_mistake_is_named_by_its_line_and_never_quoted() {
        for (old, new, expected) in [
            ("\"p;w\"", "\"hunter2", "line 3: a value has no closing quote"),
            ("\"p;w\"", "hunter2 hunter2", "line 4: expected an option"),
            ("\"p;w\"", "\u{201c}hunter2\u{201d}", "line 3: a quote is curly"),
            ("required", "hunter2", "line 2: expected the word required"),
            ("};", "", "line 6: expected the class"),
            ("};", "}; KafkaServer {};", "line 5: an earlier section"),
            ("};", "}; /* hunter2", "line 6: a comment has no closing"),
        ] {
            let problem = File::read(CLEAN.replace(old, new).as_bytes()).unwrap_err();
            assert!(problem.starts_with(expected) && !problem.contains("hunter2"), "{problem}");
        }
        assert!(File::read(b"K\0a\0").unwrap_err().contains("not UTF-8"));
    }
}
