//! The tables of `docs/applications.md`, which are the only source of the clients' settings.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::project_root;

/// A table's column: what a setting is given to.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Producer,
    Consumer,
    Topic,
}

impl Role {
    const NAMES: [&str; 3] = ["Producer", "Consumer", "Topic"];
}

struct Setting {
    section: String,
    client: String,
    role: String,
    /// `name=value`, or an expression in Go.
    text: String,
}

pub(super) struct Page(Vec<Setting>);

impl Page {
    pub(super) fn read() -> Result<Self> {
        let text = fs::read_to_string(project_root().join("docs/applications.md"))?;
        Self::parse(&text).context("in docs/applications.md")
    }

    /// Each span of code in a table is a setting.
    fn parse(text: &str) -> Result<Self> {
        let (mut section, mut roles, mut settings) = ("", Vec::new(), Vec::new());
        for line in text.lines() {
            section = line.strip_prefix("## ").unwrap_or(section);
            let Some(row) = line.strip_prefix("| ").and_then(|it| it.strip_suffix(" |")) else {
                continue;
            };
            let mut cells = row.split(" | ");
            let client = cells.next().expect("a split has a first part");
            if client == "Client" {
                roles = cells.collect();
                ensure!(roles.iter().all(|it| Role::NAMES.contains(it)), "the heading {line:?}");
                continue;
            }
            ensure!(cells.clone().count() == roles.len(), "{line:?} does not fit its table");
            for (cell, role) in cells.zip(&roles) {
                settings.extend(cell.split('`').skip(1).step_by(2).map(|text| Setting {
                    section: section.into(),
                    client: client.into(),
                    role: (*role).into(),
                    text: text.into(),
                }));
            }
        }
        Ok(Self(settings))
    }

    /// What these sections give to a client in a role.
    pub(super) fn settings(&self, sections: &[&str], client: &str, role: Role) -> Vec<&str> {
        let is_wanted = |it: &&Setting| {
            sections.contains(&&*it.section)
                && it.client == client
                && it.role == Role::NAMES[role as usize]
        };
        self.0.iter().filter(is_wanted).map(|it| &*it.text).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::{Client, SECTIONS};
    use super::{Page, Role};

    #[test]
    fn settings_are_found_by_section_row_and_column() {
        let text = "## A\n`x=0`\n| Client | Topic | Producer |\n|---|---|---|\n\
            | Java | `a=1` | `b=2` and `c=3` |\n| Go | `d=4` | `e(5)` |\n\
            ## B\n| Client | Producer |\n| Java | `f=6` |";
        let page = Page::parse(text).unwrap();
        assert_eq!(page.settings(&["A"], "Java", Role::Producer), ["b=2", "c=3"]);
        assert_eq!(page.settings(&["A", "B"], "Java", Role::Producer), ["b=2", "c=3", "f=6"]);
        assert_eq!(page.settings(&["A", "B"], "Go", Role::Topic), ["d=4"]);
        assert!(Page::parse("| Client | Broker |").is_err());
        assert!(Page::parse("| Client | Topic |\n| Java | `a=1` | `b=2` |").is_err());
    }

    #[test]
    fn the_page_has_a_row_for_each_client_in_each_section_that_is_checked_and_no_other() {
        let page = Page::read().unwrap();
        let rows = BTreeSet::from_iter(page.0.iter().map(|it| (&*it.section, &*it.client)));
        let checked =
            SECTIONS.iter().flat_map(|&section| Client::ALL.map(|it| (section, it.name())));
        assert_eq!(rows, checked.collect());
    }
}
