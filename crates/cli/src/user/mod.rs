//! `klamm user`.

mod password;

use anyhow::{Context, Result, anyhow, ensure};
use klamm_client::User;
use klamm_metadata::ScramMechanism;
use klamm_security::login::Mechanism;
use klamm_security::login::scram::ITERATIONS;
use serde::Serialize;
use serde_json::json;

use crate::output::{list, table};
use crate::parse;
use crate::session::{Options, Session};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm user create alice\n  klamm user list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the users whose passwords the cluster keeps
    #[command(after_help = "Example:\n  klamm user list -o json")]
    List,
    /// Create a user that logs in by SCRAM
    #[command(after_help = "Examples:\n  klamm user create alice\n  \
        klamm user create billing --password-file billing.txt --mechanism SCRAM-SHA-512")]
    Create(Change),
    /// Give a user a new password; its open connections stay open
    #[command(after_help = "Example:\n  klamm user set-password alice", alias = "passwd")]
    SetPassword(Change),
    /// Delete a user, and close its connections
    #[command(after_help = "Example:\n  klamm user delete alice --yes")]
    Delete {
        /// The user's name
        #[arg(value_parser = name)]
        name: String,
    },
}

#[derive(Debug, clap::Args)]
struct Change {
    /// The user's name
    #[arg(value_parser = name)]
    name: String,
    /// Read the password from this file [default: ask for it, or read standard input]
    #[arg(long, value_name = "FILE")]
    password_file: Option<std::path::PathBuf>,
    /// A mechanism to log in by, besides any that the user has [default for a new user: both
    /// SCRAM-SHA-256 and SCRAM-SHA-512]
    #[arg(long, value_parser = mechanism)]
    mechanism: Vec<ScramMechanism>,
    /// The rounds of hashing, from 4096 to 16384 [default: as before, or 4096]
    #[arg(long, value_name = "COUNT", value_parser = iterations)]
    iterations: Option<u32>,
}

/// A user in one line.
#[derive(Serialize)]
struct Summary {
    name: String,
    credentials: Vec<Credential>,
}

#[derive(Serialize)]
struct Credential {
    mechanism: &'static str,
    iterations: u32,
}

impl From<User> for Summary {
    fn from(User { name, credentials }: User) -> Summary {
        let credentials = credentials.into_iter();
        let credentials =
            credentials.map(|(it, iterations)| Credential { mechanism: it.name(), iterations });
        Summary { name, credentials: credentials.collect() }
    }
}

impl Summary {
    fn mechanisms(&self) -> String {
        list(self.credentials.iter().map(|credential| credential.mechanism))
    }
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let session = args.options.connect().await?;
    let users = session.client.users().await.context("cannot list the users")?;
    let find = |name: &str| {
        let found = users.iter().find(|user| user.name == name);
        found.ok_or_else(|| anyhow!("there is no user {name:?}; see `klamm user list`"))
    };
    match args.action {
        Action::List => {
            session.show(&Vec::from_iter(users.into_iter().map(Summary::from)), |users| {
                table(
                    ["NAME", "MECHANISMS"],
                    users.iter().map(|it| [it.name.clone(), it.mechanisms()]),
                )
            })
        }
        Action::Create(mut change) => {
            let name = &change.name;
            ensure!(find(name).is_err(), "user {name:?} exists; see `klamm user set-password`");
            if change.mechanism.is_empty() {
                change.mechanism = ScramMechanism::ALL.into();
            }
            set_password(&session, change, &[], "Created user").await
        }
        Action::SetPassword(change) => {
            let user = find(&change.name)?;
            set_password(&session, change, &user.credentials, "Set the password of").await
        }
        Action::Delete { name } => delete(&session, find(&name)?).await,
    }
}

/// Every credential that the user `has` gets the new password, so that none keeps the old one alive.
async fn set_password(
    session: &Session,
    Change { name, password_file, mechanism: asked, iterations }: Change,
    has: &[(ScramMechanism, u32)],
    deed: &str,
) -> Result<()> {
    let credentials = ScramMechanism::ALL.iter().filter_map(|mechanism| {
        let before = has.iter().find(|it| it.0 == *mechanism).map(|it| it.1);
        let usual = before.or(asked.contains(mechanism).then_some(*ITERATIONS.start()))?;
        Some((*mechanism, iterations.unwrap_or(usual)))
    });
    let user = User { name, credentials: credentials.collect() };
    let password = password::read(&user.name, password_file).await?;
    let set = session.client.set_password(&user.name, &password, &user.credentials).await;
    set.with_context(|| format!("cannot set the password of {:?}", user.name))?;
    session
        .show(&Summary::from(user), |it| format!("{deed} {:?} for {}.", it.name, it.mechanisms()))
}

async fn delete(session: &Session, User { name, credentials }: &User) -> Result<()> {
    let details =
        format!("User {name:?} will no longer be able to log in. Its ACLs and quotas stay.");
    session.confirm(&format!("delete user {name:?}"), &details).await?;
    let mechanisms = Vec::from_iter(credentials.iter().map(|credential| credential.0));
    let deleted = session.client.delete_credentials(name, &mechanisms).await;
    deleted.with_context(|| format!("cannot delete user {name:?}"))?;
    session.show(&json!({ "name": name, "deleted": true }), |_| format!("Deleted user {name:?}."))
}

/// Takes a principal, as ACLs and the audit trail show it, for its user.
fn name(text: &str) -> Result<String, String> {
    parse::name(text.strip_prefix("User:").unwrap_or(text))
}

fn mechanism(text: &str) -> Result<ScramMechanism, String> {
    match text.parse() {
        Ok(Mechanism::Scram(mechanism)) => Ok(mechanism),
        _ => Err("expected SCRAM-SHA-256 or SCRAM-SHA-512".into()),
    }
}

fn iterations(text: &str) -> Result<u32, String> {
    let count = text.trim().parse().ok().filter(|count| ITERATIONS.contains(count));
    count.ok_or_else(|| {
        format!("expected a number from {} to {}", ITERATIONS.start(), ITERATIONS.end())
    })
}
