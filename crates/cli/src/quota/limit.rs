//! Limits as people write them.

use klamm_security::quota::Kind;

use crate::units;

/// A quota's name, in any letter case and with `-` or `.` for `_`.
pub(super) fn kind(text: &str) -> Result<Kind, String> {
    Kind::named(&text.trim().to_lowercase().replace(['-', '.'], "_")).ok_or_else(|| {
        format!("the quotas are {}, and not {text:?}", Kind::ALL.map(Kind::name).join(", "))
    })
}

/// Such as `producer_byte_rate=10MiB`.
pub(super) fn parse(text: &str) -> Result<(Kind, f64), String> {
    let (name, typed) =
        text.split_once('=').ok_or("expected QUOTA=LIMIT, such as producer_byte_rate=10MiB")?;
    let (kind, typed) = (kind(name)?, typed.trim());
    let number = typed.strip_suffix(suffix(kind)).unwrap_or(typed).trim();
    let value = match kind {
        Kind::Produce | Kind::Fetch => units::bytes(number)? as f64,
        _ => number.parse().map_err(|_| format!("expected a number, not {typed:?}"))?,
    };
    if value > 0.0 && value.is_finite() {
        Ok((kind, value))
    } else {
        Err("a limit must be above 0; `klamm quota remove` lifts one".into())
    }
}

/// The limit on the quota called `name`, exactly, as [`parse`] reads it.
pub(super) fn show(name: &str, value: f64) -> String {
    let (kind, number) = (Kind::named(name), value.to_string());
    let amount = match kind {
        Some(Kind::Produce | Kind::Fetch) => {
            units::show_setting("bytes", &number).unwrap_or(number + "B")
        }
        _ => number,
    };
    amount + kind.map_or("", suffix)
}

fn suffix(kind: Kind) -> &'static str {
    match kind {
        Kind::Produce | Kind::Fetch | Kind::Mutations | Kind::ConnectionRate => "/s",
        Kind::RequestTime => "%",
        Kind::Connections | Kind::ProducerIds => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_read_however_it_is_typed_and_shown_so_that_it_reads_back() {
        for (typed, shown) in [
            ("producer_byte_rate=10MiB", "10MiB/s"),
            (" Consumer-Byte-Rate = 1.5 mb/s\r", "1500kB/s"),
            ("producer.byte.rate=1025", "1025B/s"),
            ("request_percentage=12.5 %", "12.5%"),
            ("controller_mutation_rate=0.1", "0.1/s"),
            ("klamm_max_connections=200", "200"),
        ] {
            let (kind, value) = parse(typed).unwrap();
            assert_eq!(show(kind.name(), value), shown);
            assert_eq!(parse(&format!("{}={shown}", kind.name())), Ok((kind, value)));
        }
    }

    #[test]
    fn a_limit_that_could_mean_something_else_is_refused() {
        for (typed, problem) in [
            ("producer_byte_rate", "expected QUOTA=LIMIT"),
            ("produce=1", "the quotas are producer_byte_rate, "),
            ("producer_byte_rate=10MiB/min", "expected a size"),
            ("producer_byte_rate=0", "above 0"),
            ("request_percentage=1,5", "expected a number"),
            ("request_percentage=NaN", "above 0"),
            ("klamm_max_connections=10/s", "expected a number"),
        ] {
            assert!(parse(typed).unwrap_err().contains(problem), "{typed}");
        }
    }
}
