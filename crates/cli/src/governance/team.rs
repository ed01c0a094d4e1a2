//! `klamm team`.

use anyhow::{Context, Result, ensure};
use klamm_metadata::{AclFilter, DESCRIPTION_SETTING, OWNER_SETTING, Team, unmarked};
use klamm_security::{check_team, is_marked_public};
use klamm_wire::ErrorCode;
use klamm_wire::messages::klamm_governance::{AlterGovernanceRequest, DescribedTeam};
use serde::Serialize;
use serde_json::json;

use super::{find, on_klamm};
use crate::output::{fields, list, note, optional, size, table};
use crate::session::{Options, Session};
use crate::words::principal;
use crate::{parse, units};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  klamm team set sales --prefix sales. --member alice\n  klamm team list"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Add a team, or change one
    #[command(after_help = "Examples:
  klamm team set sales --prefix sales. --member alice --max-partitions 200 --max-bytes 500GiB
  klamm team set sales --remove-member alice --max-bytes unlimited")]
    Set(Changes),
    /// List the teams, with how much of their budgets they use
    #[command(after_help = "Example:\n  klamm team list -o json")]
    List,
    /// Show a team's members and topics
    #[command(after_help = "Example:\n  klamm team describe sales")]
    Describe(Named),
    /// Delete a team, but not its topics
    #[command(after_help = "Example:\n  klamm team delete sales --yes")]
    Delete(Named),
}

#[derive(Debug, clap::Args)]
struct Named {
    /// The team's name
    #[arg(value_parser = parse::name)]
    name: String,
}

