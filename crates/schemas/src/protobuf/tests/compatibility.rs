use super::*;

/// Each incompatibility as its field and kind.
fn refusals(writer: &Schema, reader: &Schema) -> String {
    let found = reader.cannot_read(writer);
    Vec::from_iter(found.iter().map(|it| format!("{} {}", it.field, it.kind))).join(", ")
}

#[test]
fn fields_follow_confluents_rules() {
    let schema = |fields| {
        parse(&proto3(&format!("message M {{ {fields} }} message N {{}} enum E {{ A = 0; }}")))
    };
    let oneof = "oneof o { int32 a = 1; int32 b = 2; }";
    for (writer, reader, expected) in [
        ("int32 a = 1;", "string b = 2;", ""),
        ("int32 a = 1;", "optional E b = 1;", ""),
        ("int32 a = 1;", "sint32 a = 1;", "M.a FIELD_SCALAR_KIND_CHANGED"),
        ("float a = 1;", "double a = 1;", "M.a FIELD_SCALAR_KIND_CHANGED"),
        ("string a = 1;", "repeated bytes a = 1;", ""),
        ("repeated N a = 1;", "N a = 1;", ""),
        ("repeated int32 a = 1;", "int32 a = 1;", "M.a FIELD_NUMERIC_LABEL_CHANGED"),
        ("N a = 1;", "bytes a = 1;", "M.a FIELD_KIND_CHANGED"),
        ("N a = 1;", "M a = 1;", "M.a FIELD_NAMED_TYPE_CHANGED"),
        ("map<int32, M> a = 1;", "map<int64, M> b = 1;", ""),
        ("map<int32, M> a = 1;", "map<int32, N> a = 1;", "M.a.value FIELD_NAMED_TYPE_CHANGED"),
        ("map<int32, M> a = 1;", "repeated M a = 1;", "M.a FIELD_KIND_CHANGED"),
        ("int32 a = 1;", oneof, ""),
        (oneof, "int32 a = 1; int32 b = 2;", ""),
        (oneof, "oneof p { int32 a = 1; int32 b = 2; }", ""),
        (oneof, "oneof o { int32 a = 1; }", "M.b ONEOF_FIELD_REMOVED"),
        ("int32 a = 1; optional int32 b = 2;", oneof, "M.b MULTIPLE_FIELDS_MOVED_TO_ONEOF"),
        ("oneof o { int32 a = 1; } int32 b = 2;", oneof, "M.b FIELD_MOVED_TO_EXISTING_ONEOF"),
        ("message Inner {}", "", "M.Inner MESSAGE_REMOVED"),
        ("", "message Inner {}", ""),
    ] {
        assert_eq!(refusals(&schema(writer), &schema(reader)), expected, "{writer} / {reader}");
    }
}

#[test]
fn what_is_required_stays_so() {
    let schema = |fields| parse(&format!("message M {{ {fields} }} enum E {{ A = 0; }}"));
    for (writer, reader, expected) in [
        ("", "required int32 a = 1;", "M.a REQUIRED_FIELD_ADDED"),
        ("optional int32 a = 1;", "required int32 a = 1;", "M.a REQUIRED_FIELD_ADDED"),
        ("required int32 a = 1;", "", "M.a REQUIRED_FIELD_REMOVED"),
        ("required int32 a = 1;", "optional E a = 1;", ""),
        ("required int32 a = 1;", "required E a = 1;", "M.a ENUM_CONST_REMOVED"),
    ] {
        assert_eq!(refusals(&schema(writer), &schema(reader)), expected, "{writer} / {reader}");
    }
}

#[test]
fn packages_references_and_formats_count() {
    assert_eq!(refusals(&parse("package a;"), &parse("package b;")), "package PACKAGE_CHANGED");
    let order = |of| {
        let money =
            format!("message Money {{ optional Money next = 1; optional {of} units = 2; }}");
        try_parse("import 'm'; message Order { optional Money total = 1; }", &[("m", &money)])
            .unwrap()
    };
    let found = order("string").cannot_read(&order("sint32"));
    assert_eq!((found.len(), &*found[0].field), (1, "Money.units"));
    assert!(found[0].remedy.contains("use sint32 or sint64"), "{found:?}");

    let avro = Schema::parse(Format::Avro, Source { text: "\"int\"", imports: &[] }).unwrap();
    assert_eq!(refusals(&avro, &order("bool")), "(schema) SCHEMA_TYPE_CHANGED");
}
