//! The APIs for users and logins. A login itself is part of its connection, in `net`.

mod alter_user_scram_credentials;
mod describe_user_scram_credentials;
mod out_of_turn;

use super::ApiTable;
use crate::cluster::Desk;

/// Both kinds of listener serve these.
pub(crate) fn register(table: &mut ApiTable, desk: &Desk) {
    table.add(out_of_turn::SaslHandshake);
    table.add(out_of_turn::SaslAuthenticate);
    table.add(describe_user_scram_credentials::DescribeUserScramCredentials(desk.clone()));
    table.add(alter_user_scram_credentials::AlterUserScramCredentials(desk.clone()));
}
