use serde_json::{Value, json};

use super::*;

const ORDER: &str = r#"syntax = "proto3"; package shop;
    import "google/protobuf/any.proto"; import "google/protobuf/timestamp.proto";
    message Order {
      uint64 order_id = 1; repeated Item items = 2; map<int32, State> states = 3; bytes key = 4;
      oneof pay { string card = 5; float cash = 6; }
      google.protobuf.Timestamp at = 7; google.protobuf.Any extra = 8; Order next = 9;
      message Item { sint32 count = 1; repeated fixed32 codes = 2; }
    }
    enum State { OPEN = 0; DONE = 1; }"#;

fn encode(schema: &Schema, value: &Value, message: Option<&str>) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    schema.encode(value, message, &mut out).map(|()| out).map_err(|it| it.0)
}

#[test]
fn json_comes_back_as_it_went_in() {
    let schema = parse(ORDER);
    for extra in [
        json!({"@type": "x/shop.Order.Item", "count": 1, "codes": []}),
        json!({"@type": "x/google.protobuf.Timestamp", "value": "1970-01-01T00:00:01Z"}),
        json!({"@type": "x/Unknown", "value": "AQI="}),
    ] {
        let order = json!({
            "order_id": u64::MAX, "items": [{"count": 0, "codes": [1, 2]}], "key": "/w==",
            "states": {"-1": "DONE", "2": 9}, "cash": 0.1, "at": "2026-01-02T03:04:05Z", "extra": extra,
        });
        assert_eq!(schema.decode(&encode(&schema, &order, None).unwrap()), Ok(order));
    }
    assert_eq!(
        encode(&schema, &json!({"orderId": "150", "card": null}), None),
        Ok(vec![0, 8, 0x96, 1])
    );
}

#[test]
fn indexes_select_the_message() {
    let schema = parse(ORDER);
    for name in ["Order.Item", "shop.Order.Item"] {
        assert_eq!(encode(&schema, &json!({"count": -1}), Some(name)), Ok(vec![4, 0, 2, 8, 1]));
    }
    assert!(
        encode(&schema, &json!({}), Some("Item")).unwrap_err().ends_with("only: Order, Order.Item")
    );
    assert_eq!(schema.check(&[2, 0]), Ok(()));
    // The map's entry is at 0 inside the order.
    for indexes in
        [&[][..], &[1], &[2], &[2, 2], &[2, 1], &[4, 0, 0], &[4, 0, 4], &[0xfe, 0xff, 0x7f, 0]]
    {
        assert!(
            schema.check(indexes).unwrap_err().0.starts_with("the message indexes"),
            "{indexes:?}"
        );
    }
}

#[test]
fn a_value_that_does_not_fit_is_named_and_not_quoted() {
    let schema = parse(ORDER);
    for (value, told) in [
        (
            json!({"items": [{"count": "secret"}]}),
            "Order.items[0].count: expected sint32, and this string does not fit",
        ),
        (json!({"order_id": -1}), "Order.order_id: expected uint64, and this number does not fit"),
        (
            json!({"at": "secret"}),
            "Order.at: expected google.protobuf.Timestamp, and this string does not fit",
        ),
        (json!({"states": {"secret": 1}}), "Order.states{}: a key is no int32"),
        (json!({"card": "", "cash": 1}), "Order.cash: card is set too, and oneof pay takes one"),
        (json!({"total": 1}), "Order: there is no field \"total\""),
    ] {
        assert_eq!(encode(&schema, &value, None), Err(told.to_owned()));
    }
    let strict = parse("message M { required int32 a = 1; required int32 b = 2; }");
    assert_eq!(
        encode(&strict, &json!({"a": 1}), None),
        Err("M.b: it is required, and missing".into())
    );
}

#[test]
fn a_damaged_payload_is_refused_with_its_field() {
    let schema = parse(ORDER);
    for (body, told) in [
        (&[0x2a, 1, 0xff][..], "Order.card: a string is not UTF-8"),
        (&[0x2a, 2, b'a'], "Order.card: the record ends before"),
        (&[0x0a, 0], "Order.order_id: it is encoded as another type"),
        (&[0x12, 3, 0x12, 1, 0], "Order.items.codes: the last of its numbers is cut short"),
        (&[0], "Order: a field's number is out of range"),
        (&[0x7c], "Order: a field has no valid wire type"),
        (&[0x7b], "Order: an integer is cut short"),
    ] {
        let refusal = schema.check(&[&[0], body].concat()).unwrap_err();
        assert!(refusal.0.starts_with(told), "{refusal}");
    }
    assert_eq!(schema.check(&[0, 0x78, 1, 0x7b, 0x7c]), Ok(()), "unknown fields are allowed");
}

#[test]
fn what_passes_the_check_is_what_the_library_decodes() {
    let schema = parse(ORDER);
    let order = json!({"order_id": 300, "items": [{"count": 1, "codes": [1]}], "states": {"1": 1}, "next": {"card": "é"}});
    let (sound, mut random) = (encode(&schema, &order, None).unwrap(), fastrand::Rng::with_seed(1));
    let mut passed = 0;
    for _ in 0..5000 {
        let mut payload = sound.clone();
        payload[random.usize(1..sound.len())] = random.u8(..);
        if schema.check(&payload).is_ok() {
            schema.decode(&payload).unwrap();
            passed += 1;
        }
    }
    assert!((500..4500).contains(&passed), "{passed}");
}

#[test]
fn nesting_is_bounded_in_each_direction() {
    let schema = parse(ORDER);
    let nested = |depth| (1..depth).fold(json!({}), |inner, _| json!({"next": inner}));
    let deepest = encode(&schema, &nested(100), None).unwrap();
    schema.decode(&deepest).unwrap();
    assert!(encode(&schema, &nested(101), None).unwrap_err().contains("levels deep"));
    assert!(
        schema.check(&[&[0], &[0x7b; 100_000][..]].concat()).unwrap_err().0.contains("levels deep")
    );

    let counted = |tag: u8, body: &[u8]| {
        let mut field = vec![tag];
        prost::encoding::encode_varint(body.len() as u64, &mut field);
        [&field, body].concat()
    };
    let pack =
        |url: &str, body: &[u8]| [counted(0x0a, url.as_bytes()), counted(0x12, body)].concat();
    for depth in [97, 1000] {
        let core = pack("x/shop.Order", &deepest[1..]);
        let any = (0..depth).fold(core, |inner, _| pack("x/google.protobuf.Any", &inner));
        let payload = [vec![0], counted(0x42, &any)].concat();
        assert!(schema.decode(&payload).unwrap_err().0.contains("levels deep"));
    }
}
