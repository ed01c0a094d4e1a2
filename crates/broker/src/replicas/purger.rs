//! Asks the controller to purge deleted topics when a disk here runs short.

use std::time::Duration;

use klamm_controller::PurgeTopics;
use klamm_replication::Host;
use tokio::time::sleep;

use crate::blocking;
use crate::cluster::{Controller, Images};
use crate::fatal::AbortOnPanic;

/// It is also the time that erased logs have to show as free space.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn run(host: Host, images: Images, controller: Controller) {
    let _guard = AbortOnPanic;
    loop {
        let image = images.load();
        if image.retired_topics().len() == 0 {
            if images.pass(&image).await {
                continue;
            }
            return;
        }
        sleep(CHECK_INTERVAL).await;
        let host = host.clone();
        let ids = Vec::from_iter(blocking::run(move || host.topics_in_the_way()).await);
        if ids.is_empty() {
            continue;
        }
        let (terms, image) = (controller.own_terms(), images.load());
        let results = controller.run_each(terms, ids.len(), PurgeTopics(ids.clone())).await;
        let purged = ids.into_iter().zip(results).filter(|(_, result)| result.is_ok());
        for retired in purged.filter_map(|(id, _)| image.retired_topic(id)) {
            let name = &retired.topic.name;
            tracing::warn!("deleted topic {name} can no longer be restored: a disk ran short");
        }
    }
}
