use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto};

use super::*;
use crate::{Change, ChangeKind};

/// Every kind of declaration, as it is stored.
const STORED: &str = include_str!("stored.proto");

#[test]
fn text_and_descriptor_give_one_stored_form() {
    let written = format!("\u{feff}// {{\n{}", STORED.replace(".io.confluent.shop.", ""));
    let schema = parse(&written.replace('\n', " /* } */\r\n"));
    assert_eq!(schema.canonical(), STORED);
    assert_eq!(parse(STORED).canonical(), STORED);
    let from_descriptor = parse(&format!("{}\n", schema.serialized().unwrap()));
    assert_eq!(from_descriptor.canonical(), STORED);
    assert_eq!(from_descriptor.normalized(), schema.normalized());
    assert_eq!(parse(&schema.normalized()).canonical(), schema.normalized());
}

#[test]
fn normalizing_sorts_fields_and_moves_no_message() {
    let [a, b] = ["map<int32, bool> a = 1;", "map<int32, bool> b = 2;"];
    let [first, second] = [(a, b), (b, a)].map(|(early, late)| {
        parse(&proto3(&format!("message M {{ {early} message N {{ int32 n = 1; }} {late} }}")))
    });
    assert_ne!(first.canonical(), second.canonical());
    assert_eq!(first.normalized(), second.normalized());
    let decoded = parse(&second.normalized()).decode(&[4, 0, 2, 8, 7]);
    assert_eq!(decoded, Ok(serde_json::json!({"n": 7})));
}

#[test]
fn a_map_that_java_spells_out_is_a_map() {
    let spelled = "message M { repeated .M.TagsEntry tags = 1; \
        message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; } }";
    let plain = parse(&proto3("message M { map<string, int32> tags = 1; }"));
    assert_eq!(parse(&proto3(spelled)).canonical(), plain.canonical());
}

#[test]
fn every_built_in_file_can_be_imported() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval \
        latlng localized_text money month phone_number postal_address quaternion timeofday";
    let others = "confluent/meta confluent/type/decimal confluent/type/variant \
        confluent/types/decimal google/protobuf/api google/protobuf/struct";
    let google = google.split(' ').map(|stem| format!("google/type/{stem}"));
    let names = google.chain(others.split(' ').map(str::to_owned));
    parse(&String::from_iter(names.map(|name| format!("import '{name}.proto';"))));

    let unimported =
        parse("message M { optional int32 a = 1 [(confluent.field_meta).doc = 'a']; }");
    assert!(unimported.canonical().contains("import \"confluent/meta.proto\";"));
}

#[test]
fn a_type_is_seen_through_any_number_of_public_imports() {
    // Each file exports the two before it, so the paths to the first are exponentially many.
    let names = Vec::from_iter((0..100).map(|it| format!("f{it}")));
    let mut texts = vec![parse("message Base {}").serialized().unwrap(), "package p;".to_owned()];
    texts.extend(
        names.windows(2).map(|it| format!("import public '{}'; import public '{}';", it[0], it[1])),
    );
    let imports = Vec::from_iter(names.iter().zip(&texts).map(|(name, text)| (&**name, &**text)));
    let schema = try_parse("import 'f99'; message M { optional Base a = 1; }", &imports).unwrap();
    assert_eq!(schema.canonical().matches("import").count(), 1);
}

#[test]
fn a_malformed_schema_is_refused_with_the_place_and_the_cause() {
    for (text, cause) in [
        (" \n", "the schema is empty"),
        ("garbage0", "neither .proto text nor"),
        ("// New.\nedition = \"2023\";", "editions are not supported"),
        ("message M {\n optional int32 a 1; }", "line 2:19: expected '='"),
        ("message M {\n optional Item a = 1; }", "line 2: name 'Item' is not defined"),
        ("message M { optional int32 a = 1;\n optional int32 b = 1; }", "field number '1'"),
        ("message M { reserved 'a'; optional int32 a = 1; }", "M: the name a is reserved"),
        ("message M { reserved 1 to 5, 5; }", "overlaps"),
        ("message M { option map_entry = true; }", "no map entry"),
        ("message M {\n\n ] }", "line 3: ']' does not close"),
        ("message M {} /* ", "a comment is not closed"),
        ("syntax = 'proto3'; enum E { A = 1; }", "first value must be 0"),
        ("import '/etc/hostname';", "import"),
        ("import 'Cargo.toml';", "\"Cargo.toml\" is imported: add a reference"),
        (
            "package google.protobuf; option java_package = 1; message FileOptions { optional int32 java_package = 1; }",
            "cannot be compiled",
        ),
    ] {
        let refusal = try_parse(text, &[]).unwrap_err();
        assert!(
            matches!(&refusal, InvalidSchema::Malformed(it) if it.contains(cause)),
            "{refusal}"
        );
    }
    let cycle = try_parse("import 'a';", &[("a", "import public 'a';")]).unwrap_err();
    assert!(cycle.to_string().starts_with("the reference a: \"a\" is imported"), "{cycle}");
}

