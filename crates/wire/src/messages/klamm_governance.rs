//! The APIs for rules and teams, which Klamm has and Kafka lacks.

use klamm_wire_derive::Wire;

use crate::{ErrorCode, Str};

/// Asks for every rule and team.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10020, versions = 0..=0, flexible_from = 0)]
pub struct DescribeGovernanceRequest {}

/// The rules and the teams, each in order of name.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DescribeGovernanceResponse {
    /// Set if they cannot be described.
    pub error_code: ErrorCode,
    /// False if the caller is shown only its own teams, for lack of rights.
    pub is_complete: bool,
    /// The rules.
    pub rules: Vec<RuleData>,
    /// The teams.
    pub teams: Vec<DescribedTeam>,
}

/// What topics have to be like.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct RuleData {
    /// What refusals call it.
    pub name: Str,
    /// Why it is there.
    pub description: Str,
    /// Whether what breaks it is let through, and only reported.
    pub only_warns: bool,
    /// A pattern for the topics that it is about, if not all.
    pub topics: Option<Str>,
    /// A pattern for topics that it is not about.
    pub except: Option<Str>,
    /// Whether it leaves alone the internal topics of Streams, Connect and MirrorMaker 2.
    pub except_frameworks: bool,
    /// Whether names must fit the ready-made pattern, in place of `name_pattern`.
    pub dotted_names: bool,
    /// A pattern that names must fit.
    pub name_pattern: Option<Str>,
    /// A name that fits `name_pattern`.
    pub name_example: Str,
    /// What it asks of counts and settings.
    pub bounds: Vec<BoundData>,
}

/// The values that a rule allows one count or setting.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct BoundData {
    /// `partitions`, `replicas`, or a topic setting.
    pub name: Str,
    /// The least.
    pub min: Option<Str>,
    /// The most.
    pub max: Option<Str>,
    /// The only values, unless it is empty.
    pub one_of: Vec<Str>,
    /// Whether the topic itself must set it.
    pub required: bool,
}

/// Who owns some prefixes, and how much may be kept there.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TeamData {
    /// Its name.
    pub name: Str,
    /// What it does, or how to reach it.
    pub description: Str,
    /// How the names that it owns begin.
    pub prefixes: Vec<Str>,
    /// Principals, such as `User:alice`.
    pub members: Vec<Str>,
    /// Its budget of partitions, or -1 for none.
    pub partitions_max: i64,
    /// Its budget of bytes, or -1 for none.
    pub bytes_max: i64,
}

/// A team, and what it uses.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribedTeam {
    /// The team.
    pub team: TeamData,
    /// How many topics it has.
    pub topics: i64,
    /// How many partitions they have.
    pub partitions: i64,
    /// The size of those on their leaders, as last reported.
    pub bytes: i64,
}

/// Changes rules and teams, all together or not at all.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10021, versions = 0..=0, flexible_from = 0)]
pub struct AlterGovernanceRequest {
    /// Rules to add, or to put in place of those with their names.
    pub rules: Vec<RuleData>,
    /// The names of rules to delete.
    pub deleted_rules: Vec<Str>,
    /// Teams to add, or to put in place of those with their names.
    pub teams: Vec<TeamData>,
    /// The names of teams to delete.
    pub deleted_teams: Vec<Str>,
    /// Answers as usual, but changes nothing.
    pub validate_only: bool,
}

/// Whether the changes were made.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct AlterGovernanceResponse {
    /// Set if they were not.
    pub error_code: ErrorCode,
    /// The cause and the remedy.
    pub error_message: Option<Str>,
}

/// Asks how the topics that exist break the rules.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 10022, versions = 0..=0, flexible_from = 0)]
pub struct ListViolationsRequest {
    /// The first topic to look at: empty, or an earlier reply's `next_topic`.
    pub first_topic: Str,
}

/// The violations, in order of topic.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct ListViolationsResponse {
    /// Set if they cannot be listed.
    pub error_code: ErrorCode,
    /// The violations.
    pub violations: Vec<ViolationData>,
    /// Where to go on, if the reply is full.
    pub next_topic: Option<Str>,
}

/// One way in which a topic breaks a rule.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ViolationData {
    /// The topic.
    pub topic: Str,
    /// Its `klamm.owner`, or else its team.
    pub owner: Option<Str>,
    /// The rule.
    pub rule: Str,
    /// Whether that rule only warns.
    pub only_warns: bool,
    /// What is wrong.
    pub problem: Str,
    /// What would pass.
    pub example: Str,
}
