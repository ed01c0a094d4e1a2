//! Prints records, and knows how far standard output has taken them.

use std::mem;

use anyhow::Result;
use klamm_client::{Fetched, Offsets};
use klamm_wire::Offset;
use tokio::task::JoinHandle;

use super::layout::Layout;
use crate::output;

/// How much is gathered for one write, which is the size of a pipe's buffer.
const WRITE_BYTES: usize = 64 << 10;

/// Lines, and the positions that printing them reaches.
#[derive(Default)]
struct Page {
    bytes: Vec<u8>,
    reaches: Offsets,
}

pub(super) struct Printer {
    layout: Layout,
    /// How many more records are wanted.
    pub(super) wanted: u64,
    page: Page,
    /// A write runs on another thread, so that a stalled reader cannot stop heartbeats.
    writing: Option<JoinHandle<Result<Page>>>,
    /// The positions that printing has reached and nobody has committed.
    pub(super) printed: Offsets,
}

impl Printer {
    pub(super) fn new(layout: Layout, wanted: u64) -> Printer {
        Printer { layout, wanted, page: Page::default(), writing: None, printed: Offsets::new() }
    }

    /// Takes the wanted records of `fetched` that are before `end`. [`Printer::flush`] follows.
    pub(super) async fn add(&mut self, fetched: &Fetched, end: Offset) -> Result<()> {
        let partition = &fetched.partition;
        let mut records = fetched.records();
        let mut reaches = None;
        while self.wanted > 0 {
            let Some(record) = records.next_record()?.filter(|record| record.offset < end) else {
                reaches = Some(fetched.next_offset.min(end));
                break;
            };
            let next = record.offset + 1;
            self.layout.write(&mut self.page.bytes, partition, record);
            self.wanted -= 1;
            reaches = Some(next);
            if self.page.bytes.len() >= WRITE_BYTES {
                self.page.reaches.insert(partition.clone(), next);
                self.turn_page().await?;
            }
        }
        self.page.reaches.extend(reaches.map(|offset| (partition.clone(), offset)));
        Ok(())
    }

    /// Waits until standard output has everything.
    pub(super) async fn flush(&mut self) -> Result<()> {
        self.turn_page().await?;
        self.settle().await.map(drop)
    }

    /// Waits for the write under way, if any, and returns its emptied page. It is safe to cancel.
    pub(super) async fn settle(&mut self) -> Result<Vec<u8>> {
        let Some(writing) = &mut self.writing else { return Ok(Vec::new()) };
        let written = writing.await;
        self.writing = None;
        let Page { mut bytes, reaches } = written??;
        self.printed.extend(reaches);
        bytes.clear();
        Ok(bytes)
    }

    async fn turn_page(&mut self) -> Result<()> {
        let bytes = self.settle().await?;
        let page = mem::replace(&mut self.page, Page { bytes, reaches: Offsets::new() });
        let write = || output::print(&page.bytes).map(|()| page);
        self.writing = Some(tokio::task::spawn_blocking(write));
        Ok(())
    }
}
