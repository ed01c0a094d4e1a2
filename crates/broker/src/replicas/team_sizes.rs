//! Measures the teams' partitions that this broker leads, and tells the controller.

use std::sync::Arc;

use klamm_controller::ReportTeamBytes;
use klamm_metadata::{Image, Team, TeamBytes};
use klamm_replication::Host;
use klamm_security::{MEASURE_INTERVAL, TeamSizes};
use klamm_wire::{NodeId, PartitionId};
use tokio::time::sleep;

use crate::cluster::{Controller, Images};
use crate::fatal::AbortOnPanic;
use crate::{blocking, clock};

/// In a cluster with no team, this only waits for the next image.
pub(super) async fn run(host: Host, images: Images, controller: Controller) {
    let _guard = AbortOnPanic;
    let (broker, epoch) = (controller.node(), controller.broker_epoch());
    let mut sizes = TeamSizes::default();
    loop {
        let image = images.load();
        if image.teams().is_empty() && image.teams().report_of(broker).is_empty() {
            if !images.pass(&image).await {
                return;
            }
            continue;
        }
        let host = host.clone();
        let report;
        (report, sizes) =
            blocking::run(move || (measure(&mut sizes, &host, &image, broker), sizes)).await;
        if let Some(bytes) = report {
            // If it does not arrive, the next measurement finds it due again.
            _ = controller
                .run(controller.own_terms(), ReportTeamBytes { broker, epoch, bytes })
                .await;
        }
        sleep(MEASURE_INTERVAL).await;
    }
}

fn measure(sizes: &mut TeamSizes, host: &Host, image: &Image, broker: NodeId) -> Option<TeamBytes> {
    let mut led: Vec<(&Team, _, _)> = Vec::new();
    for team in image.teams().iter().map(Arc::as_ref) {
        for topic in team.topics(image) {
            for (index, _) in topic.partitions().filter(|(_, state)| state.leader == Some(broker)) {
                let id = PartitionId { topic: topic.id, index };
                led.extend(
                    host.get(id).map(|hosted| (team, id, hosted.replica.log().size_bytes())),
                );
            }
        }
    }
    sizes.measure(broker, image.teams(), led, clock::monotonic())
}
