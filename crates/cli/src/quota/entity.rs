//! The flags that say whose quotas are meant.

use clap::ArgGroup;
use klamm_client::QuotaEntity;
use klamm_security::quota::{CLIENT_ID, IP, USER};

use crate::parse;

const OF_CLIENTS: [&str; 4] = ["user", "default_user", "client_id", "default_client_id"];

#[derive(Debug, clap::Args)]
pub(super) struct Entity {
    /// A user, with or without `User:`. One that has not logged in is ANONYMOUS
    #[arg(long, value_name = "NAME", value_parser = parse::name)]
    user: Option<String>,
    /// Each user that has no quota of its own
    #[arg(long, conflicts_with = "user")]
    default_user: bool,
    /// What a client calls itself
    #[arg(long, value_name = "ID", value_parser = parse::name)]
    client_id: Option<String>,
    /// Each client id that has no quota of its own
    #[arg(long, conflicts_with = "client_id")]
    default_client_id: bool,
    /// A client's IP address
    #[arg(long, value_name = "ADDRESS", value_parser = parse::name)]
    #[arg(conflicts_with_all = OF_CLIENTS)]
    ip: Option<String>,
    /// Each address that has no quota of its own
    #[arg(long, conflicts_with = "ip", conflicts_with_all = OF_CLIENTS)]
    default_ip: bool,
}

impl Entity {
    /// Makes a command insist on one of the flags.
    pub(super) fn required() -> ArgGroup {
        let flags = OF_CLIENTS.into_iter().chain(["ip", "default_ip"]);
        ArgGroup::new("whose").args(flags).multiple(true).required(true)
    }
}

impl From<Entity> for QuotaEntity {
    fn from(flags: Entity) -> QuotaEntity {
        let user = flags.user.map(|name| name.strip_prefix("User:").unwrap_or(&name).to_owned());
        let parts = [
            (USER, user, flags.default_user),
            (CLIENT_ID, flags.client_id, flags.default_client_id),
            (IP, flags.ip, flags.default_ip),
        ];
        let given = parts.into_iter().filter(|(_, name, is_default)| name.is_some() || *is_default);
        QuotaEntity(given.map(|(part, name, _)| (part.to_owned(), name)).collect())
    }
}
