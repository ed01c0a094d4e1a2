//! ListDeletedTopics. It lists those that the caller may describe.

use std::cmp::Reverse;

use klamm_metadata::{Action, Resource, RetiredTopic};
use klamm_wire::messages::klamm_admin::{
    ListDeletedTopicsRequest as Request, ListDeletedTopicsResponse as Response, RestorableTopic,
};

use crate::api::{Api, Caller};
use crate::cluster::Images;

pub(super) struct ListDeletedTopics {
    pub(super) images: Images,
}

impl Api for ListDeletedTopics {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, _: Request) -> Response {
        let image = self.images.load();
        let mut retired: Vec<_> = image.retired_topics().map(|it| &**it).collect();
        retired.retain(|it| caller.could(Action::Describe, Resource::topic(&it.topic.name)));
        retired.sort_by_key(|&it| (&it.topic.name, Reverse(it.retirement.decided_on)));
        let describe = |RetiredTopic { topic, retirement }: &RetiredTopic| RestorableTopic {
            name: (*topic.name).into(),
            topic_id: topic.id.0,
            partitions: topic.partition_count(),
            deleted_at: retirement.at.0,
            purge_at: retirement.purge_at.0,
            deleted_by: retirement.by.as_str().into(),
        };
        Response { topics: retired.into_iter().map(describe).collect(), ..Response::default() }
    }
}
