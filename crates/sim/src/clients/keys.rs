//! The keyed records of transactions and compacted topics.

use klamm_records::{BatchBuilder, Header};

use crate::stage::Stage;

/// Adds a record that sets or deletes a key, with `label` in a header.
///
/// Keys go out of use after some seconds, so that no later write hides what became of them.
pub(super) fn push_change(builder: &mut BatchBuilder, label: u64, stage: &mut Stage) {
    let key = [stage.time().as_secs() as u8 + stage.random.u8(..4)];
    let value = (!stage.one_in(3)).then(|| stage.next_number().to_be_bytes());
    let label = label.to_be_bytes();
    let headers = [Header { key: b"", value: Some(&label) }];
    builder.push(stage.now().wall, Some(&key), value.as_ref().map(|it| &it[..]), &headers);
}
