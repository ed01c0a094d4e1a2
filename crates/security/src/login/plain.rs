//! PLAIN: one message, which holds the password.

use std::collections::BTreeMap;
use std::fmt;

use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use super::{Denial, Secret, check_acting_as};

/// The client's message.
pub fn message(user: &str, password: &Secret) -> Vec<u8> {
    format!("\0{user}\0{}", password.expose()).into_bytes()
}

/// Who a client says that it is.
#[derive(Debug, PartialEq, Eq)]
pub struct Claim {
    /// The name.
    pub user: String,
    /// The password, which is not empty.
    pub password: Secret,
}

impl Claim {
    /// Reads the client's message.
    pub fn read(message: &[u8]) -> Result<Claim, Denial> {
        let malformed = || Denial::malformed("PLAIN message");
        let mut parts = str::from_utf8(message).map_err(|_| malformed())?.split('\0');
        let [Some(acting_as), Some(user), Some(password), None] = [(); 4].map(|()| parts.next())
        else {
            return Err(malformed());
        };
        if user.is_empty() || password.is_empty() {
            return Err(Denial("the user name or the password is empty".into()));
        }
        check_acting_as(acting_as, user)?;
        Ok(Claim { user: user.into(), password: password.into() })
    }
}

/// Users whose passwords are in a node's settings.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Passwords(BTreeMap<String, Vec<u8>>);

impl Passwords {
    /// Adds `user`, unless it is there already.
    pub fn add(&mut self, user: &str, password: &Secret) {
        self.0.entry(user.into()).or_insert_with(|| fingerprint(password));
    }

    /// Takes the same time whether or not the user exists, and however much of the password is right.
    pub fn check(&self, user: &str, password: &Secret) -> Result<(), Denial> {
        let known = self.0.get(user);
        let is_right = fingerprint(password).ct_eq(known.map_or(&[0; 32], Vec::as_slice));
        known.ok_or_else(Denial::unknown_user)?;
        bool::from(is_right).then_some(()).ok_or_else(Denial::wrong_password)
    }
}

impl fmt::Debug for Passwords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

/// Of one length for every password, so that comparing does not give the length away.
fn fingerprint(password: &Secret) -> Vec<u8> {
    digest(&SHA256, password.expose().as_bytes()).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_may_act_only_as_itself() {
        let claim = Claim { user: "ann".into(), password: "pw".into() };
        assert_eq!(Claim::read(&message("ann", &claim.password)).as_ref(), Ok(&claim));
        assert_eq!(Claim::read(b"ann\0ann\0pw"), Ok(claim));
        for refused in [&b"root\0ann\0pw"[..], b"\0ann\0", b"\0\0pw", b"ann\0pw", b"\0ann\0pw\0"] {
            assert!(Claim::read(refused).is_err(), "{refused:?}");
        }
    }

    #[test]
    fn only_the_whole_password_of_the_same_user_passes() {
        let mut passwords = Passwords::default();
        passwords.add("ann", &"secret".into());
        passwords.add("ann", &"later".into());
        assert_eq!(passwords.check("ann", &"secret".into()), Ok(()));
        for wrong in ["secre", "secret ", "later", ""] {
            assert_eq!(passwords.check("ann", &wrong.into()), Err(Denial::wrong_password()));
        }
        assert_eq!(passwords.check("Ann", &"secret".into()), Err(Denial::unknown_user()));
    }
}
