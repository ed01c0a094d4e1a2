//! The addresses that an ACL applies from.

use std::net::IpAddr;

use super::WILDCARD;

/// A set of IP addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hosts {
    /// Every address.
    Any,
    /// Those that begin with the same bits as this one, and how many bits.
    Block(IpAddr, u32),
}

impl Hosts {
    /// Reads [`WILDCARD`], an address, or a block such as `10.0.0.0/8`. Kafka stores other text too,
    /// such as a host's name, and no client ever matches it.
    pub fn parse(text: &str) -> Option<Hosts> {
        if text == WILDCARD {
            return Some(Hosts::Any);
        }
        let Some((address, length)) = text.split_once('/') else {
            let address = text.parse::<IpAddr>().ok()?.to_canonical();
            return Some(Hosts::Block(address, bits(address).1));
        };
        let (address, length) = (address.parse::<IpAddr>().ok()?, length.parse().ok()?);
        // An IPv4 client is never seen under its IPv6 name, so such a block would hold nobody.
        let is_sound = address == address.to_canonical() && length <= bits(address).1;
        is_sound.then_some(Hosts::Block(address, length))
    }

    /// Whether `address` is one of them.
    pub fn contain(self, address: IpAddr) -> bool {
        let Hosts::Block(first, length) = self else { return true };
        let ((first, width), (address, its_width)) = (bits(first), bits(address.to_canonical()));
        width == its_width && (first ^ address).checked_shr(width - length).unwrap_or(0) == 0
    }
}

/// An address as a number, and how many bits that has.
fn bits(address: IpAddr) -> (u128, u32) {
    match address {
        IpAddr::V4(address) => (address.to_bits().into(), u32::BITS),
        IpAddr::V6(address) => (address.to_bits(), u128::BITS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_compared_as_addresses_and_not_as_text() {
        for (hosts, address, expected) in [
            ("*", "::1", true),
            ("10.1.2.3", "10.1.2.3", true),
            ("10.1.2.3", "10.1.2.30", false),
            ("10.1.2.3", "::ffff:10.1.2.3", true),
            ("0:0:0:0:0:0:0:1", "::1", true),
            ("10.0.0.0/8", "10.255.255.255", true),
            ("10.0.0.0/8", "11.0.0.0", false),
            ("10.9.9.9/15", "10.8.0.1", true),
            ("0.0.0.0/0", "1.2.3.4", true),
            ("0.0.0.0/0", "::1", false),
            ("::/0", "2001:db8::1", true),
            ("2001:DB8::/32", "2001:db8:ffff::1", true),
            ("2001:db8::/32", "2001:db9::1", false),
        ] {
            let found = Hosts::parse(hosts).unwrap().contain(address.parse().unwrap());
            assert_eq!(found, expected, "{address} in {hosts}");
        }
    }

    #[test]
    fn other_text_is_no_set_of_addresses() {
        for text in ["", "localhost", "10.*", "10.0.0.0/33", "::/129", "::ffff:1.0.0.0/104", "/8"] {
            assert_eq!(Hosts::parse(text), None, "{text}");
        }
    }
}
