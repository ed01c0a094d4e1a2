//! Logins, and decisions on access, quotas and rules.
//!
//! Nothing here reads a clock or a socket: time and the cluster's image come in as arguments.

mod authorizer;
pub mod login;
pub mod quota;
mod repeats;
mod rules;
mod team_access;
mod team_sizes;

pub use authorizer::{Asker, Authorizer, Verdict};
pub use repeats::Repeats;
pub use rules::{
    DOTTED_NAMES, Invalid, Rulebook, Shape, Situation, Violation, check_rule, check_team,
    check_teams, is_framework_topic,
};
pub use team_access::{is_in_a_team, is_marked_public};
pub use team_sizes::{MEASURE_INTERVAL, TeamSizes};
