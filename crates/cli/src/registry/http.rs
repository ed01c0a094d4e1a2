//! Requests to whichever of the registry's nodes answers.

use std::cell::Cell;
use std::io::ErrorKind;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use klamm_client::Login;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::Agent;
use ureq::http::{Method, Request};

use crate::output::escape;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const REPLY_BYTES_MAX: u64 = 128 << 20;
/// How long a node that was just started gets to listen.
const START_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// One node of the registry.
pub(super) struct Server {
    pub(super) url: String,
    pub(super) agent: Agent,
    /// The header's value, if the properties give one for the registry.
    pub(super) authorization: Option<String>,
    /// Otherwise, the login that the brokers get.
    pub(super) login: Option<Login>,
}

impl Server {
    /// A login's token may have to be fetched, or renewed, and the runtime cannot drive that here.
    fn authorization(&self) -> Result<Option<String>> {
        let (None, Some(login)) = (&self.authorization, &self.login) else {
            return Ok(self.authorization.clone());
        };
        let fetch = || -> Result<_> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            Ok(Some(runtime.block_on(login.authorization())?.expose().to_owned()))
        };
        thread::scope(|scope| scope.spawn(fetch).join()).expect("getting a token does not panic")
    }
}

pub(crate) struct Registry {
    pub(super) servers: Vec<Server>,
    /// The one that answered last.
    current: Cell<usize>,
    retry_timeout: Duration,
    /// If set, it replaces the agents' own.
    request_timeout: Option<Duration>,
}

/// An error that the registry answered with.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{} ({error_code}){}", escape(.message), self.remedy())]
pub(crate) struct Refusal {
    #[serde(skip)]
    pub(crate) status: u16,
    error_code: u32,
    #[serde(default)]
    message: String,
}

impl Refusal {
    pub(crate) fn within(error: &anyhow::Error) -> Option<&Refusal> {
        error.downcast_ref()
    }

    pub(crate) fn code_of(error: &anyhow::Error) -> Option<u32> {
        Refusal::within(error).map(|refusal| refusal.error_code)
    }

    fn remedy(&self) -> &'static str {
        match self.status {
            401 => {
                "; give --command-config FILE with basic.auth.user.info=USER:PASSWORD or the \
                 cluster's sasl.* settings, or use a context that has a login"
            }
            _ => "",
        }
    }

    /// A timeout leaves open whether a deletion was made, and a second one would then fail.
    fn may_pass(&self, method: &Method) -> bool {
        matches!(self.status, 429 | 503)
            || matches!(self.error_code, 50003 | 50004)
            || (self.error_code == 50002 && method != Method::DELETE)
    }
}

impl Registry {
    pub(super) fn new(servers: Vec<Server>, retry_timeout: Duration) -> Registry {
        Registry { servers, current: Cell::new(0), retry_timeout, request_timeout: None }
    }

    /// Gives each node one try of `timeout`.
    pub(crate) fn impatient(self, timeout: Duration) -> Registry {
        Registry { retry_timeout: Duration::ZERO, request_timeout: Some(timeout), ..self }
    }

    /// The node that answered last.
    pub(crate) fn url(&self) -> &str {
        self.servers.get(self.current.get()).map_or("", |server| &server.url)
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::GET, path, &[])
    }

    pub(crate) fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::DELETE, path, &[])
    }

    pub(crate) fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(Method::POST, path, &serde_json::to_vec(body)?)
    }

    pub(crate) fn put<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(Method::PUT, path, &serde_json::to_vec(body)?)
    }

    fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: &[u8]) -> Result<T> {
        let start = Instant::now();
        loop {
            let (mut failure, mut patience) = (None, Duration::ZERO);
            for index in
                (0..self.servers.len()).map(|it| (it + self.current.get()) % self.servers.len())
            {
                let server = &self.servers[index];
                match self.send(server, server.authorization()?, &method, path, body) {
                    Ok((status, reply)) => {
                        let answer = read(&server.url, status, &reply);
                        let refusal = answer.as_ref().err().and_then(Refusal::within);
                        if !refusal.is_some_and(|refusal| refusal.may_pass(&method)) {
                            self.current.set(index);
                            return answer;
                        }
                        (failure, patience) = (answer.err(), self.retry_timeout);
                    }
                    Err(error) => {
                        if is_not_listening(&error) {
                            patience = patience.max(START_TIMEOUT.min(self.retry_timeout));
                        }
                        failure.get_or_insert_with(|| unreachable(&server.url, &error));
                    }
                }
            }
            if start.elapsed() >= patience {
                return Err(failure.context("no registry is known; give --registry URL")?);
            }
            thread::sleep(RETRY_PAUSE);
        }
    }

    fn send(
        &self,
        server: &Server,
        authorization: Option<String>,
        method: &Method,
        path: &str,
        body: &[u8],
    ) -> Result<(u16, Vec<u8>), ureq::Error> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", server.url));
        request = request.header("Accept", MEDIA_TYPE);
        if let Some(authorization) = authorization {
            request = request.header("Authorization", authorization);
        }
        let mut response = match (body, self.request_timeout) {
            ([], None) => server.agent.run(request.body(())?),
            ([], timeout) => {
                let request = server.agent.configure_request(request.body(())?);
                server.agent.run(request.timeout_global(timeout).build())
            }
            _ => server.agent.run(request.header("Content-Type", MEDIA_TYPE).body(body)?),
        }?;
        let reply = response.body_mut().with_config().limit(REPLY_BYTES_MAX).read_to_vec()?;
        Ok((response.status().as_u16(), reply))
    }
}

fn read<T: DeserializeOwned>(url: &str, status: u16, reply: &[u8]) -> Result<T> {
    if (200..300).contains(&status) {
        return serde_json::from_slice(reply)
            .map_err(|_| anyhow!("what is at {url} does not answer as a schema registry does"));
    }
    let refusal = serde_json::from_slice(reply).unwrap_or_else(|_| {
        let message = format!("{url} gave no reason, and may not be a schema registry");
        Refusal { status, error_code: status.into(), message }
    });
    Err(Refusal { status, ..refusal }.into())
}

fn is_not_listening(error: &ureq::Error) -> bool {
    matches!(error, ureq::Error::Io(cause) if cause.kind() == ErrorKind::ConnectionRefused)
}

fn unreachable(url: &str, error: &ureq::Error) -> anyhow::Error {
    let cause =
        if is_not_listening(error) { "nothing is listening".into() } else { error.to_string() };
    anyhow!(
        "cannot reach the schema registry at {url}: {} \
         (--registry URL, --context NAME or KLAMM_REGISTRY sets the address)",
        escape(&cause)
    )
}
