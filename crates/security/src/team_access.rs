//! What a team's members, and everyone else, may do under its prefixes. ACLs come first.

use klamm_metadata::{
    Action, Image, Overrides, PUBLIC_MARK, PUBLIC_SETTING, Resource, ResourceType, SCHEMAS_TOPIC,
    is_internal_topic, split_subject,
};

use crate::Verdict;

/// What anyone may do to what is public.
const READING: [Action; 3] = [Action::Read, Action::Describe, Action::DescribeConfigs];

/// Whether the team that owns a resource lets `principal` do `action` to it, if any team does.
///
/// The subjects `T-key` and `T-value` are as public as the topic `T`.
pub(crate) fn team_verdict<'a>(
    image: &'a Image,
    principal: &str,
    action: Action,
    Resource { kind, name }: Resource<'_>,
) -> Option<Verdict<'a>> {
    // A team has its prefixes in every context.
    let name = if kind == ResourceType::Subject { split_subject(name).1 } else { name };
    let topic = match kind {
        ResourceType::Topic if !is_internal_topic(name) && name != SCHEMAS_TOPIC => Some(name),
        ResourceType::Group | ResourceType::TransactionalId => None,
        ResourceType::Subject => {
            name.strip_suffix("-value").or(name.strip_suffix("-key")).or(Some(name))
        }
        _ => return None,
    };
    let team = image.teams().owner_of(name)?;
    // A prefix may end inside `-value`, and then the topic is not this team's to publish.
    let is_own = |topic: &str| image.teams().owner_of(topic).is_some_and(|it| it.name == team.name);
    Some(if team.members.contains(principal) {
        Verdict::TeamMember(&team.name)
    } else if READING.contains(&action)
        && topic.is_some_and(|it| is_public(image, it) && is_own(it))
    {
        Verdict::TeamPublic(&team.name)
    } else {
        Verdict::TeamOnly(&team.name)
    })
}

/// Whether a team's topic with this name and these settings is public.
pub fn is_marked_public(name: &str, overrides: &Overrides) -> bool {
    overrides.get(PUBLIC_SETTING).map_or(name.starts_with(PUBLIC_MARK), |value| value == "true")
}

/// The topic need not exist.
fn is_public(image: &Image, name: &str) -> bool {
    is_marked_public(name, image.topic_named(name).map_or(&Overrides::new(), |it| &it.overrides))
}

/// Whether `principal` is a member of any team.
pub fn is_in_a_team(image: &Image, principal: &str) -> bool {
    image.teams().iter().any(|team| team.members.contains(principal))
}

#[cfg(test)]
mod tests {
    use klamm_metadata::{ConfigScope, Record, Team};
    use klamm_wire::{TopicId, Uuid};

    use super::*;

    fn image() -> Image {
        let (prefixes, members) =
            (["sales.".into(), "_".into()].into(), ["User:ann".into()].into());
        let team = Team { name: "sales".into(), prefixes, members, ..Team::default() };
        let mut records = vec![Record::Team(team.into())];
        for (id, name, is_public) in [(1, "sales.open", "true"), (2, "public.sales.shut", "false")]
        {
            let (id, overrides) =
                (TopicId(Uuid(id)), [(PUBLIC_SETTING.into(), is_public.into())].into());
            records.push(Record::Topic { id, name: name.into() });
            records.push(Record::Overrides { scope: ConfigScope::Topic(id), overrides });
        }
        let mut image = Image::default();
        records.iter().for_each(|record| image.apply(record).unwrap());
        image
    }

    #[test]
    fn members_may_do_anything_and_others_only_read_what_is_public() {
        let image = image();
        let topic = Resource::topic;
        for (thing, is_public) in [
            (topic("sales.new"), false),
            (topic("private.sales.new"), false),
            (topic("public.sales.new"), true),
            (topic("sales.open"), true),
            (topic("public.sales.shut"), false),
            (Resource::group("public.sales.app"), false),
            (Resource::transactional_id("sales.open"), false),
            (Resource::subject("sales.open-value"), true),
            (Resource::subject("public.sales.shut-key"), false),
            (Resource::subject("public.sales.Order"), true),
            (Resource::subject("sales.Order"), false),
            (Resource::subject(":.test:sales.Order"), false),
        ] {
            for &action in Action::ALL {
                let verdict = |principal| team_verdict(&image, principal, action, thing).unwrap();
                assert_eq!(verdict("User:ann"), Verdict::TeamMember("sales"));
                let is_reading =
                    matches!(action, Action::Read | Action::Describe | Action::DescribeConfigs);
                assert_eq!(
                    verdict("User:bob").allows(),
                    is_public && is_reading,
                    "{action} {thing:?}"
                );
            }
        }
    }

    #[test]
    fn no_team_owns_the_cluster_or_its_own_topics() {
        let user = Resource { kind: ResourceType::User, name: "sales.ann" };
        for resource in
            [Resource::CLUSTER, Resource::topic("__klamm_audit"), Resource::topic("sales"), user]
        {
            assert_eq!(team_verdict(&image(), "User:ann", Action::Read, resource), None);
        }
    }
}
