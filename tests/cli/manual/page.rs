//! Finds the examples in Markdown, and compares their output.

pub(super) enum Step {
    File {
        name: String,
        text: String,
    },
    /// A command that the reader does not see, which must succeed.
    Run(String),
    /// The same, repeated until it does.
    Until(String),
    Example(Example),
}

pub(super) struct Example {
    pub(super) line: usize,
    pub(super) command: String,
    pub(super) shown: Vec<String>,
    /// Words that stand for any word.
    varies: Vec<String>,
}

/// What comments have said about the next block.
#[derive(Default)]
struct Remarks<'a> {
    skip: bool,
    file: Option<&'a str>,
    varies: Vec<String>,
}

pub(super) fn steps(text: &str, is_kafka: bool) -> Vec<Step> {
    let (mut steps, mut next) = (Vec::new(), Remarks::default());
    let mut lines = (1..).zip(text.lines());
    while let Some((number, line)) = lines.next() {
        if let Some(comment) = line.strip_prefix("<!-- ").and_then(|it| it.strip_suffix(" -->")) {
            match comment.split_once(": ").unwrap_or((comment, "")) {
                ("run" | "until", _) if next.skip => {}
                ("run", command) => steps.push(Step::Run(command.into())),
                ("until", command) => steps.push(Step::Until(command.into())),
                ("file", name) => next.file = Some(name),
                ("varies", words) => next.varies.extend(words.split(' ').map(String::from)),
                ("klamm only", _) => next.skip |= is_kafka,
                ("not run", reason) if !reason.is_empty() => next.skip = true,
                _ => panic!("line {number}: the comment means nothing to the tests"),
            }
        } else if let Some(language) = line.strip_prefix("```") {
            let block = Vec::from_iter(lines.by_ref().take_while(|(_, line)| *line != "```"));
            match std::mem::take(&mut next) {
                Remarks { skip: true, .. } => {}
                Remarks { file: Some(name), .. } => {
                    let text = block.iter().map(|(_, line)| format!("{line}\n")).collect();
                    steps.push(Step::File { name: name.into(), text });
                }
                Remarks { varies, .. } if language == "console" => {
                    steps.extend(examples(&block, &varies).into_iter().map(Step::Example));
                }
                _ => {}
            }
        }
    }
    steps
}

fn examples(block: &[(usize, &str)], varies: &[String]) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    for &(line, text) in block {
        match (text.strip_prefix("$ "), examples.last_mut()) {
            (Some(command), _) => examples.push(Example {
                line,
                command: command.into(),
                shown: Vec::new(),
                varies: varies.into(),
            }),
            (None, Some(last)) if last.command.ends_with('\\') => {
                last.command += &format!("\n{text}");
            }
            (None, Some(last)) => last.shown.push(text.into()),
            (None, None) => panic!("line {line}: output comes before any command"),
        }
    }
    examples
}

impl Example {
    /// Columns may be of any width, and blank lines do not count.
    pub(super) fn matches(&self, output: &str) -> bool {
        let is_filled = |line: &&str| !line.trim().is_empty();
        let shown = Vec::from_iter(self.shown.iter().map(String::as_str).filter(is_filled));
        self.lines_match(&shown, &Vec::from_iter(output.lines().filter(is_filled)))
    }

    fn lines_match(&self, shown: &[&str], printed: &[&str]) -> bool {
        match (shown, printed) {
            (["...", shown @ ..], _) => {
                (0..=printed.len()).any(|skipped| self.lines_match(shown, &printed[skipped..]))
            }
            ([line, shown @ ..], [other, printed @ ..]) => {
                let (words, others) = (line.split_whitespace(), other.split_whitespace());
                let fits = |(word, other)| word == other || self.varies.iter().any(|it| it == word);
                words.clone().count() == others.clone().count()
                    && words.zip(others).all(fits)
                    && self.lines_match(shown, printed)
            }
            _ => shown.is_empty() && printed.is_empty(),
        }
    }
}

#[test]
fn output_may_differ_only_where_the_page_says_that_it_varies() {
    let page = "<!-- varies: 7 -->\n```console\n$ x\nID  7\n...\nend 1\n```";
    let [Step::Example(example)] = &steps(page, false)[..] else { panic!() };
    for output in ["ID 7\nend 1", "ID   123\n\nmore\nlines\nend 1\n"] {
        assert!(example.matches(output), "{output}");
    }
    for output in ["", "ID\nend 1", "ID 7 8\nend 1", "Id 7\nend 1", "ID 7\nend 2", "ID 7\nend 1\nx"]
    {
        assert!(!example.matches(output), "{output}");
    }
}
