//! The promises about writing.

use std::fs;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::application::{Verdict, Writer};
use super::{ASSIGNORS, LARGE, MIB, TRANSACTIONS, each_client, noise};
use crate::cluster::index;
use crate::suites::driver::{Driver, Record};
use crate::suites::ecosystem::observer::{Isolation, values};
use crate::suites::ecosystem::{Deployment, until};
use crate::suites::group::expect_records;
use crate::suites::same;

/// A writer for each client, with a topic of its own on `replicas` that it has written to once.
fn warm_writers(
    deployment: &Deployment,
    driver: &Driver,
    name: &str,
    replicas: &[i32],
) -> Result<Vec<(String, Writer)>> {
    each_client(deployment, &[], |application| {
        let topic = driver.place(&application.own(name), replicas)?.name;
        let mut writer = application.writer(&topic)?;
        writer.send(&"warm ".repeat(100), 1)?;
        writer.settle().map(|()| (topic, writer))
    })
}

/// Requires that every record is acknowledged, and stored once and in order.
fn expect_stored(deployment: &Deployment, topic: &str, writer: Writer) -> Result<()> {
    let keys = Vec::from_iter((0..writer.ordered).map(|number| Some(number.to_string())));
    writer.close().context(topic.to_owned())?;
    let records = deployment.observer()?.scan(topic, Isolation::ReadCommitted)?;
    same(&format!("keys in {topic}"), &Vec::from_iter(records.into_iter().map(|it| it.key)), &keys)
}

#[derive(Debug)]
struct Batch {
    codec: u8,
    records: usize,
}

/// The whole batches in a node's first segment of a topic. Until it stops, small ones may be missing.
fn batches(deployment: &Deployment, node: i32, topic: &str) -> Result<Vec<Batch>> {
    let directory = deployment.cluster.nodes()[index(node)].data_directory();
    let segment = fs::read(directory.join(format!("{topic}-0/{:020}.log", 0)))?;
    let (mut rest, mut batches) = (&segment[..], Vec::new());
    let number = |bytes: &[u8], at: usize| {
        Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    };
    let (length_at, attributes_end, count_at) = (8, 22, 57);
    while let Some((batch, next)) =
        number(rest, length_at).and_then(|it| rest.split_at_checked(12 + it))
        && let Some(records) = number(batch, count_at)
    {
        batches.push(Batch { codec: batch[attributes_end] & 7, records });
        rest = next;
    }
    Ok(batches)
}

/// The leader dies when the next one has records that are not acknowledged, so the retry is a copy.
pub(super) fn acks_and_retries(deployment: &mut Deployment, driver: &Driver) -> Result<()> {
    let mut writers = warm_writers(deployment, driver, "failover", &[1, 2, 3])?;
    deployment.restore()?;
    deployment.cluster.node(3).freeze()?;
    for (_, writer) in &mut writers {
        // Too large to wait in Klamm's journal.
        writer.send(&noise(100_000), 20)?;
    }
    for (topic, _) in &writers {
        let has_some = || Ok(batches(deployment, 2, topic).is_ok_and(|it| it.len() > 1));
        until("node 2 to copy some", has_some)?;
    }
    deployment.cluster.node(1).kill()?;
    for (topic, writer) in &mut writers {
        writer.listen(Duration::ZERO)?;
        ensure!(writer.acknowledged == 1, "{topic} acknowledged records that a replica lacked");
        writer.send("while there is no leader", 100)?;
    }
    deployment.cluster.node(3).thaw()?;
    for (topic, writer) in &mut writers {
        writer.settle().context(topic.clone())?;
    }
    deployment.restore()?;
    writers.into_iter().try_for_each(|(topic, writer)| expect_stored(deployment, &topic, writer))
}

pub(super) fn batching(deployment: &mut Deployment, driver: &Driver) -> Result<()> {
    const LINGER: Duration = Duration::from_millis(20);
    const LONE: usize = 20;
    const LZ4: u8 = 3;
    let mut writers = warm_writers(deployment, driver, "batched", &[1])?;
    let tick = "tick ".repeat(100);
    let began = Instant::now();
    for _ in 0..500 {
        writers.iter_mut().try_for_each(|(_, writer)| writer.send(&tick, 1))?;
        thread::sleep(Duration::from_millis(1));
    }
    writers.iter_mut().try_for_each(|(_, writer)| writer.settle())?;
    let most = 3 + LONE + (1.5 * began.elapsed().div_duration_f64(LINGER)) as usize;
    // A busy machine batches by itself, but only a client's linger holds back every lone record.
    for (topic, writer) in &mut writers {
        for _ in 0..LONE {
            let sent = Instant::now();
            writer.send(&tick, 1).and_then(|()| writer.settle())?;
            ensure!(sent.elapsed() > LINGER * 9 / 10, "a record of {topic} waited for no other");
        }
    }
    deployment.cluster.node(1).stop()?;
    for (topic, writer) in writers {
        let batches = batches(deployment, 1, &topic)?;
        same("records", &[batches.iter().map(|it| it.records).sum::<usize>()], &[writer.ordered])?;
        ensure!(batches.len() <= most, "{topic} has {} batches, not {most}", batches.len());
        ensure!(batches.iter().all(|it| it.codec == LZ4), "{topic} has {batches:?}");
        writer.close()?;
    }
    deployment.restore()
}

