//! Logins: both sides of each SASL mechanism, and the settings that choose among them.
//!
//! Each step of an exchange consumes the one before it, and only a step that has checked a proof
//! gives a user's name. So an exchange that has merely ended cannot be taken for a login.

pub mod bearer;
pub mod jaas;
mod penalties;
pub mod plain;
pub mod scram;
mod settings;
pub mod token;

use std::fmt;
use std::str::FromStr;

use klamm_metadata::ScramMechanism;
pub use penalties::Penalties;
pub use settings::{
    ClientLogin, Endpoint, KeySource, ListenerLogins, PlainUsers, Proof, TokenCheck, TokenSource,
};

/// A way to log in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    /// The password itself (RFC 4616).
    Plain,
    /// Proof that the password is known (RFC 5802).
    Scram(ScramMechanism),
    /// A token from an identity provider (RFC 7628).
    Bearer,
}

impl Mechanism {
    /// Every mechanism.
    pub const ALL: [Mechanism; 4] = [
        Mechanism::Plain,
        Mechanism::Scram(ScramMechanism::Sha256),
        Mechanism::Scram(ScramMechanism::Sha512),
        Mechanism::Bearer,
    ];

    /// Its name in SASL.
    pub fn name(self) -> &'static str {
        match self {
            Mechanism::Plain => "PLAIN",
            Mechanism::Scram(scram) => scram.name(),
            Mechanism::Bearer => "OAUTHBEARER",
        }
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Reads a name as people type it.
impl FromStr for Mechanism {
    type Err = String;

    fn from_str(text: &str) -> Result<Mechanism, String> {
        let name = text.trim().to_ascii_uppercase().replace('_', "-");
        Mechanism::ALL.into_iter().find(|it| it.name() == name).ok_or_else(|| {
            let problem = match &*name {
                "GSSAPI" => "Klamm has no Kerberos (GSSAPI)".into(),
                _ => format!("there is no mechanism {:?}", shortened(text)),
            };
            format!("{problem}; use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
        })
    }
}

/// Text that `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Reads a file that holds one password, as editors and `echo` write it.
    pub fn from_file(bytes: &[u8]) -> Result<Secret, String> {
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or("it is not UTF-8: save it as that")?.trim_start_matches('\u{feff}');
        let mut lines = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
        match (lines.next(), lines.next()) {
            (None, _) => Err("the password is empty".into()),
            (_, Some(_)) => Err("it has several lines, and must have only the password".into()),
            (Some(line), _) if line != line.trim() => {
                Err("the password starts or ends with a space, which clients would drop".into())
            }
            (Some(line), _) => Ok(line.into()),
        }
    }

    /// The text, for the one use that it has.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Secret {
        Secret(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// Bytes that nobody can predict, to be used once.
pub type Entropy = [u8; 32];

/// Why a login failed. This is for the operator: it may tell whether a user exists.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Denial(pub String);

impl Denial {
    /// The password is not the user's.
    pub fn wrong_password() -> Denial {
        Denial("the password is wrong".into())
    }

    /// There is nothing to check the password against.
    pub fn unknown_user() -> Denial {
        Denial("there is no such user".into())
    }

    fn malformed(what: &str) -> Denial {
        Denial(format!("the client's {what} is malformed"))
    }
}

/// Refuses a client that logs in as `user` in order to act as another.
fn check_acting_as(acting_as: &str, user: &str) -> Result<(), Denial> {
    if acting_as.is_empty() || acting_as == user {
        return Ok(());
    }
    Err(Denial(format!("the client asks to act as {:?}", shortened(acting_as))))
}

/// As much of a stranger's text as is worth keeping or showing.
pub fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

/// A name with its commas and equals signs escaped, as SCRAM and OAUTHBEARER carry it.
fn escape_name(name: &str) -> String {
    name.replace('=', "=3D").replace(',', "=2C")
}

fn unescape_name(escaped: &str) -> Option<String> {
    let mut parts = escaped.split('=');
    let mut name = parts.next()?.to_owned();
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        name.push([("2C", ','), ("3D", '=')].into_iter().find(|it| it.0 == code)?.1);
        name.push_str(rest);
    }
    Some(name)
}

/// Splits a first message of SCRAM or OAUTHBEARER into whom the client would act as, and the rest.
/// A client that insists on channel binding is refused, since Kafka's mechanisms have none.
fn split_header(message: &str) -> Option<(String, &str)> {
    let (binding, rest) = message.split_once(',')?;
    let (acting_as, rest) = rest.split_once(',')?;
    let acting_as = if acting_as.is_empty() { acting_as } else { acting_as.strip_prefix("a=")? };
    matches!(binding, "n" | "y").then_some((unescape_name(acting_as)?, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_name_survives_escaping(name in "[a=,2C3D\u{e9}]{0,12}") {
            prop_assert_eq!(unescape_name(&escape_name(&name)), Some(name));
        }

        #[test]
        fn no_text_makes_a_parser_panic(text in "(n,,|[nrcpam]=|auth=Bearer |[\0\x01,=.;\"\\\\/*{}x\u{e9} ]){0,14}") {
            _ = plain::Claim::read(text.as_bytes());
            _ = scram::Claim::read(text.as_bytes());
            _ = bearer::Claim::read(text.as_bytes());
            _ = token::Token::read(&text);
            _ = jaas::read_line(&text);
            _ = jaas::File::read(text.as_bytes());
        }
    }

    #[test]
    fn a_password_file_may_end_as_it_likes_but_must_leave_no_doubt() {
        for file in ["p w", "p w\n", "\u{feff}p w\r\n\r\n", "\n \np w\r"] {
            assert_eq!(Secret::from_file(file.as_bytes()), Ok("p w".into()), "{file:?}");
        }
        for (file, problem) in
            [("\n", "empty"), ("a\nb", "several"), ("pw \n", "space"), ("p\0w\0", "UTF-8")]
        {
            assert!(Secret::from_file(file.as_bytes()).unwrap_err().contains(problem), "{file:?}");
        }
    }

    #[test]
    fn a_mechanism_is_read_as_people_type_it() {
        assert_eq!(" scram_sha_512".parse(), Ok(Mechanism::Scram(ScramMechanism::Sha512)));
        assert!("GSSAPI".parse::<Mechanism>().unwrap_err().contains("no Kerberos"));
    }
}
