//! What a broker's refusal of a batch says about the records in it.

use std::collections::BTreeMap;

use klamm_wire::messages::produce::PartitionProduceResponse;
use klamm_wire::{ErrorCode, Str};

use crate::Refusal;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// The fault is not with these records, and any others would fare the same.
    Blameless(Refusal),
    /// Smaller batches may pass.
    TooLarge,
    /// Some record is at fault, and smaller batches will show which.
    Unnamed,
    /// The records at these indexes, of which there is at least one, are at fault.
    Culprits(BTreeMap<usize, Refusal>),
}

impl Verdict {
    /// Reads the refusal of a batch of `count` records.
    pub(super) fn read(result: &PartitionProduceResponse, count: usize) -> Verdict {
        let code = result.error_code;
        let refusal = |words: Option<&Str>| {
            let message = words.or(result.error_message.as_ref()).filter(|it| !it.is_empty());
            Refusal { code, message: message.map(Str::to_string) }
        };
        let too_large =
            matches!(code, ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE);
        if !too_large && !matches!(code, ErrorCode::INVALID_RECORD | ErrorCode::INVALID_TIMESTAMP) {
            return Verdict::Blameless(refusal(None));
        }
        let named = result.record_errors.iter().filter_map(|error| {
            let at = usize::try_from(error.batch_index).ok().filter(|at| *at < count)?;
            Some((at, refusal(error.batch_index_error_message.as_ref())))
        });
        match BTreeMap::from_iter(named) {
            named if !named.is_empty() => Verdict::Culprits(named),
            _ if count == 1 => Verdict::Culprits([(0, refusal(None))].into()),
            _ if too_large => Verdict::TooLarge,
            _ => Verdict::Unnamed,
        }
    }
}
