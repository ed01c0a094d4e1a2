use super::*;
use crate::{Direction, Level};

/// Each incompatibility as its field and kind.
fn refusals(reader: &Value, writer: &Value) -> Vec<String> {
    let found = parse(reader).cannot_read(&parse(writer));
    found.iter().map(|it| format!("{} {}", it.field, it.kind)).collect()
}

#[test]
fn a_refusal_names_each_field_through_unions_and_arrays() {
    let order = |price: &str, more: &[Value]| {
        let fields = ["price", "tax"].map(|name| json!({"name": name, "type": price}));
        let item = record("Item", [&fields, more].concat().into());
        holding("Order", json!(["null", array(item)]))
    };
    assert_eq!(
        refusals(&order("int", &[json!({"name": "sku", "type": "string"})]), &order("long", &[])),
        [
            "Order.a[].sku READER_FIELD_MISSING_DEFAULT_VALUE",
            "Order.a[].price TYPE_MISMATCH",
            "Order.a[].tax TYPE_MISMATCH",
        ]
    );
    assert!(refusals(&order("double", &[]), &order("long", &[])).is_empty());
}

#[test]
fn a_change_inside_a_reference_is_seen() {
    let order = |amount| try_parse(&holding("Order", json!("Money")), &[holding("Money", amount)]);
    let found = order(json!("int")).unwrap().cannot_read(&order(json!("long")).unwrap());
    assert_eq!(found[0].field, "Order.a.a");
    assert!(found[0].remedy.contains("long can be read as long, float, double"), "{found:?}");
}

#[test]
fn a_failure_is_seen_round_a_cycle() {
    let list = |of: &str| {
        let link = holding("Link", json!(["null", "Node"]));
        record("Node", json!([{"name": "link", "type": link}, {"name": "n", "type": of}]))
    };
    assert!(refusals(&list("long"), &list("int")).is_empty());
    assert_eq!(refusals(&list("int"), &list("long")), ["Node.n TYPE_MISMATCH"]);
}

#[test]
fn a_decimal_keeps_its_scale_and_may_only_widen() {
    assert!(refusals(&decimal(9, 2), &decimal(5, 2)).is_empty());
    assert!(refusals(&json!("bytes"), &decimal(5, 2)).is_empty());
    for reader in [decimal(5, 3), decimal(4, 2)] {
        assert_eq!(refusals(&reader, &decimal(5, 2)), ["value TYPE_MISMATCH"]);
    }
}

#[test]
fn long_chains_and_doubling_types_are_compared_pair_by_pair() {
    for (width, last) in [(1, 5000), (2, 200)] {
        let top = |first| {
            let rungs = Value::from(ladder(first, width, last));
            try_parse(&holding("Top", format!("R{last}").into()), &[rungs]).unwrap()
        };
        let (narrow, wide) = (top(json!("int")), top(json!("long")));
        assert_eq!(wide.cannot_read(&narrow), []);
        assert_eq!(narrow.cannot_read(&wide).len(), 1);
        assert_eq!(wide.changes_since(&narrow).len(), 1);
    }
}

#[test]
fn a_comparison_that_would_be_quadratic_gives_up() {
    let fields =
        Value::from_iter((0..20).map(|it| json!({"name": format!("f{it}"), "type": "int"})));
    let namesakes = (0..200).map(|it| record(&format!("n{it}.R"), fields.clone())).collect();
    assert_eq!(refusals(&namesakes, &namesakes), ["value TOO_COMPLEX"]);
}

#[test]
fn a_level_chooses_the_versions_and_the_directions() {
    use Direction::*;
    let [first, second, new] = ["long", "string", "int"].map(|it| parse(&holding("R", json!(it))));
    let second_and_first: &[_] = &[(2, Backward), (2, Forward), (1, Backward)];
    for (level, expected) in [
        ("NONE", &[][..]),
        ("BACKWARD", &[(2, Backward)]),
        ("BACKWARD_TRANSITIVE", &[(2, Backward), (1, Backward)]),
        ("FORWARD", &[(2, Forward)]),
        ("FORWARD_TRANSITIVE", &[(2, Forward)]),
        ("FULL", &[(2, Backward), (2, Forward)]),
        ("FULL_TRANSITIVE", second_and_first),
    ] {
        let conflicts = level.parse::<Level>().unwrap().judge(&new, [(2, &second), (1, &first)]);
        let found = Vec::from_iter(conflicts.iter().map(|it| (it.version, it.direction)));
        assert_eq!(found, expected, "{level}");
    }
    let told = Level::ForwardTransitive.judge(&first, [(2, &first), (1, &new)])[0].to_string();
    assert!(told.starts_with("R.a: the writer has long"), "{told}");
    assert!(told.contains("the reader is version 1 and the writer is the new schema"), "{told}");
    assert!("SIDEWAYS".parse::<Level>().is_err());
}
