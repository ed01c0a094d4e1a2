//! `security.protocol`.

use std::fmt;
use std::str::FromStr;

/// How a connection is protected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Protocol {
    pub(crate) tls: bool,
    pub(crate) login: bool,
}

impl FromStr for Protocol {
    type Err = String;

    fn from_str(text: &str) -> Result<Protocol, String> {
        let (tls, login) = match &*text.to_uppercase() {
            "PLAINTEXT" => (false, false),
            "SSL" => (true, false),
            "SASL_PLAINTEXT" => (false, true),
            "SASL_SSL" => (true, true),
            _ => {
                return Err(format!(
                    "expected PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, not {text:?}"
                ));
            }
        };
        Ok(Protocol { tls, login })
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let login = if self.login { "SASL_" } else { "" };
        write!(f, "{login}{}", if self.tls { "SSL" } else { "PLAINTEXT" })
    }
}