#[test]
fn an_unknown_option_is_refused_in_a_new_schema_and_dropped_from_a_stored_one() {
    let source = Source { text: "message M { option (mine) = 1; }", imports: &[] };
    assert!(Schema::parse(Format::Protobuf, source).unwrap_err().to_string().contains("mine"));
    let stored = Schema::parse_stored(Format::Protobuf, source).unwrap();
    assert_eq!(stored.canonical(), parse("message M {}").canonical());
}

#[test]
fn a_schema_past_a_limit_is_too_large() {
    let nested = |depth| format!("{}{}", "message M {".repeat(depth), "}".repeat(depth));
    parse(&parse(&nested(31)).serialized().unwrap());
    let nested_descriptor = (0..99).fold(Vec::new(), |nested_type, _| {
        vec![DescriptorProto { name: Some("M".into()), nested_type, ..Default::default() }]
    });
    let descriptor = FileDescriptorProto { message_type: nested_descriptor, ..Default::default() };
    let numbered = |count, each: fn(usize) -> String| String::from_iter((1..=count).map(each));
    for text in [
        nested(33),
        "message M {".repeat(90_000),
        STANDARD.encode(descriptor.encode_to_vec()),
        format!("option (a) = {{ {} }};", "a <".repeat(1000)),
        format!("option (a){} = 1;", " . (a)".repeat(1000)),
        format!("package {}a;", "a.".repeat(40)),
        format!("package {0}; message {0} {{}}", "a".repeat(300)),
        format!("message M {{ extensions 1{} [{}a=1]; }}", ",1".repeat(2000), "a=1,".repeat(2000)),
        format!("message M {{ {} }}", numbered(1001, |it| format!("reserved {it};"))),
        format!("message M {{ {} }}", numbered(513, |it| format!("required bool a{it} = {it};"))),
    ] {
        let refusal = try_parse(&text, &[]);
        assert!(matches!(refusal, Err(InvalidSchema::TooLarge(_))), "{refusal:?}");
    }
}

#[test]
fn a_damaged_schema_is_refused_or_is_stored_in_a_form_that_parses() {
    let text = "package p; message M { map<int32, M> m = 1; oneof o { group G = 2 {} bytes b = 3 \
        [default = '\\001']; } enum E { A = 0; } repeated E e = 4 [packed = true]; reserved 9; }";
    let descriptor = STANDARD.decode(parse(text).serialized().unwrap()).unwrap();
    let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..1000 {
        let mut bytes = if round % 2 == 0 { descriptor.clone() } else { text.into() };
        let (to, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
        bytes[to] = bytes[from];
        let damaged =
            if round % 2 == 0 { STANDARD.encode(bytes) } else { String::from_utf8(bytes).unwrap() };
        match try_parse(&damaged, &[]).map(|it| it.canonical()) {
            Ok(stored) => {
                assert_eq!(parse(&stored).canonical(), stored);
                parsed += 1;
            }
            Err(refusal) => {
                assert!(!refusal.to_string().contains("cannot be compiled"), "{damaged}")
            }
        }
    }
    assert!(parsed > 50, "{parsed}");
}

#[test]
fn changes_are_listed_by_number() {
    let old = parse(&proto3("message M { int32 a = 1; string b = 2; } enum E { A = 0; }"));
    let new =
        parse(&proto3("message M { int64 c = 1; map<bool, E> d = 3; } enum E { A = 0; B = 1; }"));
    let change = |field: &str, kind| Change { field: field.to_owned(), kind };
    assert_eq!(
        new.changes_since(&old),
        [
            change(
                "M.c",
                ChangeKind::Changed { from: "int32 a = 1".into(), to: "int64 c = 1".into() }
            ),
            change("M.d", ChangeKind::Added("map<bool, E> d = 3".into())),
            change("E.B", ChangeKind::Added("B = 1".into())),
            change("M.b", ChangeKind::Removed("string b = 2".into())),
        ]
    );
}

#[test]
fn a_message_that_is_a_map_entry_by_a_redefined_option_has_the_shape_of_one() {
    // 7 is the number of `map_entry`. Comparing this entry's fields would never end.
    let text = "package google.protobuf; message MessageOptions { optional bool other = 7; } \
        message Entry { option other = true; repeated Entry again = 1; } \
        message M { repeated Entry entries = 1; }";
    let parsed = Schema::parse_stored(Format::Protobuf, Source { text, imports: &[] });
    let refusal = parsed.map(|it| it.cannot_read(&it)).unwrap_err();
    assert!(refusal.to_string().contains("Entry: this is no map entry"), "{refusal}");
}

#[test]
fn a_schema_whose_stored_form_would_not_parse_is_refused() {
    // Each dot becomes a pair of braces.
    let text = format!(
        "import 'google/protobuf/descriptor.proto'; message M {{ optional M m = 1; }} \
        extend google.protobuf.FileOptions {{ optional M deep = 5000; }} option (deep){} = {{}};",
        ".m".repeat(40)
    );
    let refusal = try_parse(&text, &[]).unwrap_err();
    assert!(refusal.to_string().starts_with("the schema as it would be stored"), "{refusal}");
}

#[test]
fn a_schemas_size_counts_the_files_that_are_built_in() {
    assert!(parse("message M {}").size() < 100);
    assert!(parse("import 'confluent/meta.proto';").size() > 5000);
}
