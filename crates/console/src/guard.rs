//! The layer before every route but the probes.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Extension, Request, State};
use axum::http::header::{HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use crate::server::Peer;
use crate::{Login, LoginError, Node, Policy, Schemes, Visitor, credentials, reply};

/// How a handler gets the sender of its request.
pub(crate) type Caller = Extension<Arc<dyn Visitor>>;

enum Refusal {
    /// Logging in would not help.
    Forbidden(&'static str),
    Unidentified(&'static str),
    Login(LoginError),
}

/// Passes a request on with its [`Caller`], or answers it.
pub(crate) async fn admit(
    State((policy, node)): State<(Policy, Arc<dyn Node>)>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let Some(mut visitor) = node.receive(peer.address) else {
        return match policy.closed_because {
            Some(reason) => reply::error(StatusCode::FORBIDDEN, reason),
            None => try_later("the node is starting or stopping"),
        };
    };
    let (mut head, body) = request.into_parts();
    if let Err(refusal) = identify(&policy, &peer, &head, &mut *visitor).await {
        return refuse(refusal, &*visitor);
    }
    peer.standing.renew();
    head.extensions.insert(Arc::<dyn Visitor>::from(visitor));
    next.run(Request::from_parts(head, body)).await
}

async fn identify(
    policy: &Policy,
    peer: &Peer,
    head: &Parts,
    visitor: &mut dyn Visitor,
) -> Result<(), Refusal> {
    if let Some(reason) = policy.closed_because {
        return Err(Refusal::Forbidden(reason));
    }
    if is_forged(head) {
        return Err(Refusal::Forbidden("a page of another site may not change anything here"));
    }
    // Where there are no users, a client that is set up for a login is served as any other.
    let Schemes { passwords, tokens } = visitor.schemes();
    let login = match credentials::offered(&head.headers).filter(|_| passwords || tokens) {
        Some(_) if policy.logins_need_certificate && peer.certified.is_none() => {
            return Err(Refusal::Unidentified("a login counts only beside a client certificate"));
        }
        Some(login) => Some(login),
        None => peer.certified.clone().filter(|_| policy.takes_certificates).map(Login::Certified),
    };
    match login {
        Some(login) => visitor.log_in(login).await.map_err(Refusal::Login),
        None if !policy.takes_anonymous => Err(Refusal::Unidentified(
            "give a password, a token or a client certificate, as the Kafka listeners ask",
        )),
        None if policy.is_on_loopback && !is_for_this_machine(head) => {
            Err(Refusal::Forbidden("without a login, ask for localhost or an IP address"))
        }
        None => Ok(()),
    }
}

/// A browser sends a page's requests to any site, with the user's credentials for that.
fn is_forged(head: &Parts) -> bool {
    let is_foreign = match (head.headers.get("sec-fetch-site"), head.headers.get(ORIGIN)) {
        (Some(site), _) => site != "same-origin" && site != "none",
        // Browsers send that header only by HTTPS or to loopback, and this one everywhere.
        (None, Some(origin)) => {
            let page = origin.to_str().ok().and_then(|it| it.split_once("://"));
            page.zip(head.headers.get(HOST)).is_none_or(|((_, site), host)| host != site)
        }
        (None, None) => false,
    };
    is_foreign && !head.method.is_safe()
}

/// A web page cannot speak Kafka, but it can have its own name resolve to loopback and speak HTTP.
fn is_for_this_machine(head: &Parts) -> bool {
    let is_local = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
    };
    head.headers.get(HOST).is_none_or(|it| Authority::try_from(it.as_bytes()).is_ok_and(is_local))
}

fn refuse(refusal: Refusal, visitor: &dyn Visitor) -> Response {
    if let Refusal::Forbidden(reason) | Refusal::Unidentified(reason) = refusal {
        visitor.note_turned_away(reason);
    }
    match refusal {
        Refusal::Forbidden(reason) => reply::error(StatusCode::FORBIDDEN, reason),
        Refusal::Unidentified(reason) => challenge(reason, visitor.schemes()),
        Refusal::Login(LoginError::Wrong) => {
            challenge("the user, the password or the token is wrong", visitor.schemes())
        }
        Refusal::Login(LoginError::NotNow) => try_later("the login cannot be checked just now"),
    }
}

fn challenge(reason: &str, Schemes { passwords, tokens }: Schemes) -> Response {
    // With no scheme to name, only a certificate will do, and no header can ask for one.
    let status = if passwords || tokens { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN };
    let mut response = reply::error(status, reason);
    let schemes = [
        (passwords, r#"Basic realm="Klamm", charset="UTF-8""#),
        (tokens, r#"Bearer realm="Klamm""#),
    ];
    for (_, scheme) in schemes.into_iter().filter(|(is_taken, _)| *is_taken) {
        response.headers_mut().append(WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
    }
    response
}

fn try_later(reason: &str) -> Response {
    let mut response = reply::error(StatusCode::SERVICE_UNAVAILABLE, reason);
    response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    response
}
