//! DescribeTransactions and ListTransactions.

use klamm_wire::messages::list_transactions::ListTransactionsRequest;

use super::*;

#[test]
fn an_id_is_described_with_its_producer_timeout_and_start() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, who) = (client.topic(&[]), client.transactor());
    let empty = TransactionState {
        transactional_id: who.id.clone(),
        transaction_state: "Empty".into(),
        transaction_timeout_ms: FOREVER_MS,
        transaction_start_time_ms: -1,
        producer_id: who.producer.id,
        ..default()
    };
    assert_eq!(client.transaction(&who), empty);
    let before = now().0;
    client.begin(&who, &topic);
    assert!((before..=now().0).contains(&client.transaction(&who).transaction_start_time_ms));

    let unknown = Transactor::new();
    let (error_code, transactional_id) =
        (ErrorCode::TRANSACTIONAL_ID_NOT_FOUND, unknown.id.clone());
    let refusal = TransactionState { error_code, transactional_id, ..default() };
    assert_eq!(client.transaction(&unknown), refusal);
}

#[test]
fn ids_are_listed_by_state_producer_age_and_pattern() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, idle, busy) = (client.topic(&[]), client.transactor(), client.transactor());
    client.begin(&busy, &topic);
    let ours = ListTransactionsRequest {
        producer_id_filters: vec![idle.producer.id, busy.producer.id],
        ..default()
    };
    let mut list = |version, request: &ListTransactionsRequest| {
        lasting(|| {
            let response = client.ask_at(version, request);
            let mut listed = response.transaction_states;
            listed.sort_by_key(|it| it.producer_id);
            let listed = listed.into_iter().map(|it| (it.transactional_id, it.transaction_state));
            response.error_code.into_result()?;
            Ok((Vec::from_iter(listed), response.unknown_state_filters))
        })
    };
    let (empty, ongoing) = ((idle.id.clone(), "Empty".into()), (busy.id.clone(), "Ongoing".into()));
    for version in ListTransactionsRequest::VERSIONS {
        assert_eq!(list(version, &ours), Ok((vec![empty.clone(), ongoing.clone()], vec![])));
        let state_filters = ["Ongoing", "Dead", "empty"].map(Str::from).into();
        let by_state = ListTransactionsRequest { state_filters, ..ours.clone() };
        assert_eq!(list(version, &by_state), Ok((vec![ongoing.clone()], vec!["empty".into()])));
    }
    // An id that has had no transaction counts as having started one in 1970.
    let old = ListTransactionsRequest { duration_filter: 3_600_000, ..ours.clone() };
    assert_eq!(list(1, &old).unwrap().0, [empty]);

    let mut matching = |pattern: &str| {
        let transactional_id_pattern = Some(pattern.into());
        list(2, &ListTransactionsRequest { transactional_id_pattern, ..ours.clone() })
            .map(|it| it.0)
    };
    assert_eq!(matching(&format!(".{}", &busy.id[1..])), Ok(vec![ongoing]));
    assert_eq!(matching(&busy.id[1..]), Ok(vec![]));
    assert_eq!(matching("["), Err(ErrorCode::INVALID_REGULAR_EXPRESSION));
}
