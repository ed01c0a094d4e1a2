//! Which partition of an internal topic holds a key.

/// The partition, of `partition_count`, that holds the group or transactional id `key`.
///
/// It is Kafka's choice, so that tools which work it out for themselves look in the right place:
/// the absolute value of Java's `String.hashCode`, with 0 for the one value that has none.
pub fn partition_for(key: &str, partition_count: i32) -> i32 {
    let hash = key
        .encode_utf16()
        .fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % partition_count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_java() {
        let hash_of = |key| partition_for(key, i32::MAX);
        assert_eq!(hash_of(""), 0);
        assert_eq!(hash_of("hello"), 99_162_322);
        assert_eq!(hash_of("my-group"), 1_906_497_762, "a negative hash");
        assert_eq!(hash_of("polygenelubricants"), 0, "the hash with no absolute value");
        assert_eq!(hash_of("😀"), 1_772_899, "two UTF-16 units");
        assert_eq!(partition_for("my-group", 50), 12);
    }
}
