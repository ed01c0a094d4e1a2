//! The CSV that `--export` writes and `--from-file` reads: `[GROUP,]TOPIC,PARTITION,OFFSET`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use klamm_client::{Offsets, TopicPartition};
use klamm_wire::Offset;

use super::table::width;
use crate::kafka_tools::exception::Exception;
use crate::kafka_tools::flags::Usage;
use crate::output::{count, note};
use crate::properties::entries;

/// Kafka's tool quotes a longer field without looking at it.
const BARE_WIDTH_MAX: usize = 24;

/// Room for a million partitions.
const FILE_MIB_MAX: u64 = 64;

/// The offsets for each group.
pub(super) type Plans = BTreeMap<String, Offsets>;

pub(super) fn line(group: Option<&str>, partition: &TopicPartition, offset: Offset) -> String {
    let group = group.map(|group| quoted(group) + ",").unwrap_or_default();
    format!("{group}{},{},{offset}\n", quoted(&partition.topic), partition.index)
}

fn quoted(field: &str) -> String {
    match width(field) > BARE_WIDTH_MAX || field.contains(|c| c <= ',' || c == '\\') {
        true => format!("\"{}\"", field.replace('"', "\"\"")),
        false => field.into(),
    }
}

/// Reads a file for `groups`. A line that names no group is for the only one, if there is only one.
pub(super) fn read(path: &str, groups: &[String]) -> Result<Plans> {
    let text = entries::text_up_to(Path::new(path), FILE_MIB_MAX).map_err(|error| {
        let exception =
            Exception::new("java.io.IOException", format!("Unable to read file {path}"));
        exception.rethrown().with_detail(format!("cannot read {path:?}: {error:#}"))
    })?;
    let (plans, unused) = parse(&text, groups)?;
    if let Some(first) = unused.first() {
        let lines = count(unused.len(), "line");
        note!("Skipping {lines} for no group that --group names, the first at line {first}.");
    }
    Ok(plans)
}

/// Also gives the numbers of the lines that are for none of `groups`. If there are no `groups`,
/// any will do.
fn parse(text: &str, groups: &[String]) -> Result<(Plans, Vec<usize>)> {
    let (mut plans, mut unused) = (Plans::new(), Vec::new());
    let lines = text.lines().flat_map(|line| line.split('\r')).zip(1..);
    for (line, number) in lines {
        let malformed = || {
            Exception::plain(format!(
                "line {number} of the file is not [GROUP,]TOPIC,PARTITION,OFFSET, with commas \
                 between them and only digits in the numbers"
            ))
        };
        let mut fields = fields(line).ok_or_else(malformed)?;
        // A spreadsheet saves its empty cells too.
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        let (group, topic, index, offset) = match (&fields[..], groups) {
            ([], _) => continue,
            ([group, topic, index, offset], _) => (Some(group), topic, index, offset),
            ([topic, index, offset], [group]) => (Some(group), topic, index, offset),
            ([topic, index, offset], _) => (None, topic, index, offset),
            _ => return Err(malformed().into()),
        };
        let partition = TopicPartition::new(topic, index.parse().map_err(|_| malformed())?);
        let negative = || Usage(format!("line {number} of the file has a negative offset"));
        let offset = Offset::from_wire(offset.parse().map_err(|_| malformed())?);
        let offset = offset.ok_or_else(negative)?;
        let Some(group) = group.filter(|it| groups.is_empty() || groups.contains(it)) else {
            unused.push(number);
            continue;
        };
        let earlier = plans.entry(group.clone()).or_default().insert(partition, offset);
        if earlier.is_some_and(|earlier| earlier != offset) {
            let problem = format!("line {number} of the file gives its partition a second offset");
            return Err(Exception::plain(problem).into());
        }
    }
    Ok((plans, unused))
}

/// The fields of a line without the spaces around them, unless its quotes do not pair up.
fn fields(mut rest: &str) -> Option<Vec<String>> {
    let mut fields = Vec::new();
    loop {
        rest = rest.trim_start();
        let mut field = String::new();
        // A doubled quote ends one run of text and starts the next.
        let mut runs = 0;
        while let Some(inside) = rest.strip_prefix('"') {
            let (run, after) = inside.split_once('"')?;
            field.extend([if runs == 0 { "" } else { "\"" }, run]);
            (rest, runs) = (after, runs + 1);
        }
        let (bare, next) = rest.split_once(',').map_or((rest, None), |(a, b)| (a, Some(b)));
        if runs > 0 && !bare.trim().is_empty() {
            return None;
        }
        fields.push(field + bare.trim());
        let Some(next) = next else { return Some(fields) };
        rest = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_is_read_back() {
        let partition = TopicPartition::new("a-topic-whose-name-is-quoted", 3);
        for group in ["plain", " a,\"b\" ", "\"", "\\"] {
            let (plans, _) = parse(&line(Some(group), &partition, Offset(7)), &[]).unwrap();
            assert_eq!(plans, [(group.into(), [(partition.clone(), Offset(7))].into())].into());
        }
    }

    #[test]
    fn a_file_as_people_save_it_reads_as_a_clean_one() {
        let groups = ["g".to_owned()];
        let clean = parse("t,0,1\nt,1,2\n", &groups).unwrap();
        assert_eq!(clean.0["g"].len(), 2);
        for text in
            ["\r\n t , 0 , 1 \r\n\r\n\"t\",\"1\",2", "t,0,1\rg,t,1,2\r", "t,0,1,\n,,,\nt,1,2,,"]
        {
            assert_eq!(parse(text, &groups).unwrap(), clean, "{text:?}");
        }
    }

    #[test]
    fn lines_for_other_groups_are_named() {
        let text = "g,t,0,1\nt,1,2,345\nG,t,2,1";
        assert_eq!(parse(text, &["g".into()]).unwrap().1, [2, 3]);
        assert_eq!(parse("g,t,0,1\nt,1,2", &[]).unwrap().1, [2]);
    }

    #[test]
    fn a_bad_line_is_named() {
        for bad in ["t;0;1", "t,0", "t,x,1", "\"t,0,1", "\"t\"u,0,1", "t,0,-1", "t,0,2"] {
            let error = parse(&format!("t,0,1\n\n{bad}"), &["g".into()]).unwrap_err();
            assert!(error.to_string().starts_with("line 3 "), "{bad}: {error}");
        }
    }
}
