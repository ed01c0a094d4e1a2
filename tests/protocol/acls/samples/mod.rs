//! A request for each API, with the rights that it needs.

mod admin;
mod data;
mod groups;
mod own;

use std::ops::{RangeBounds, RangeInclusive};

pub(super) use admin::metadata_log;
pub(super) use data::{marker, replica_fetch};
use klamm_wire::Request;

use super::table::Listener;
use super::*;

pub(super) fn all() -> Vec<Sample> {
    [admin::all(), data::all(), groups::all(), own::all()].into_iter().flatten().collect()
}

/// One of the things in a [`World`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Thing {
    Cluster,
    Topic,
    DeletedTopic,
    /// A name that no topic has.
    NewTopic,
    AuditTopic,
    Group,
    TransactionalId,
}

type Needs = &'static [(Action, Thing)];

/// What a sample is about.
pub(super) struct World {
    topic: Topic,
    deleted: Topic,
    new: Str,
    group: Str,
    transactor: Transactor,
}

impl World {
    /// Names and ids that nothing has.
    pub(super) fn imagine() -> World {
        let (topic, deleted, transactor) = (Topic::unknown(), Topic::unknown(), Transactor::new());
        World { topic, deleted, new: unique_name(), group: unique_name(), transactor }
    }

    /// A topic, and whatever else `needs` names.
    pub(super) fn make(admin: &mut Client, needs: Needs) -> World {
        let has = |thing| needs.iter().any(|need| need.1 == thing);
        let mut world = World { topic: admin.topic(&[]), ..World::imagine() };
        if has(Thing::DeletedTopic) {
            world.deleted = admin.topic(&[]);
            admin.delete_topic(&world.deleted);
        }
        if has(Thing::Group) {
            world.group = admin.group();
            assert_eq!(admin.commit(&Member::of(&world.group), &world.topic, 0), ErrorCode::NONE);
        }
        if has(Thing::TransactionalId) {
            world.transactor = initialised(admin, &world.transactor);
        }
        world
    }

    pub(super) fn resource(&self, thing: Thing) -> Resource<'_> {
        match thing {
            Thing::Cluster => Resource::CLUSTER,
            Thing::Topic => Resource::topic(&self.topic.name),
            Thing::DeletedTopic => Resource::topic(&self.deleted.name),
            Thing::NewTopic => Resource::topic(&self.new),
            Thing::AuditTopic => Resource::topic(klamm_metadata::AUDIT_TOPIC),
            Thing::Group => Resource::group(&self.group),
            Thing::TransactionalId => Resource::transactional_id(&self.transactor.id),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        let names =
            [&self.topic.name, &self.deleted.name, &self.new, &self.group, &self.transactor.id];
        names.map(Str::to_string).into_iter().chain(self.ids())
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = String> {
        [self.topic.id, self.deleted.id].map(|id| format!("{id:?}")).into_iter()
    }

    /// `text` without what differs between two worlds.
    pub(super) fn masked(&self, text: &str) -> String {
        self.names().fold(text.into(), |text, name| text.replace(&name, "~"))
    }
}

/// A request as its version has it, and the response, both spelled out.
#[derive(Debug)]
pub(super) struct Exchange {
    pub(super) request: String,
    pub(super) response: String,
}

impl Exchange {
    pub(super) fn gives_away(&self, name: &str) -> bool {
        self.response.contains(name) && !self.request.contains(name)
    }
}

type Ask = Box<dyn Fn(&mut Client, &World, i16) -> Exchange>;

pub(super) struct Sample {
    pub(super) key: i16,
    pub(super) name: &'static str,
    pub(super) versions: RangeInclusive<i16>,
    pub(super) needs: Needs,
    pub(super) only_on: Option<Listener>,
    pub(super) ask: Ask,
    refusal: Refusal,
}

/// How a response shows that its request was not let through.
enum Refusal {
    Says(&'static str),
    /// It is a listing, and lacks the last thing that the sample needs a right on.
    Omits,
}

fn sample<R: Request>(needs: Needs, request: fn(&World) -> R) -> Sample {
    let ask = move |client: &mut Client, world: &World, version| {
        let request = R::from_bytes(request(world).to_bytes(version), version).unwrap();
        let response = client.ask_at(version, &request);
        Exchange { request: format!("{request:?}"), response: format!("{response:?}") }
    };
    let (key, name, versions, ask) = (R::KEY.0, R::NAME, R::VERSIONS, Box::new(ask));
    let refusal = Refusal::Says("_AUTHORIZATION_FAILED");
    Sample { key, name, versions, needs, only_on: None, ask, refusal }
}

impl Sample {
    fn at(self, wanted: impl RangeBounds<i16>) -> Sample {
        let mut versions = self.versions.clone().filter(|version| wanted.contains(version));
        let first = versions.next().unwrap();
        Sample { versions: first..=versions.next_back().unwrap_or(first), ..self }
    }

    fn on(self, listener: Listener) -> Sample {
        Sample { only_on: Some(listener), ..self }
    }

    fn listing(self) -> Sample {
        Sample { refusal: Refusal::Omits, ..self }
    }

    fn refused_with(self, words: &'static str) -> Sample {
        Sample { refusal: Refusal::Says(words), ..self }
    }

    pub(super) fn is_refusal(&self, world: &World, exchange: &Exchange) -> bool {
        match (&self.refusal, self.needs.last()) {
            (Refusal::Says(words), _) => exchange.response.contains(words),
            (Refusal::Omits, need) => {
                !exchange.response.contains(world.resource(need.unwrap().1).name)
            }
        }
    }
}
