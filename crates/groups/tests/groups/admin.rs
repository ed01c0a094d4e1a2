//! Describing, listing and deleting groups.

use klamm_groups::GroupFilter;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::{ErrorCode, Str};

use crate::node::Node;
use crate::requests::{Consumer, GROUP, subscription};

impl Node {
    pub(crate) fn list(&mut self, states: &[&str], types: &[&str]) -> Vec<Str> {
        let texts = |texts: &[&str]| texts.iter().map(|&text| text.into()).collect();
        let request =
            ListGroupsRequest { states_filter: texts(states), types_filter: texts(types) };
        let listed = self.run(|groups, _, _| groups.list(&GroupFilter::new(&request)));
        listed.into_iter().map(|group| group.group_id).collect()
    }

    fn delete_group(&mut self) -> Result<(), ErrorCode> {
        self.run(|groups, step, _| groups.delete_group(step, GROUP))
    }
}

#[test]
fn the_protocol_and_subscriptions_are_shown_only_while_stable() {
    let mut node = Node::new();
    let [ada] = node.gather([Consumer::new()]);
    let group = node.describe().unwrap();
    assert_eq!((&*group.protocol_type, &*group.protocol_data), ("consumer", ""));
    assert_eq!(group.members[0].member_metadata, "");

    node.sync(&ada);
    let group = node.describe().unwrap();
    let member = &group.members[0];
    assert_eq!(group.protocol_data, "range");
    assert_eq!((&*member.client_id, &*member.client_host), ("app", "/10.0.0.1"));
    assert_eq!(member.member_metadata, subscription("orders"));
    assert_eq!(member.member_assignment, ada.id().as_bytes());
}

#[test]
fn filters_ignore_letter_case_and_spaces() {
    let mut node = Node::new();
    node.form([Consumer::new()]);
    let mut commit = Consumer::new().commit_request("orders", 1);
    commit.group_id = "manual".into();
    node.send_commit(9, &commit);

    assert_eq!(node.list(&[], &[]), ["billing", "manual"]);
    assert_eq!(node.list(&[" eMPTY ", "nonsense"], &["Classic"]), ["manual"]);
    assert_eq!(node.list(&["Stable"], &[]), ["billing"]);
    assert_eq!(node.list(&[], &["consumer"]).len(), 0);
}

#[test]
fn a_deleted_group_stays_deleted() {
    let mut node = Node::new();
    assert_eq!(node.delete_group(), Err(ErrorCode::GROUP_ID_NOT_FOUND));
    let [ada] = node.form([Consumer::new()]);
    node.commit(&ada, "orders", 1);
    assert_eq!(node.delete_group(), Err(ErrorCode::NON_EMPTY_GROUP));

    node.leave(&[ada.identity()]);
    assert_eq!(node.delete_group(), Ok(()));
    node.restart();
    assert_eq!((node.state(), node.offsets().len()), ("Dead".into(), 0));
}