#[derive(Debug, clap::Args)]
struct Changes {
    /// The team's name
    #[arg(value_parser = parse::name)]
    name: String,
    /// Give it the names that begin with this; may be repeated
    #[arg(long, value_name = "PREFIX", value_parser = parse::name)]
    prefix: Vec<String>,
    /// Take a prefix from it; may be repeated
    #[arg(long, value_name = "PREFIX")]
    remove_prefix: Vec<String>,
    /// Add a user; may be repeated
    #[arg(long, value_name = "USER", value_parser = parse::name)]
    member: Vec<String>,
    /// Take a user out; may be repeated
    #[arg(long, value_name = "USER")]
    remove_member: Vec<String>,
    /// The most partitions that its topics may have between them, or `unlimited`
    #[arg(long, value_name = "COUNT", value_parser = count_budget)]
    max_partitions: Option<Budget>,
    /// The most that those may hold, counting each partition once, or `unlimited`
    #[arg(long, value_name = "SIZE", value_parser = size_budget)]
    max_bytes: Option<Budget>,
    /// What it does, or how to reach it
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

#[derive(Clone, Copy, Debug)]
struct Budget(Option<u64>);

fn count_budget(text: &str) -> Result<Budget, String> {
    budget(text, |text| text.parse().map_err(|_| "expected a whole number, or unlimited".into()))
}

fn size_budget(text: &str) -> Result<Budget, String> {
    budget(text, units::bytes)
}

fn budget(text: &str, read: fn(&str) -> Result<u64, String>) -> Result<Budget, String> {
    let limit = Some(text.trim()).filter(|text| !text.eq_ignore_ascii_case("unlimited"));
    limit.map(read).transpose().map(Budget)
}

/// A team, and what it uses.
#[derive(Serialize)]
struct Usage {
    #[serde(flatten)]
    team: Team,
    topic_count: i64,
    partitions: u64,
    bytes: u64,
}

impl From<&DescribedTeam> for Usage {
    fn from(it: &DescribedTeam) -> Usage {
        let [partitions, bytes] = [it.partitions, it.bytes].map(|it| it.try_into().unwrap_or(0));
        Usage { team: Team::from(&it.team), topic_count: it.topics, partitions, bytes }
    }
}

impl Usage {
    /// Its partitions and its bytes, as in `12 of 200`.
    fn cells(&self) -> [String; 2] {
        let cell = |used: u64, budget: Option<u64>, show: fn(u64) -> String| match budget {
            Some(budget) if used >= budget => format!("{} of {} (full)", show(used), show(budget)),
            Some(budget) => format!("{} of {}", show(used), show(budget)),
            None => show(used),
        };
        let Team { partitions_max, bytes_max, .. } = self.team;
        [
            cell(self.partitions, partitions_max, |it| it.to_string()),
            cell(self.bytes, bytes_max, size),
        ]
    }
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let session = &args.options.connect().await?;
    let described = on_klamm(session.client.governance().await)?;
    let teams = Vec::from_iter(described.teams.iter().map(Usage::from));
    let named = |name: &str, teams| find("team", name, teams, |it: &Usage| &it.team.name);
    if !described.is_complete {
        note!("You may see only the teams that you are in.");
    }
    match args.action {
        Action::Set(changes) => {
            // A team that cannot be seen would be replaced, not changed.
            ensure!(described.is_complete, "changing a team takes the right to Alter the cluster");
            let present = named(&changes.name, teams).ok().map(|usage| usage.team);
            set(session, present.unwrap_or_default(), changes).await
        }
        Action::List => session.show(&teams, |teams| {
            let rows = teams.iter().map(|usage| {
                let (Usage { team, topic_count, .. }, [partitions, bytes]) = (usage, usage.cells());
                let (members, topics) = (team.members.len().to_string(), topic_count.to_string());
                [team.name.clone(), list(&team.prefixes), members, topics, partitions, bytes]
            });
            table(["NAME", "PREFIXES", "MEMBERS", "TOPICS", "PARTITIONS", "BYTES"], rows)
        }),
        Action::Describe(it) => describe(session, named(&it.name, teams)?).await,
        Action::Delete(it) => delete(session, &named(&it.name, teams)?.team.name).await,
    }
}

async fn set(session: &Session, mut team: Team, changes: Changes) -> Result<()> {
    let (name, is_new) = (&changes.name, team.name.is_empty());
    for prefix in &changes.remove_prefix {
        ensure!(team.prefixes.remove(prefix), "team {name:?} has no prefix {prefix:?}");
    }
    for member in changes.remove_member.iter().map(|typed| principal(typed)) {
        ensure!(team.members.remove(&member), "{member:?} is not in team {name:?}");
    }
    team.name = name.clone();
    team.prefixes.extend(changes.prefix);
    team.members.extend(changes.member.iter().map(|typed| principal(typed)));
    team.partitions_max = changes.max_partitions.map_or(team.partitions_max, |budget| budget.0);
    team.bytes_max = changes.max_bytes.map_or(team.bytes_max, |budget| budget.0);
    team.description = changes.description.map_or(team.description, |text| text.trim().into());

    let failure = format!("cannot set team {name:?}");
    check_team(&team).context(failure.clone())?;
    let request = AlterGovernanceRequest { teams: vec![(&team).into()], ..Default::default() };
    session.client.alter_governance(&request).await.context(failure)?;
    session
        .show(&team, |_| format!("{} team {name:?}.", if is_new { "Added" } else { "Changed" }))?;
    if !changes.member.is_empty()
        && let Err(error) = session.client.acls(&AclFilter::default()).await
        && error.code() == Some(ErrorCode::SECURITY_DISABLED)
    {
        note!("The brokers have no authorizer.class.name, so everyone has the rights of a member.");
    }
    Ok(())
}

#[derive(Serialize)]
struct Described {
    #[serde(flatten)]
    usage: Usage,
    topics: Vec<TeamTopic>,
}

#[derive(Serialize)]
struct TeamTopic {
    name: String,
    partitions: usize,
    public: bool,
    owner: String,
    description: Option<String>,
}

async fn describe(session: &Session, usage: Usage) -> Result<()> {
    let mut topics = session.client.topics().await?;
    let is_owned = |name: &str| usage.team.prefixes.iter().any(|it| unmarked(name).starts_with(it));
    topics.retain(|topic| !topic.internal && is_owned(&topic.name));
    let names = Vec::from_iter(topics.iter().map(|topic| topic.name.as_str()));
    let mut settings = session.client.own_settings_of_each(&names).await?;
    let topics = topics.into_iter().filter_map(|topic| {
        let mut settings = settings.remove(&topic.name)?.ok()?;
        Some(TeamTopic {
            partitions: topic.partitions.len(),
            public: is_marked_public(&topic.name, &settings),
            owner: settings.remove(OWNER_SETTING).unwrap_or_else(|| usage.team.name.clone()),
            description: settings.remove(DESCRIPTION_SETTING),
            name: topic.name,
        })
    });
    session.show(&Described { topics: topics.collect(), usage }, |Described { usage, topics }| {
        let (team, [partitions, bytes]) = (&usage.team, usage.cells());
        let head = fields([
            ("Team", team.name.clone()),
            ("Description", team.description.clone()),
            ("Prefixes", list(&team.prefixes)),
            ("Members", list(&team.members)),
            ("Partitions", partitions),
            ("Bytes", bytes),
        ]);
        let rows = topics.iter().map(|it| {
            let (readers, about) =
                (if it.public { "everyone" } else { "team" }, it.description.as_ref());
            [
                it.name.clone(),
                it.partitions.to_string(),
                readers.into(),
                it.owner.clone(),
                optional(about),
            ]
        });
        format!(
            "{head}\n\n{}",
            table(["TOPIC", "PARTITIONS", "READERS", "OWNER", "DESCRIPTION"], rows)
        )
    })
}

async fn delete(session: &Session, name: &str) -> Result<()> {
    let details = "Its topics stay, with no budgets, and only ACLs then decide who may use them.";
    session.confirm(&format!("delete team {name:?}"), details).await?;
    let request = AlterGovernanceRequest { deleted_teams: vec![name.into()], ..Default::default() };
    let deleted = session.client.alter_governance(&request).await;
    deleted.with_context(|| format!("cannot delete team {name:?}"))?;
    session.show(&json!({ "name": name, "deleted": true }), |_| format!("Deleted team {name:?}."))
}
