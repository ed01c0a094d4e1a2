//! Writes the table of APIs in `docs/compatibility.md`, and fails when the page is stale.

use std::collections::BTreeMap;

use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use klamm_wire::messages::visit_requests;
use klamm_wire::{Request, RequestVisitor};

use crate::support::*;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/compatibility.md");
const COMMAND: &str = "KLAMM_WRITE_DOCS=1 cargo test --test protocol api_table";
const END: &str = "<!-- End of what is generated -->";
const FIRST_OWN_KEY: i16 = 10_000;

/// The APIs of a Kafka 4.4 broker for which Klamm declares no messages.
const UNDECLARED: &[(i16, &str)] = &[
    (38, "CreateDelegationToken"),
    (39, "RenewDelegationToken"),
    (40, "ExpireDelegationToken"),
    (41, "DescribeDelegationToken"),
    (71, "GetTelemetrySubscriptions"),
    (72, "PushTelemetry"),
    (76, "ShareGroupHeartbeat"),
    (77, "ShareGroupDescribe"),
    (78, "ShareFetch"),
    (79, "ShareAcknowledge"),
    (83, "InitializeShareGroupState"),
    (84, "ReadShareGroupState"),
    (85, "WriteShareGroupState"),
    (86, "DeleteShareGroupState"),
    (87, "ReadShareGroupStateSummary"),
    (88, "StreamsGroupHeartbeat"),
    (89, "StreamsGroupDescribe"),
    (90, "DescribeShareGroupOffsets"),
    (91, "AlterShareGroupOffsets"),
    (92, "DeleteShareGroupOffsets"),
    (93, "StreamsGroupTopologyDescriptionUpdate"),
    (94, "UnregisterController"),
];

/// The name of each API of a Kafka 4.4 broker, by key.
fn kafkas_apis() -> BTreeMap<i16, &'static str> {
    struct Names(BTreeMap<i16, &'static str>);

    impl RequestVisitor for Names {
        fn visit<R: Request>(&mut self) {
            assert_eq!(self.0.insert(R::KEY.0, R::NAME), None, "{} is declared", R::NAME);
        }
    }

    let mut names = Names(UNDECLARED.iter().copied().collect());
    visit_requests(&mut names);
    names.0
}

fn advertised(mut client: Client) -> Vec<ApiVersion> {
    let all = client.ask_at(0, &ApiVersionsRequest::default()).api_keys;
    all.into_iter().filter(|api| api.api_key < FIRST_OWN_KEY).collect()
}

#[test]
fn every_api_that_is_advertised_has_a_name() {
    let (broker, names) = (Broker::any(), kafkas_apis());
    let mut nameless = advertised(broker.connect());
    nameless.retain(|api| !names.contains_key(&api.api_key));
    assert_eq!(nameless, []);
}

#[test]
fn the_page_lists_what_a_node_advertises() {
    let (node, mut names) = (Node::start(&[]), kafkas_apis());
    let mut table = "\n| Key | API | Versions |\n|---|---|---|\n".to_owned();
    for ApiVersion { api_key, min_version, max_version } in advertised(node.connect()) {
        let versions = match min_version == max_version {
            true => min_version.to_string(),
            false => format!("{min_version} to {max_version}"),
        };
        table += &format!("| {api_key} | {} | {versions} |\n", names.remove(&api_key).unwrap());
    }
    let absent: Vec<_> = names.iter().map(|(key, name)| format!("{name} ({key})")).collect();
    table += &format!("\nNot served: {}.\n\n", absent.join(", "));

    let page = std::fs::read_to_string(PAGE).unwrap();
    let start = format!("{COMMAND} -->\n");
    let (before, rest) = page.split_once(&start).expect("the page marks where its table starts");
    let (_, after) = rest.split_once(END).expect("the page marks where its table ends");
    let fresh = format!("{before}{start}{table}{END}{after}");
    if std::env::var_os("KLAMM_WRITE_DOCS").is_some() {
        std::fs::write(PAGE, fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/compatibility.md is stale: run {COMMAND}");
    }
}
