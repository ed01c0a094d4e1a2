//! Apache Avro's Java library judges the `klamm-schemas` crate. No broker takes part.

mod random;

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use super::report::{Outcome, Tally};
use super::{Judge, PATIENCE};
use crate::kafka::AVRO;
use crate::node::Broker;
use crate::process::Dialogue;
use crate::toolchain;
use random::Recursion;

type Check = (&'static str, fn(&mut Court) -> Result<()>);

pub(super) struct Avro(Vec<Check>);

impl Avro {
    pub(super) fn new() -> Self {
        Self(vec![
            ("verdicts on the cases in Avro's package", packaged_cases),
            ("verdicts and stored forms of random pairs", random_pairs),
            ("payloads of random values", random_values),
            ("payloads of decimals", decimals),
        ])
    }
}

impl Judge for Avro {
    fn name(&self) -> &str {
        "avro"
    }

    fn select(&mut self, filter: &str) -> Result<bool> {
        self.0.retain(|(check, _)| format!("avro: {check}").contains(filter));
        Ok(!self.0.is_empty())
    }

    fn run(&self, _: &Broker) -> Result<Tally> {
        let classes = toolchain::scratch_directory()?;
        AVRO.compile("suites/avro", classes.path())?;
        let mut court = Court {
            avro: Dialogue::spawn(AVRO.client(Some(classes.path()))?.arg("Judge"))?,
            klamm: Dialogue::spawn(&mut Command::new(toolchain::example("answer")?))?,
        };
        let mut tally = Tally::default();
        for (name, check) in &self.0 {
            let began = Instant::now();
            let failure = check(&mut court).err().map(|it| Outcome::Failed(format!("{it:#}")));
            tally.record(self.name(), name, began.elapsed(), &failure.unwrap_or(Outcome::Passed));
        }
        Ok(tally)
    }
}

struct Court {
    avro: Dialogue,
    klamm: Dialogue,
}

impl Court {
    fn ask_avro(&mut self, question: Value) -> Result<Value> {
        self.avro.send(&question)?;
        self.avro.receive(PATIENCE).with_context(|| format!("asking {question}"))
    }

    fn ask_klamm(&mut self, mut question: Value) -> Result<Value> {
        question["format"] = "AVRO".into();
        self.klamm.send(&question)?;
        let answer: Value = self.klamm.receive(PATIENCE)?;
        ensure!(answer["error"].is_null(), "{}, when asked {question}", answer["error"]);
        Ok(answer)
    }

    /// Requires one verdict and one stored form of both, and says whether the reader can read.
    fn agree(&mut self, reader: &str, writer: &str) -> Result<bool> {
        let question = json!({"ask": "verdict", "schema": reader, "writer": writer});
        let (theirs, ours) = (self.ask_avro(question.clone())?, self.ask_klamm(question)?);
        let can_read = |answer: &Value| answer["refusals"] == json!([]);
        ensure!(
            can_read(&theirs) == can_read(&ours) && theirs["canonical"] == ours["canonical"],
            "reader: {reader}\nwriter: {writer}\nAvro: {theirs}\nKlamm: {ours}"
        );
        Ok(can_read(&ours))
    }
}

/// Every schema of those cases meets every other, which includes the cases themselves.
fn packaged_cases(court: &mut Court) -> Result<()> {
    let cases: Vec<[String; 2]> = serde_json::from_value(court.ask_avro(json!({"ask": "cases"}))?)?;
    ensure!(cases.len() > 100, "the package gave only {} cases", cases.len());
    let schemas = BTreeSet::from_iter(cases.iter().flatten());
    println!("      {} cases, {} schemas", cases.len(), schemas.len());
    for reader in &schemas {
        schemas.iter().try_for_each(|writer| court.agree(reader, writer).map(drop))?;
    }
    Ok(())
}

fn random_pairs(court: &mut Court) -> Result<()> {
    let (mut readable, mut unreadable) = (0, 0);
    for family in 0..1500 {
        let [a, b] = [0, 1].map(|it| random::schema(family, it, Recursion::Any).to_string());
        for (reader, writer) in [(&a, &b), (&b, &a)].into_iter().filter(|_| a != b) {
            *if court.agree(reader, writer)? { &mut readable } else { &mut unreadable } += 1;
        }
    }
    println!("      {readable} compatible, {unreadable} not");
    ensure!(readable.min(unreadable) > 300, "the pairs hardly try one of the verdicts");
    Ok(())
}

/// Klamm makes the very bytes that Avro does of Avro's JSON, and reads in them what Avro wrote.
fn random_values(court: &mut Court) -> Result<()> {
    for seed in 0..300 {
        let schema = random::schema(seed, 0, Recursion::Finite).to_string();
        let theirs = court.ask_avro(json!({"ask": "samples", "schema": schema, "seed": seed}))?;
        let (payloads, values) = (&theirs["payloads"], &theirs["wrapped"]);
        let ours =
            court.ask_klamm(json!({"schema": schema, "payloads": payloads, "values": values}))?;
        ensure!(
            ours["payloads"] == *payloads && alike(&ours["values"], &theirs["plain"]),
            "schema: {schema}\nAvro: {theirs}\nKlamm: {ours}"
        );
    }
    Ok(())
}

/// Equal, but that Java 17 does not always print a float in its fewest digits.
fn alike(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| alike(a, b))
        }
        _ if a.is_f64() => a.as_f64().map(|it| it as f32) == b.as_f64().map(|it| it as f32),
        _ => a == b,
    }
}

fn decimals(court: &mut Court) -> Result<()> {
    let mut random = Rng::with_seed(0);
    for _ in 0..300 {
        let (whole, scale) = (random.usize(..30), random.usize(1..30));
        let mut digits = |count| String::from_iter((0..count).map(|_| random.digit(10)));
        let magnitude = format!("1{}.{}", digits(whole), digits(scale));
        let number = if random.bool() { format!("-{magnitude}") } else { magnitude };
        let kind = if random.bool() { "bytes" } else { "fixed" };
        let schema = json!({
            "type": kind, "name": "D", "size": 26,
            "logicalType": "decimal", "precision": 60, "scale": scale,
        });
        let schema = schema.to_string();
        let payload =
            court.ask_avro(json!({"ask": "decimal", "schema": schema, "number": number}))?;
        let ours = court
            .ask_klamm(json!({"schema": schema, "payloads": [payload], "values": [number]}))?;
        ensure!(
            ours["payloads"][0] == payload && ours["values"][0] == number,
            "{number} is {payload} to Avro, and Klamm says {ours}"
        );
    }
    Ok(())
}
