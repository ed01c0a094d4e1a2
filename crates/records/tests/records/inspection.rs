//! Validation that also looks at what records hold.

use klamm_records::{BatchBuilder, Compression, Header, Record, Rules, inspect, inspect_if_cheap};
use klamm_wire::ErrorCode;

use crate::support::*;

#[test]
fn an_inspector_sees_each_record_whole_under_every_codec_and_its_refusals_are_named() {
    let values = ["good".to_owned(), "bad".into(), "long".repeat(100_000), "bad".into()];
    for compression in Compression::ALL {
        let mut builder = BatchBuilder::new(compression);
        for value in &values {
            let header = Header { key: b"name", value: None };
            builder.push(NOW, None, Some(value.as_bytes()), &[header]);
        }
        let bytes = builder.build().to_bytes();

        let mut seen = Vec::new();
        let refusal = inspect(&bytes, &Rules::default(), NOW, &mut |record| {
            assert_eq!(record.headers.len(), 1);
            seen.push(String::from_utf8(record.value.unwrap().into()).unwrap());
            if record.value == Some(b"bad") { Err("it is bad".into()) } else { Ok(()) }
        })
        .unwrap_err();

        assert!(seen == values, "{compression}");
        assert_eq!(refusal.code(), ErrorCode::INVALID_RECORD);
        assert_eq!(refusal.to_string(), "record 1 of the batch is refused: it is bad");
        assert_eq!(Vec::from_iter(refusal.record_errors().iter().map(|it| it.index)), [1, 3]);
        let passed = inspect(&bytes, &Rules::default(), NOW, &mut |_| Ok(())).unwrap();
        assert_eq!(passed.to_bytes(), bytes);
    }
}

#[test]
fn a_batch_that_is_inspected_must_still_be_sound() {
    let sound = at_times(Compression::None, &[0, 0]).build();
    for count in [1, 3] {
        let bytes = with_body(Compression::None, count, sound.slices()[1]);
        let refusal = inspect(&bytes, &Rules::default(), NOW, &mut |_| Ok(())).unwrap_err();
        assert_eq!(refusal, refuse(&bytes, &Rules::default()));
    }
}

#[test]
fn inspection_ends_once_enough_records_are_named() {
    let bytes = at_times(Compression::Lz4, &[0; 1000]).build().to_bytes();
    let mut calls = 0;
    let mut refuse_all = |_: &Record<'_>| {
        calls += 1;
        Err(String::new())
    };
    let outcome = inspect_if_cheap(&bytes, &Rules::default(), NOW, &mut refuse_all);
    assert_eq!((outcome.unwrap().unwrap_err().record_errors().len(), calls), (256, 256));
}
