//! Reads many logs at once. After a reboot each costs a few reads that wait for the disk, which
//! serves many of them in the time of one.

use std::panic::resume_unwind;
use std::thread;

use parking_lot::Mutex;

use crate::error::Fault;

/// The outcomes of `read` for all `items`. They come in order only if `threads` is 1.
pub(super) fn read_each<T: Send, R: Send>(
    items: Vec<T>,
    threads: usize,
    read: impl Fn(T) -> Result<R, Fault> + Sync,
) -> Result<Vec<R>, Fault> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let waiting = Mutex::new(items.into_iter());
    let work = || {
        let taken = std::iter::from_fn(|| waiting.lock().next());
        let outcomes = taken.map(&read).collect::<Result<Vec<_>, _>>();
        outcomes.inspect_err(|_| *waiting.lock() = Vec::new().into_iter())
    };
    thread::scope(|scope| {
        let helpers = Vec::from_iter((0..helpers).map(|_| scope.spawn(work)));
        let mut outcomes = work()?;
        for helper in helpers {
            outcomes.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        }
        Ok(outcomes)
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn every_item_is_read_once_and_as_many_at_a_time_as_there_are_threads() {
        let together = Barrier::new(4);
        let read = |item| {
            together.wait();
            Ok(item)
        };
        let mut items = read_each(Vec::from_iter(0..100), 4, read).unwrap();
        items.sort_unstable();
        assert_eq!(items, Vec::from_iter(0..100));
    }

    #[test]
    fn a_fault_on_any_thread_is_the_outcome() {
        for faulty in 0..4 {
            let together = Barrier::new(4);
            let outcome = read_each(vec![0, 1, 2, 3], 4, |item| {
                together.wait();
                if item == faulty { Err(Fault::damage(Path::new("log"), 7, "rot")) } else { Ok(()) }
            });
            assert!(matches!(outcome, Err(Fault::Damage { .. })));
        }
    }
}
