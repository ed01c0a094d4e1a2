//! Describing, listing and deleting groups.

use klamm_wire::messages::list_groups::ListGroupsRequest;

use super::*;

pub(in crate::play) const STEPS: &[Step] = &[
    step::<DescribeGroupsRequest>(4, describe),
    step::<ListGroupsRequest>(2, list),
    step::<DeleteGroupsRequest>(2, delete),
];

const STATES: &[&str] = &[
    "Stable",
    "Empty",
    "CompletingRebalance",
    "Reconciling",
    "Assigning",
    "stable",
    " Empty ",
    "Odd",
];

fn describe(play: &mut Play<'_>) -> Played {
    play.compare(&DescribeGroupsRequest {
        groups: several_names(play),
        include_authorized_operations: play.dice.flip(),
    })
}

fn list(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let filter = |words| {
        if dice.flip() { dice.several(|| dice.pick::<&str>(words).into()) } else { Vec::new() }
    };
    play.compare(&ListGroupsRequest {
        states_filter: filter(STATES),
        types_filter: filter(&["classic", "consumer", "Consumer", "share", "odd"]),
    })
}

fn delete(play: &mut Play<'_>) -> Played {
    play.compare(&DeleteGroupsRequest { groups_names: several_names(play) })
}
