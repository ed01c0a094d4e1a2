//! OAUTHBEARER: one message, which holds a token.
//!
//! A node that refuses the token first sends [`REFUSAL`] as a challenge. The client answers with
//! [`ACKNOWLEDGEMENT`], and only then does the exchange fail.

use super::{Denial, Secret, check_acting_as, split_header};

/// What a client is told of a token that is refused, whatever the reason.
pub const REFUSAL: &str = r#"{"status":"invalid_token"}"#;
/// The client's answer to a refusal.
pub const ACKNOWLEDGEMENT: &[u8] = b"\x01";

/// The client's message. Some providers of Kafka ask for `extensions`, as names and values.
pub fn message(token: &Secret, extensions: &[(String, String)]) -> Vec<u8> {
    let extensions = extensions.iter().map(|(name, value)| format!("{name}={value}\x01"));
    let extensions: String = extensions.collect();
    format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", token.expose()).into_bytes()
}

/// What a client presents.
#[derive(Debug)]
pub struct Claim {
    /// The token, not yet checked.
    pub token: Secret,
    acting_as: String,
}

impl Claim {
    /// Reads the client's message. Its extensions mean nothing here.
    pub fn read(message: &[u8]) -> Result<Claim, Denial> {
        let read = || {
            let (acting_as, rest) = split_header(str::from_utf8(message).ok()?)?;
            let mut pairs = rest.strip_prefix('\x01')?.strip_suffix("\x01\x01")?.split('\x01');
            let (scheme, token) = pairs.find_map(|it| it.strip_prefix("auth="))?.split_once(' ')?;
            let token = token.trim().into();
            scheme.eq_ignore_ascii_case("Bearer").then_some(Claim { token, acting_as })
        };
        read().ok_or_else(|| Denial::malformed("OAUTHBEARER message"))
    }

    /// Refuses a client that would act as another than `user`, whom its token names.
    pub fn check_user(&self, user: &str) -> Result<(), Denial> {
        check_acting_as(&self.acting_as, user)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_is_found_among_extensions() {
        let ours = message(&"a.b.c".into(), &[("logicalCluster".into(), "x".into())]);
        assert_eq!(Claim::read(&ours).unwrap().token.expose(), "a.b.c");

        let theirs = b"n,a=ann,\x01host=example.com\x01auth=bearer a.b.c\x01\x01";
        let claim = Claim::read(theirs).unwrap();
        assert_eq!((claim.token.expose(), claim.check_user("ann")), ("a.b.c", Ok(())));
        assert!(claim.check_user("bob").is_err());
        assert!(Claim::read(b"n,,\x01auth=Basic a.b.c\x01\x01").is_err());
    }
}
