//! A round's second pass, which copies what stays into new segments and joins small ones.

use super::output::Output;
use super::round::{Interrupted, Round, Source};
use super::sieve::{Fate, Sieve};
use crate::disk::Window;
use crate::error::{Fault, StorageError};
use crate::segment::Scanner;

impl Round<'_> {
    /// A segment that there is no room to rewrite fails the round, but only after the later ones
    /// have had their turn, since they may make that room.
    pub(super) fn rewrite(
        &mut self,
        mut sources: &[Source],
        sieve: &mut Sieve,
    ) -> Result<(), Interrupted> {
        let mut shortage = Ok(());
        while !sources.is_empty() {
            let mut taken = 0;
            let outcome = self.rewrite_group(sources, &mut taken, sieve);
            let tidied = self.remove_output();
            match outcome.and(tidied) {
                Err(Interrupted::Failed(fault)) if is_shortage(&fault) => {
                    sieve.note_skipped();
                    shortage = Err(fault.into());
                }
                other => other?,
            }
            sources = &sources[taken..];
        }
        shortage
    }

    /// Makes one segment of as many of the first `sources` as fit, and counts them in `taken`.
    fn rewrite_group(
        &mut self,
        sources: &[Source],
        taken: &mut usize,
        sieve: &mut Sieve,
    ) -> Result<(), Interrupted> {
        let mut output = Output::new(sources[0]);
        for source in sources {
            let is_spent = sieve.enter(source);
            if *taken > 0 && !self.can_join(&output, source, is_spent) {
                break;
            }
            *taken += 1;
            if is_spent && source.size > 0 || *taken > 1 {
                output.diverge(self)?;
            }
            if !is_spent {
                self.sift(source, sieve, &mut output)?;
            }
        }
        if let Some(file) = output.finish(self)? {
            let group = &sources[..*taken];
            self.swap_in(group, &file, &output)?;
            self.done.bytes_before += group.iter().map(|source| source.size).sum::<u64>();
            self.done.bytes_after += output.extent.size;
        }
        Ok(())
    }

    /// A segment that is over half full is not rewritten only to be joined.
    fn can_join(&self, output: &Output, source: &Source, is_spent: bool) -> bool {
        let (size, limit) = (output.extent.size, self.config.segment_bytes_max());
        self.may_join
            && output.extent.can_name(source.end)
            && (is_spent || size + source.size <= limit)
            && (output.has_diverged() || size <= limit / 2)
    }

    fn sift(
        &mut self,
        source: &Source,
        sieve: &mut Sieve,
        output: &mut Output,
    ) -> Result<(), Interrupted> {
        let file = self.open(source)?;
        let mut scanner = Scanner::new(&file, 0, source.size, Window::BULK);
        while let Some(header) = scanner.peek()? {
            if sieve.is_spent(&header) {
                self.pace(header.size.min(Window::BULK))?;
                output.diverge(self)?;
                scanner.skip(&header);
                continue;
            }
            self.pace(header.size)?;
            let (position, aborted) = (scanner.position, self.aborts.find(&header)?);
            let batch = scanner.next_batch()?.expect("its header was there");
            let fate = sieve
                .judge(&batch, aborted.is_some())
                .map_err(|cause| Fault::damage(&file.path, position, cause))?;
            if !matches!(fate, Fate::Stays) {
                output.diverge(self)?;
            }
            let kept = match &fate {
                Fate::Stays => batch,
                Fate::Becomes(new) => new.view(),
                Fate::Goes => continue,
            };
            // A consumer that is told of an aborted transaction skips its producer's records until
            // it meets the marker, so the two stay and go together.
            output.push(self, kept, aborted.filter(|_| header.attributes.is_control()))?;
        }
        Ok(())
    }
}

fn is_shortage(fault: &Fault) -> bool {
    fault.is_passing() || matches!(fault, Fault::Decided(StorageError::DiskFull { .. }))
}
