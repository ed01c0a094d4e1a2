//! The metadata, for an API that both kinds of listener serve.

use std::sync::Arc;

use klamm_controller::{Operation, Refusal};
use klamm_metadata::Image;

use super::{Controller, Images, Link, Terms};

/// Where a listener reads the metadata and asks for changes to it.
#[derive(Clone)]
pub(crate) enum Desk {
    /// A broker's, whose clients see a change on every live broker once they are answered.
    Broker(Images, Controller),
    /// A controller's, which may be no broker at all. It answers once a change is committed.
    Controller(Link),
}

impl Desk {
    pub(crate) fn image(&self) -> Arc<Image> {
        match self {
            Desk::Broker(images, _) => images.load(),
            Desk::Controller(link) => link.quorum.image(),
        }
    }

    /// Has the controller decide `operation`. After REQUEST_TIMED_OUT it may still take effect.
    pub(crate) async fn run<O: Operation>(
        &self,
        terms: Terms,
        operation: O,
    ) -> Result<O::Outcome, Refusal> {
        match self {
            Desk::Broker(_, controller) => controller.run(terms, operation).await,
            Desk::Controller(link) => {
                let decided = link.decide(terms.origin, terms.validate_only, &operation);
                Ok(link.within(terms.timeout, decided).await?.0)
            }
        }
    }
}
