//! `klamm group list`.

use anyhow::Result;
use klamm_client::GroupListing;
use serde::Serialize;

use crate::output::table;
use crate::session::Session;

#[derive(Serialize)]
struct Row {
    name: String,
    state: String,
    protocol_type: String,
}

pub(super) async fn run(session: &Session) -> Result<()> {
    let row = |GroupListing { name, state, protocol_type }| Row { name, state, protocol_type };
    let groups = Vec::from_iter(session.client.groups().await?.into_iter().map(row));
    session.show(&groups, |groups| {
        let rows =
            groups.iter().map(|it| [&it.name, &it.state, &it.protocol_type].map(String::clone));
        table(["NAME", "STATE", "TYPE"], rows)
    })
}
