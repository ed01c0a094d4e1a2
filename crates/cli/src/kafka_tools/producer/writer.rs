//! The producer behind the tool, which as in Java is not needed until there is a record.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use klamm_client::{
    Client, Error, NewRecord, OnRefusal, ProduceError, Producer, ProducerConfig, Topic,
};
use tokio::time::timeout;

use crate::kafka_tools::cluster::Cluster;
use crate::output::{count, note};

/// Marks the failure to write some records, as against one of the input or the command line.
#[derive(Debug, thiserror::Error)]
#[error("not every line was written")]
pub(super) struct Undelivered;

pub(super) struct Destination {
    pub(super) cluster: Cluster,
    pub(super) topic: String,
    pub(super) config: ProducerConfig,
}

impl Destination {
    async fn reach(self) -> Result<Producer> {
        let patience = self.cluster.check()?;
        let session = self.cluster.connect().await?.context("the cluster cannot be reached")?;
        let topic = await_topic(&session.client, &self.topic, patience).await?;
        let (stated, config) = (&session.properties, self.config);
        let config = ProducerConfig {
            compression: stated.compression.unwrap_or(config.compression),
            delivery_timeout: stated.delivery_timeout.unwrap_or(config.delivery_timeout),
            ..config
        };
        Ok(Producer::start(&session.client, &topic, &config).await?)
    }
}

/// A topic that the broker does not create may yet be created by someone else.
async fn await_topic(client: &Client, name: &str, patience: Duration) -> Result<Topic, Error> {
    let found = timeout(patience, async {
        loop {
            match client.topic_or_create(name).await {
                Err(error @ Error::NoSuchTopic(_)) => note!("Still trying: {error}"),
                outcome => return outcome,
            }
        }
    });
    match found.await {
        Ok(outcome) => outcome,
        Err(_) => client.topic(name).await,
    }
}

pub(super) struct Writer {
    destination: Option<Destination>,
    producer: Option<Producer>,
    waits_for_each: bool,
    refused: u64,
}

impl Writer {
    pub(super) fn new(destination: Destination) -> Writer {
        let waits_for_each = destination.config.on_refusal == OnRefusal::Stop;
        Writer { destination: Some(destination), producer: None, waits_for_each, refused: 0 }
    }

    /// After a failure, nothing more may be sent.
    pub(super) async fn send(&mut self, record: &NewRecord<'_>) -> Result<()> {
        if let Some(destination) = self.destination.take() {
            self.producer = Some(destination.reach().await.context(Undelivered)?);
        }
        let producer = self.producer.as_mut().expect("it was reached, or that was the end");
        producer.send(record).await.map_err(stopped)?;
        if self.waits_for_each {
            producer.flush().await.map_err(stopped)?;
        }
        Ok(())
    }

    /// Names the lines that brokers have refused since the last call.
    pub(super) fn report_refusals(&mut self) {
        for refused in self.producer.iter_mut().flat_map(|producer| producer.take_refused()) {
            note!("error: line {} was refused: {}", refused.tag, refused.cause);
            self.refused += 1;
        }
    }

    /// Waits until each record so far is acknowledged or refused.
    pub(super) async fn settle(&mut self) -> Result<()> {
        let Some(producer) = &mut self.producer else { return Ok(()) };
        let flushed = producer.flush().await;
        self.report_refusals();
        flushed.map_err(stopped)
    }

    /// The same, but fails if any was ever refused.
    pub(super) async fn flush(&mut self) -> Result<()> {
        self.settle().await?;
        match self.refused {
            0 => Ok(()),
            refused => Err(anyhow!("{} refused", count(refused, "record")).context(Undelivered)),
        }
    }
}

fn stopped(ProduceError { tag, cause }: ProduceError) -> anyhow::Error {
    anyhow::Error::new(cause).context(format!("stopped at line {tag}")).context(Undelivered)
}
