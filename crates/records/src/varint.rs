//! The zigzag variable-length integers that records are made of.

/// The most bytes that a 32-bit number takes.
pub(crate) const INT_BYTES_MAX: u32 = 5;
/// The most bytes that a 64-bit number takes.
pub(crate) const LONG_BYTES_MAX: u32 = 10;

/// Reads a number of at most `bytes_max` bytes. `None` if it is longer, or `next_byte` runs out.
#[inline(always)]
pub(crate) fn read(bytes_max: u32, mut next_byte: impl FnMut() -> Option<u8>) -> Option<i64> {
    let mut zigzag = 0;
    for index in 0..bytes_max {
        let byte = next_byte()?;
        zigzag |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
        }
    }
    None
}

pub(crate) fn write(out: &mut Vec<u8>, value: i64) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// How many bytes [`write()`] makes of `value`.
pub(crate) fn size(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63).cast_unsigned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_at_every_width_round_trip() {
        let edges = (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1, -(1 << bit), !(1 << bit)]);
        for value in edges.chain([i64::MIN, i64::MAX]) {
            let mut bytes = Vec::new();
            write(&mut bytes, value);
            assert_eq!(bytes.len(), size(value));
            let mut bytes = bytes.into_iter();
            assert_eq!(read(LONG_BYTES_MAX, || bytes.next()), Some(value));
        }
    }

    #[test]
    fn an_endless_number_is_refused() {
        assert_eq!(read(LONG_BYTES_MAX, || Some(0xff)), None);
    }
}
