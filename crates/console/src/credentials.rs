//! Reading the `Authorization` header.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Login;

/// What a request's headers offer as proof, if anything.
pub(crate) fn offered(headers: &HeaderMap) -> Option<Login> {
    let mut values = headers.get_all(AUTHORIZATION).into_iter();
    let value = values.next()?;
    if values.next().is_some() {
        return Some(Login::Malformed("the request has several Authorization headers"));
    }
    let (scheme, proof) = value.to_str().ok().and_then(|it| it.split_once(' ')).unwrap_or_default();
    Some(match (&*scheme.to_ascii_lowercase(), proof.trim()) {
        ("basic", proof) => basic(proof)
            .unwrap_or(Login::Malformed("Basic takes USER:PASSWORD in UTF-8 and then base64")),
        ("bearer", token) => Login::Token(token.into()),
        _ => Login::Malformed("the Authorization header is neither Basic nor Bearer"),
    })
}

/// A password may hold a colon, and a name may not (RFC 7617).
fn basic(proof: &str) -> Option<Login> {
    let pair = String::from_utf8(STANDARD.decode(proof).ok()?).ok()?;
    let (user, password) = pair.split_once(':')?;
    Some(Login::Password { user: user.into(), password: password.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(values: &[&str]) -> Option<Login> {
        offered(&values.iter().map(|value| (AUTHORIZATION, value.parse().unwrap())).collect())
    }

    #[test]
    fn a_scheme_has_any_letter_case_and_a_password_any_character() {
        let header = format!("bAsIc  {}", STANDARD.encode("zoë:a:b c"));
        let expected = Login::Password { user: "zoë".into(), password: "a:b c".into() };
        assert!(read(&[&header]) == Some(expected));
        assert!(read(&["Bearer a.b.c"]) == Some(Login::Token("a.b.c".into())));
        assert!(read(&[]).is_none());
    }

    #[test]
    fn what_cannot_be_read_is_a_failed_login_and_not_the_lack_of_one() {
        for values in [
            &[""][..],
            &["Basic"],
            &["Basic ???"],
            &["Basic YW5u"],
            &["Basic /zr/"],
            &["Digest x"],
            &["Bearer a", "Bearer b"],
        ] {
            assert!(matches!(read(values), Some(Login::Malformed(_))), "{values:?}");
        }
    }
}
