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
            let words = error.batch_index_error_message.as_ref();
            Some((at, Refusal { code: own_code(code, words), ..refusal(words) }))
        });
        match BTreeMap::from_iter(named) {
            named if !named.is_empty() => Verdict::Culprits(named),
            _ if count == 1 => Verdict::Culprits([(0, refusal(None))].into()),
            _ if too_large => Verdict::TooLarge,
            _ => Verdict::Unnamed,
        }
    }
}

/// A batch has one code, which is `INVALID_TIMESTAMP` if that is the fault of any of its records.
/// Only a record's own `words` tell whether its fault is another.
fn own_code(code: ErrorCode, words: Option<&Str>) -> ErrorCode {
    let other = words.is_some_and(|words| !words.to_lowercase().contains("timestamp "));
    if code == ErrorCode::INVALID_TIMESTAMP && other { ErrorCode::INVALID_RECORD } else { code }
}

#[cfg(test)]
mod tests {
    use klamm_wire::messages::produce::BatchIndexAndErrorMessage;

    use super::*;

    #[test]
    fn records_with_different_faults_in_one_batch_get_their_own_codes() {
        let named =
            [(1, "it has no key"), (3, "Timestamp 9 is out of range"), (4, "no such record")];
        let named = named.map(|(batch_index, words)| BatchIndexAndErrorMessage {
            batch_index,
            batch_index_error_message: Some(words.into()),
        });
        let result = PartitionProduceResponse {
            error_code: ErrorCode::INVALID_TIMESTAMP,
            record_errors: named.into(),
            ..Default::default()
        };
        let Verdict::Culprits(culprits) = Verdict::read(&result, 4) else { panic!() };
        let codes = Vec::from_iter(culprits.iter().map(|(at, refusal)| (*at, refusal.code)));
        assert_eq!(codes, [(1, ErrorCode::INVALID_RECORD), (3, ErrorCode::INVALID_TIMESTAMP)]);
    }
}
