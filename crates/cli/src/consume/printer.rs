//! Prints records, and knows how far standard output has taken them.

use std::mem;
use std::ops::Range;

use anyhow::Result;
use klamm_client::{Fetched, FetchedRecords, Offsets};
use klamm_wire::{Offset, Timestamp};
use tokio::task::JoinHandle;

use super::Layout;
use crate::output;

/// How much is gathered for one write, which is the size of a pipe's buffer.
const WRITE_BYTES: usize = 64 << 10;

/// Which of a partition's records to print. Those before the window are passed over, and the
/// first one after it ends the partition.
pub(super) struct Window {
    pub(super) offsets: Range<Offset>,
    pub(super) since: Timestamp,
    pub(super) until: Option<Timestamp>,
}

/// Lines, and the positions that printing them reaches.
#[derive(Default)]
struct Page {
    bytes: Vec<u8>,
    records: u64,
    reaches: Offsets,
}

/// What ran out first.
enum Filled {
    Page,
    Fetch,
    /// No more of the partition is wanted.
    Window,
}

pub(super) struct Printer {
    layout: Box<dyn Layout>,
    /// How many more records are wanted.
    pub(super) wanted: u64,
    page: Page,
    /// A write runs on another thread, so that a stalled reader cannot stop heartbeats, and the
    /// next page is laid out meanwhile.
    writing: Option<JoinHandle<Result<Page>>>,
    /// How many records standard output has taken.
    pub(super) count: u64,
    /// The positions that printing has reached and nobody has committed.
    pub(super) printed: Offsets,
}

impl Printer {
    pub(super) fn new(layout: Box<dyn Layout>, wanted: u64) -> Printer {
        let (page, printed) = (Page::default(), Offsets::new());
        Printer { layout, wanted, page, writing: None, count: 0, printed }
    }

    /// Takes the wanted records of `fetched`, and returns whether its partition may have more in
    /// `window`. [`Printer::flush`] follows.
    pub(super) async fn add(&mut self, fetched: &Fetched, window: &Window) -> Result<bool> {
        let mut records = fetched.records();
        loop {
            let mut reaches = None;
            let filled = self.fill_page(fetched, &mut records, window, &mut reaches);
            self.page.reaches.extend(reaches.map(|offset| (fetched.partition.clone(), offset)));
            match filled {
                Ok(Filled::Page) => self.turn_page().await?,
                Ok(Filled::Fetch) => return Ok(fetched.next_offset < window.offsets.end),
                Ok(Filled::Window) => return Ok(false),
                // The records before the one at fault are still due.
                Err(error) => return self.flush().await.and(Err(error)),
            }
        }
    }

    /// Lays out records until something runs out. `reaches` follows those that are dealt with.
    fn fill_page(
        &mut self,
        fetched: &Fetched,
        records: &mut FetchedRecords<'_>,
        window: &Window,
        reaches: &mut Option<Offset>,
    ) -> Result<Filled> {
        while self.wanted > 0 {
            let next = records.next_in_batch()?.filter(|(_, it)| it.offset < window.offsets.end);
            let Some((batch, record)) = next else {
                *reaches = Some(fetched.next_offset.min(window.offsets.end));
                return Ok(Filled::Fetch);
            };
            if window.until.is_some_and(|until| record.timestamp >= until) {
                break;
            }
            let offset = record.offset;
            if offset >= window.offsets.start
                && record.timestamp >= window.since
                && self.layout.write(&mut self.page.bytes, &fetched.partition, batch, record)?
            {
                self.wanted -= 1;
                self.page.records += 1;
            }
            *reaches = Some(offset + 1);
            if self.page.bytes.len() >= WRITE_BYTES {
                return Ok(Filled::Page);
            }
        }
        Ok(Filled::Window)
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
        let Page { mut bytes, records, reaches } = written??;
        self.count += records;
        self.printed.extend(reaches);
        bytes.clear();
        Ok(bytes)
    }

    async fn turn_page(&mut self) -> Result<()> {
        let bytes = self.settle().await?;
        let page = mem::replace(&mut self.page, Page { bytes, ..Page::default() });
        let write = || output::print(&page.bytes).map(|()| page);
        self.writing = Some(tokio::task::spawn_blocking(write));
        Ok(())
    }
}
