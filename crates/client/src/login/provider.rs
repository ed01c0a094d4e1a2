//! Asking an identity provider for its keys or for a token.

use std::fs::File;
use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::*;
use klamm_security::login::token::Token;
use klamm_security::login::{Endpoint, Secret, TokenSource, shortened};
use klamm_tls::{Settings, Stores};
use klamm_wire::Timestamp;
use serde_json::Value;
use tokio::sync::oneshot;
use ureq::http::{Response, Uri};
use ureq::{Agent, Body};

use crate::web;

/// Less than a connection may take to open, so that the error names the provider.
const TIMEOUT: Duration = Duration::from_secs(8);
const ANSWER_BYTES_MAX: u64 = 1 << 20;
/// A token is used for no longer than this, whatever it says.
const TOKEN_LIFETIME_MAX: Duration = Duration::from_secs(3600);

/// What an identity provider publishes at one endpoint.
pub struct Provider<'a>(pub &'a Endpoint);

impl Provider<'_> {
    /// Reads it on a thread of its own, which holds up neither the runtime nor the process's end.
    pub async fn fetch(&self) -> Result<Vec<u8>, String> {
        let endpoint = self.0.clone();
        detached(move || Provider(&endpoint).read()).await
    }

    /// Reads it here and now.
    pub fn read(&self) -> Result<Vec<u8>, String> {
        match self.0 {
            Endpoint::File(path) => read_all(File::open(path).map_err(|it| it.to_string())?),
            Endpoint::Web { url, .. } => answer(self.agent()?.get(url).call()),
        }
    }

    fn agent(&self) -> Result<Agent, String> {
        let Endpoint::Web { url, trust } = self.0 else { return Err("it is a file".into()) };
        let url: Uri = url.parse().map_err(|_| "that is not a URL")?;
        let tls = (url.scheme_str() == Some("https")).then(|| {
            let settings = Settings::read(|name| trust.get(name).map(Secret::expose));
            settings.and_then(Stores::open).map_err(|it| it.to_string())
        });
        Ok(web::agent(&url, tls.transpose()?.map(|stores| stores.connector()), TIMEOUT))
    }
}

/// Gets a token, with how long it may be kept. One from a file is not kept, since whatever writes
/// the file knows better when to replace it.
pub(super) async fn token(source: &TokenSource) -> Result<(Secret, Duration), String> {
    let Endpoint::Web { url, .. } = source.endpoint.clone() else {
        let text = String::from_utf8(Provider(&source.endpoint).fetch().await?);
        let token = text.as_deref().unwrap_or_default().trim_start_matches('\u{feff}').trim();
        let token = Some(token).filter(|it| !it.is_empty() && !it.contains(char::is_control));
        return Ok((token.ok_or("it must hold one token, as text")?.into(), Duration::ZERO));
    };
    let source = source.clone();
    let answer = detached(move || {
        let pair = format!("{}:{}", source.client_id, source.client_secret.expose());
        let request = Provider(&source.endpoint).agent()?.post(url);
        let request = request.header("Accept", "application/json");
        let request =
            request.header("Authorization", format!("Basic {}", BASE64_STANDARD.encode(pair)));
        let scope = source.scope.as_deref().map(|scope| ("scope", scope));
        answer(request.send_form([("grant_type", "client_credentials")].into_iter().chain(scope)))
    });
    let answer: Value = serde_json::from_slice(&answer.await?).unwrap_or_default();
    let token = answer["access_token"].as_str().ok_or("its answer has no access_token")?;
    let now = Timestamp(UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64);
    let lifetime = match Token::read(token).ok().and_then(|token| token.claimed_expiry()) {
        Some(expiry) => Duration::from_millis(expiry.millis_since(now).max(0) as u64),
        None => Duration::from_secs(answer["expires_in"].as_u64().unwrap_or_default()),
    };
    Ok((token.into(), lifetime.min(TOKEN_LIFETIME_MAX)))
}

fn answer(response: Result<Response<Body>, ureq::Error>) -> Result<Vec<u8>, String> {
    let (head, body) = response.map_err(|error| error.to_string())?.into_parts();
    let body = read_all(body.into_reader())?;
    if head.status.is_success() {
        return Ok(body);
    }
    let details: Value = serde_json::from_slice(&body).unwrap_or_default();
    let reason = details["error"].as_str().map(|error| format!(" ({:?})", shortened(error)));
    Err(format!("it answered {}{}", head.status, reason.unwrap_or_default()))
}

fn read_all(source: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match source.take(ANSWER_BYTES_MAX + 1).read_to_end(&mut bytes) {
        Ok(count) if count as u64 > ANSWER_BYTES_MAX => Err("it is over 1 MiB".into()),
        Ok(_) => Ok(bytes),
        Err(error) => Err(error.to_string()),
    }
}

async fn detached(
    work: impl FnOnce() -> Result<Vec<u8>, String> + Send + 'static,
) -> Result<Vec<u8>, String> {
    let (done, outcome) = oneshot::channel();
    let thread = std::thread::Builder::new().name("klamm-oauth".into());
    thread.spawn(move || done.send(work())).map_err(|error| error.to_string())?;
    outcome.await.map_err(|_| "the thread that asked it has failed")?
}