pub(super) fn back_pressure(deployment: &mut Deployment, driver: &Driver) -> Result<()> {
    const BUFFER: usize = 16 * MIB;
    let value = noise(100_000);
    let mut writers = warm_writers(deployment, driver, "pressed", &[3])?;
    deployment.cluster.node(3).freeze()?;
    for (_, writer) in &mut writers {
        writer.send(&value, BUFFER * 3 / 2 / value.len())?;
    }
    for (topic, writer) in &mut writers {
        let held =
            |writer: &Writer| writer.accepted.saturating_sub(writer.acknowledged) * value.len();
        until("the buffer to fill", || {
            writer.listen(Duration::from_millis(300)).map(|()| held(writer) > BUFFER / 2)
        })?;
        ensure!(held(writer) <= BUFFER, "the producer of {topic} holds {} bytes", held(writer));
    }
    deployment.cluster.node(3).thaw()?;
    for (topic, writer) in writers {
        expect_stored(deployment, &topic, writer)?;
    }
    deployment.restore()
}

pub(super) fn large_messages(deployment: &mut Deployment, _: &Driver) -> Result<()> {
    let too_large = noise(9 * MIB);
    let large = &too_large[..8 * MIB - 100_000];
    let expect_refusal = |writer: &mut Writer, value: &str| {
        writer.send(value, 1)?;
        let failures = writer.results()?;
        let says_so =
            |reason: &str| reason.to_lowercase().replace(['_', ' '], "").contains("toolarge");
        ensure!(matches!(&failures[..], [it] if says_so(it)), "it failed with {failures:?}");
        writer.send("small", 1)?;
        writer.settle()
    };
    each_client(deployment, &[ASSIGNORS, LARGE], |application| {
        let (roomy, plain) = (application.own("roomy"), application.own("plain"));
        let mut observer = deployment.observer()?;
        observer.create_with(&roomy, 1, &application.topic_settings())?;
        observer.create(&plain, 1)?;
        let mut writer = application.writer(&roomy)?;
        writer.send(large, 1)?;
        writer.settle()?;
        expect_refusal(&mut writer, &too_large).context("over the producer's limit")?;
        writer.close()?;
        let mut writer = application.writer(&plain)?;
        expect_refusal(&mut writer, &large[..2 * MIB]).context("over the topic's limit")?;
        writer.close()?;

        same("records", &values(&observer.scan(&plain, Isolation::ReadCommitted)?), &["small"])?;
        let stored = observer.scan(&roomy, Isolation::ReadCommitted)?;
        same("records", &values(&stored), &[large, "small"])?;
        let mut member = application.member(&roomy)?;
        expect_records(&mut [&mut member], stored)?;
        member.close()
    })
    .map(drop)
}

pub(super) fn transactions(deployment: &mut Deployment, _: &Driver) -> Result<()> {
    // The clients have the same transactional id, and would fence each other.
    let turn = Mutex::new(());
    each_client(deployment, &[ASSIGNORS, TRANSACTIONS], |application| {
        let mut observer = deployment.observer()?;
        let topic = observer.create(&application.own("atomic"), 2)?.name;
        let mut member = application.member(&topic)?;
        {
            let _turn = turn.lock().expect("nothing panics while it is held");
            let mut writer = application.writer(&topic)?;
            writer.transact("kept", 10, Verdict::Commit)?;
            writer.transact("aborted", 10, Verdict::Abort)?;
            writer.transact("kept", 10, Verdict::Commit)?;
            writer.close()?;
        }
        let mut records: Vec<Record> = observer.scan(&topic, Isolation::ReadUncommitted)?;
        same("records in the log", &[records.len()], &[30])?;
        records.retain(|record| record.value.as_deref() == Some("kept"));
        expect_records(&mut [&mut member], records)?;
        member.close()
    })
    .map(drop)
}
