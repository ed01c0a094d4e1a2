use super::*;
use crate::varint::put_signed;

fn encode(schema: &Value, value: &Value) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    parse(schema).encode(value, None, &mut out).map(|()| out).map_err(|it| it.0)
}

#[test]
fn a_union_is_plain_or_wrapped_and_takes_the_closest_branch() {
    let union =
        json!(["null", "float", "double", "long", "string", {"type": "map", "values": "string"}]);
    for (value, branch) in [
        (json!(null), 0),
        (json!({"float": 1}), 1),
        (json!(0.1), 2),
        (json!(1), 3),
        (json!("NaN"), 4),
        (json!({"string": "a"}), 4),
        (json!({"key": "a"}), 5),
    ] {
        assert_eq!(encode(&union, &value).unwrap()[0], branch * 2, "{value}");
    }
    for value in [json!(0.1), json!({"key": "a"}), json!({"map": {"string": "a"}})] {
        assert_eq!(parse(&union).decode(&encode(&union, &value).unwrap()), Ok(value));
    }
}

#[test]
fn a_field_that_is_left_out_takes_its_default_or_null() {
    let schema = record(
        "R",
        json!([
            {"name": "a", "type": decimal(4, 2), "default": "\u{1}"},
            {"name": "b", "type": ["string", "null"]},
        ]),
    );
    let payload = encode(&schema, &json!({})).unwrap();
    assert_eq!(parse(&schema).decode(&payload), Ok(json!({"a": "0.01", "b": null})));
}

#[test]
fn a_decimal_is_exact_or_refused() {
    let schema = decimal(5, 2);
    for (value, bytes, shown) in [
        (json!("1.28"), &[0, 0x80][..], "1.28"),
        (json!(-1.28), &[0x80], "-1.28"),
        (json!("-1.290"), &[0xff, 0x7f], "-1.29"),
        (json!("-0"), &[0], "0.00"),
        (json!("5e-2"), &[5], "0.05"),
        (json!(100), &[0x27, 0x10], "100.00"),
    ] {
        let payload = encode(&schema, &value).unwrap();
        assert_eq!(&payload[1..], bytes, "{value}");
        assert_eq!(parse(&schema).decode(&payload), Ok(json!(shown)));
    }
    for value in ["0.001", "1000", "1e2000000000", "", "-", "1.2.3", "one"] {
        assert!(encode(&schema, &json!(value)).is_err(), "{value}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_named_and_not_quoted() {
    let schema = holding("Order", json!(["null", array(holding("Item", json!("int")))]));
    for (value, told) in [
        (
            json!({"a": [{"a": 1}, {"a": "secret"}]}),
            "Order.a[1].a: expected int, and this string does not fit",
        ),
        (
            json!({"a": [{"a": 1_u64 << 31}]}),
            "Order.a[0].a: expected int, and this number does not fit",
        ),
        (json!({"a": [{}]}), "Order.a[0].a: it is missing, and has no default"),
        (json!({"b": 1}), "Order: there is no field \"b\""),
        (json!({"a": true}), "Order.a: expected null | array, and this boolean does not fit"),
    ] {
        assert_eq!(encode(&schema, &value), Err(told.to_owned()));
    }
}

#[test]
fn a_damaged_payload_is_refused_with_its_field() {
    let symbols = json!({"type": "enum", "name": "E", "symbols": ["A"]});
    for (of, payload, told) in [
        (json!("string"), &[2, 0xff][..], "R.a: a string is not UTF-8"),
        (json!("string"), &[4, b'a'], "R.a: the record ends before"),
        (json!("bytes"), &[1], "R.a: a length is negative"),
        (json!("boolean"), &[2], "R.a: a boolean"),
        (json!("int"), &[0xff, 0xff, 0xff, 0xff, 0x10], "R.a: an int is longer"),
        (json!("long"), &[0xff; 11], "R.a: an integer is cut short, or longer"),
        (json!("long"), &[0, 0], "R: the value ends with 1 bytes left over"),
        (symbols, &[2], "R.a: the index is of none of the enum's"),
        (json!(["null"]), &[1], "R.a: the index is of none of the union's"),
        (array(json!("boolean")), &[4, 0, 7, 0], "R.a[1]: a boolean"),
        (array(json!("int")), &[1, 4, 0, 0], "R.a: a block of items is not of the size"),
    ] {
        let refusal = parse(&holding("R", of)).check(payload).unwrap_err();
        assert!(refusal.0.starts_with(told), "{refusal}");
    }
    assert_eq!(parse(&array(json!("int"))).decode(&[1, 2, 6, 2, 8, 0]), Ok(json!([3, 4])));
}

#[test]
fn a_few_bytes_cannot_ask_for_much_work() {
    let mut countless = Vec::new();
    put_signed(i64::MAX, &mut countless);
    countless.push(0);
    for items in [json!("null"), record("Empty", json!([])), json!("int")] {
        assert!(parse(&array(items)).check(&countless).is_err());
    }
    let doubling = try_parse(&json!("R60"), &[ladder(json!("null"), 2, 60).into()]).unwrap();
    assert_eq!(doubling.check(&[]), Ok(()));
    assert!(doubling.decode(&[]).unwrap_err().0.contains("far more work"));
    assert!(parse(&holding("R", json!("R"))).check(&[]).unwrap_err().0.contains("levels deep"));
}

#[test]
fn nesting_is_bounded_in_each_direction() {
    let list = holding("Node", json!(["null", "Node"]));
    let nested = |depth| (0..depth).fold(json!(null), |inner, _| json!({"a": inner}));
    let payload = encode(&list, &nested(100)).unwrap();
    assert_eq!(parse(&list).decode(&payload), Ok(nested(100)));
    assert!(encode(&list, &nested(101)).unwrap_err().contains("levels deep"));
    assert!(parse(&list).check(&[2; 100_000]).unwrap_err().0.contains("levels deep"));

    // Either branch fits until the very bottom.
    let twins = holding("A", json!(["A", holding("B", json!(["A", "B"]))]));
    assert!(encode(&twins, &nested(60)).unwrap_err().contains("far more work"));
}
