//! Carries the host's reports to the controller.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use klamm_controller::ReportReplicas;
use klamm_metadata::Report;
use klamm_replication::Host;
use tokio::time::sleep;

use crate::clock;
use crate::cluster::Controller;
use crate::fatal::AbortOnPanic;

/// Keeps each entry in the metadata log small, and lets other changes in between.
const REPORTS_PER_OPERATION: usize = 1000;

/// One operation is in flight at a time, and what comes up meanwhile goes in the next.
pub(super) async fn run(host: Host, controller: Controller) {
    let _guard = AbortOnPanic;
    let (broker, epoch) = (controller.node(), controller.broker_epoch());
    loop {
        for reports in next_reports(&host).await.chunks(REPORTS_PER_OPERATION) {
            let operation = ReportReplicas { broker, epoch, reports: reports.to_vec() };
            // The host gives these again, and the rest too, unless an image has settled them.
            let Ok(verdicts) = controller.run(controller.own_terms(), operation).await else {
                break;
            };
            for (report, verdict) in reports.iter().zip(verdicts) {
                host.handle_verdict(report, verdict.map_err(|refusal| refusal.code));
            }
        }
    }
}

async fn next_reports(host: &Host) -> Vec<Report> {
    let mut timer = pin!(sleep(Duration::ZERO));
    poll_fn(|cx| {
        let reports = host.poll_reports(clock::monotonic(), cx.waker());
        if !reports.is_empty() {
            return Poll::Ready(reports);
        }
        if let Some(deadline) = host.poll_deadline() {
            timer.as_mut().reset(clock::instant(deadline).into());
            if timer.as_mut().poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
    })
    .await
}
