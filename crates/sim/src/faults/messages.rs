//! Faults of the network. Each ends by itself.

use std::ops::Range;

use klamm_wire::NodeId;

use crate::network::{Effect, Place, Trouble};
use crate::plan::{Plan, pick};
use crate::stage::{Stage, note};

/// Cuts `victim` off from everything, from the other brokers, from one, or from the controller.
pub(super) fn isolate(victim: NodeId, plan: &Plan, stage: &mut Stage) {
    let brokers = plan.nodes().filter(|&node| node != victim).map(|node| Some(Place::Broker(node)));
    let mut others: Vec<_> = brokers.collect();
    match stage.random.u8(..5) {
        0 => others = vec![None],
        1 => others = vec![Some(Place::Controller)],
        2 if !plan.is_alone() => others = vec![pick(&mut stage.random, &others)],
        3 => others.push(Some(Place::Controller)),
        _ => {}
    }
    let victim = Some(Place::Broker(victim));
    let (sends, hears) = pick(&mut stage.random, &[(false, false), (false, true), (true, false)]);
    let effect = pick(&mut stage.random, &[Effect::Cut, Effect::Hold]);
    let outward = others.iter().filter(|_| !sends).map(|&other| (victim, other));
    let inward = others.iter().filter(|_| !hears).map(|&other| (other, victim));
    disturb(outward.chain(inward), effect, 300..6000, stage);
}

pub(super) fn delay(victim: NodeId, stage: &mut Stage) {
    let victim = Some(Place::Broker(victim));
    let routes = [(victim, None), (None, victim), (Some(Place::Controller), victim), (None, None)];
    let route = pick(&mut stage.random, &routes);
    let most = if stage.random.bool() { 10..200 } else { 200..2500 };
    disturb([route], Effect::Delay(stage.millis(most)), 500..4000, stage);
}

pub(super) fn make_flaky(stage: &mut Stage) {
    disturb([(None, None)], Effect::Flaky, 500..5000, stage);
}

/// Keeps a leader's proposal on its way for a while, though too briefly to have the leader fenced.
pub(super) fn hold_reports(leader: NodeId, stage: &mut Stage) {
    let route = (Some(Place::Broker(leader)), Some(Place::Controller));
    disturb([route], Effect::Hold, 100..1400, stage);
}

/// Keeps what a leader appends next from its followers, while clients still hear from it.
pub(super) fn cut_followers(leader: NodeId, plan: &Plan, stage: &mut Stage) {
    let routes = plan.nodes().map(|node| (Some(Place::Broker(leader)), Some(Place::Broker(node))));
    disturb(routes, Effect::Cut, 20..40, stage);
}

fn disturb(
    routes: impl IntoIterator<Item = (Option<Place>, Option<Place>)>,
    effect: Effect,
    millis: Range<u64>,
    stage: &mut Stage,
) {
    let until = stage.time() + stage.millis(millis);
    for (from, to) in routes {
        let trouble = Trouble { from, to, effect, until };
        note!(stage, "{trouble:?}");
        stage.network.disturb(trouble);
    }
}
