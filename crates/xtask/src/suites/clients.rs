//! What every client library must be able to do.

use anyhow::{Context, Result, ensure};

use super::driver::{Acks, Driver, Library, Subscription, Topic};
use super::group::{Member, await_shares, expect_records, resume};
use super::{Check, same, segments};
use crate::node::Node;

const CODECS: [&str; 4] = ["gzip", "snappy", "lz4", "zstd"];

pub(super) fn checks(library: Library) -> Vec<Check> {
    let mut checks: Vec<Check> = vec![
        ("keys, headers and nulls, at every acks", every_acks),
        ("each codec, by the producer and by the topic", every_codec),
        ("seek by time", seek_by_time),
        ("resume after SIGKILL and after SIGTERM", restart_and_resume),
        ("eager rebalance", |_, driver| rebalance(driver, "eager", false)),
        ("cooperative rebalance", |_, driver| rebalance(driver, "cooperative", true)),
        ("static members", static_members),
    ];
    // sarama subscribes only by name.
    if library != Library::Sarama {
        checks.push(("pattern subscription", pattern_subscription));
    }
    checks
}

fn every_acks(_: &mut Node, driver: &Driver) -> Result<()> {
    let mut topic = driver.create("acks", 3, &[])?;
    let mut member = Member::join(driver, Subscription::to("acks"))?;
    // acks=0 comes last, when the topic is known to take writes: it would not hear of a refusal.
    for (acks, name) in [(Acks::ALL, "all"), (Acks::LEADER, "1"), (Acks::NONE, "0")] {
        let mut records = topic.records(60);
        records[30].value = Some("large ".repeat(100_000));
        let _producer = driver.produce(&records, acks, "none").context(name)?;
        expect_records(&mut [&mut member], records).with_context(|| format!("acks={name}"))?;
    }
    member.close()
}

/// The node reads the library's compression, and the library reads the node's.
fn every_codec(node: &mut Node, driver: &Driver) -> Result<()> {
    let mut stored = Vec::new();
    for codec in CODECS {
        for (by, ours, theirs) in [("producer", codec, "producer"), ("topic", "none", codec)] {
            let name = format!("{codec}-by-{by}");
            let records = driver.create(&name, 1, &[("compression.type", theirs)])?.records(100);
            driver.produce(&records, Acks::ALL, ours).context(name.clone())?;
            resume(driver, &name, records).context(name.clone())?;
            stored.push((name, codec));
        }
    }
    // A library that quietly fell back to no compression would have passed so far.
    node.stop()?;
    segments::expect_codecs(node, &stored)?;
    node.start()
}

fn seek_by_time(_: &mut Node, driver: &Driver) -> Result<()> {
    let mut topic = driver.create("seek", 1, &[])?;
    let mut records = driver.append(&mut topic, 20)?;
    let compressed = topic.records(80);
    driver.produce(&compressed, Acks::ALL, "gzip")?;
    records.extend(compressed);
    for (case, timestamp, expected) in [
        ("before the first record", records[0].timestamp - 1000, records.first()),
        ("at a record", records[13].timestamp, records.get(13)),
        ("between compressed records", records[56].timestamp + 1, records.get(57)),
        ("after the last record", records[99].timestamp + 1, None),
    ] {
        same(case, &[driver.seek(&topic, timestamp)?.as_ref()], &[expected])?;
    }
    Ok(())
}

fn restart_and_resume(node: &mut Node, driver: &Driver) -> Result<()> {
    let mut topic = driver.create("restart", 3, &[])?;
    resume(driver, "restart", driver.append(&mut topic, 30)?)?;
    for (signal, end) in [("SIGKILL", Node::kill as fn(&mut Node) -> _), ("SIGTERM", Node::stop)] {
        let mut unread = driver.append(&mut topic, 30)?;
        end(node)?;
        node.start()?;
        unread.extend(driver.append(&mut topic, 30)?);
        resume(driver, "restart", unread).with_context(|| format!("after {signal}"))?;
    }
    Ok(())
}

/// Waits for the group to settle, and has it read a few new records from every partition.
fn share(driver: &Driver, topic: &mut Topic, members: &mut [&mut Member]) -> Result<()> {
    await_shares(members, topic.partitions)?;
    expect_records(members, driver.append(topic, 3 * topic.partitions)?)
}

/// A second member comes and goes, and each owner carries on where the last one stopped.
fn rebalance(driver: &Driver, name: &str, cooperative: bool) -> Result<()> {
    let topic = &mut driver.create(name, 4, &[])?;
    let subscription = Subscription { cooperative, ..Subscription::to(name) };
    let mut first = Member::join(driver, subscription)?;
    share(driver, topic, &mut [&mut first]).context("one member")?;
    let all = first.owned.clone();
    first.revoked.clear();

    let mut second = Member::join(driver, subscription)?;
    share(driver, topic, &mut [&mut first, &mut second]).context("two members")?;
    let expected = if cooperative { &second.owned } else { &all };
    same("partitions given up", &[&first.revoked], &[expected])?;

    second.close()?;
    share(driver, topic, &mut [&mut first]).context("after one left")?;
    first.close()
}

/// A member that restarts gets its partitions back, and the other is never disturbed.
fn static_members(_: &mut Node, driver: &Driver) -> Result<()> {
    let topic = &mut driver.create("static", 4, &[])?;
    let join = |instance| {
        Member::join(
            driver,
            Subscription { instance: Some(instance), ..Subscription::to("static") },
        )
    };
    let mut steady = join("steady")?;
    share(driver, topic, &mut [&mut steady])?;
    let mut restless = join("restless")?;
    share(driver, topic, &mut [&mut steady, &mut restless])?;
    steady.revoked.clear();

    restless.close()?;
    let meanwhile = driver.append(topic, 12)?;
    let mut restless = join("restless")?;
    expect_records(&mut [&mut steady, &mut restless], meanwhile).context("after the restart")?;
    share(driver, topic, &mut [&mut steady, &mut restless])?;
    ensure!(steady.revoked.is_empty(), "the restart caused a rebalance");
    restless.close().and(steady.close())
}

fn pattern_subscription(_: &mut Node, driver: &Driver) -> Result<()> {
    driver.append(&mut driver.create("unmatched", 1, &[])?, 5)?;
    let early = driver.append(&mut driver.create("matched-early", 1, &[])?, 5)?;
    let subscription = Subscription {
        group: "pattern",
        topic: "^matched-.*",
        pattern: true,
        ..Default::default()
    };
    let mut member = Member::join(driver, subscription)?;
    expect_records(&mut [&mut member], early)?;

    let late = driver.append(&mut driver.create("matched-late", 2, &[])?, 6)?;
    expect_records(&mut [&mut member], late).context("from a topic made after it joined")?;
    await_shares(&mut [&mut member], 3)?;
    member.close()
}
