//! DescribeBrokers, which is Klamm's own. It is answered while there is no controller.

use klamm_metadata::{Action, Resource};
use klamm_wire::messages::klamm_admin::{
    DescribeBrokersRequest as Request, DescribeBrokersResponse as Response, DescribedBroker,
};

use crate::api::{Api, Caller};
use crate::cluster::Images;

pub(super) struct DescribeBrokers {
    pub(super) images: Images,
}

impl Api for DescribeBrokers {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, _: Request) -> Response {
        if let Err(refusal) = caller.check(Action::Describe, Resource::CLUSTER) {
            return Response { error_code: refusal.code, ..Response::default() };
        }
        let image = self.images.load();
        let brokers = image.brokers().map(|broker| DescribedBroker {
            broker_id: broker.id.0,
            tags: broker.tags.iter().map(|tag| tag.as_str().into()).collect(),
            is_fenced: broker.fenced,
            is_stopping: broker.stopping,
            drain: broker.drain.code(),
            online_directories: broker.directories.len() as i32,
        });
        Response { brokers: brokers.collect(), ..Response::default() }
    }
}
