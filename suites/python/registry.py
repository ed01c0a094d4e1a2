"""Confluent's serializers and registry client, against the schema registry.

Usage: registry.py BROKER REGISTRY_URL CHECK, where a topic named CHECK exists, is empty, and
validates its values in full.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.schema_registry import (
    Metadata,
    MetadataProperties,
    Rule,
    RuleKind,
    RuleMode,
    RuleSet,
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    SchemaRegistryError,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

BROKER, URL, TOPIC = sys.argv[1:]
SUBJECT = f"{TOPIC}-value"

Codec = Callable[[Any, SerializationContext], Any]
Settings = dict[str, Any]

OLD = {"item": "tea", "address": {"city": "Oslo"}}
NEW = {**OLD, "note": "no milk"}


@dataclass
class Generation:
    """One version of an application: how it writes and reads orders, as dictionaries."""

    writer: Callable[[Settings], Codec]
    reader: Callable[[], Codec]


def client() -> SchemaRegistryClient:
    """One with an empty cache, so that whatever it knows comes from the registry."""
    return SchemaRegistryClient({"url": URL})


def expect(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"found {found!r} and expected {expected!r}")


@contextmanager
def refused(code: int, naming: str = "") -> Iterator[None]:
    try:
        yield
    except SchemaRegistryError as error:
        expect((error.error_code, naming in error.error_message or error), (code, True))
    else:
        raise AssertionError(f"expected the error {code}")


def address_reference(name: str, schema: Schema) -> list[SchemaReference]:
    client().register_schema(f"{TOPIC}-address", schema)
    return [SchemaReference(name, f"{TOPIC}-address", 1)]


def avro(item: str, has_note: bool) -> Generation:
    def record(name: str, *fields: Settings) -> str:
        return json.dumps({"type": "record", "name": name, "namespace": "shop", "fields": fields})

    address = Schema(record("Address", {"name": "city", "type": "string"}), "AVRO")
    fields: list[Settings] = [
        {"name": "item", "type": item},
        {"name": "address", "type": "Address"},
    ]
    if has_note:
        fields.append({"name": "note", "type": "string", "default": ""})
    schema = Schema(record("Order", *fields), "AVRO", address_reference("shop.Address", address))
    return Generation(
        lambda settings: AvroSerializer(client(), schema, conf=settings),
        lambda: AvroDeserializer(client(), schema),
    )


def json_schema(item: str, has_note: bool) -> Generation:
    def closed(title: str, properties: Settings) -> str:
        rest = {"properties": properties, "additionalProperties": False}
        return json.dumps({"title": title, "type": "object", **rest})

    address = Schema(closed("Address", {"city": {"type": "string"}}), "JSON")
    properties: Settings = {"item": {"type": item}, "address": {"$ref": "address.json"}}
    if has_note:
        properties["note"] = {"type": "string"}
    schema = Schema(closed("Order", properties), "JSON", address_reference("address.json", address))

    def reader() -> Codec:
        # JSON is validated by the writer's schema, and a reader takes the properties that it knows.
        read = JSONDeserializer(None, schema_registry_client=client())
        return lambda data, context: {
            name: value for name, value in dict(read(data, context)).items() if name in properties
        }

    return Generation(lambda settings: JSONSerializer(schema, client(), conf=settings), reader)


def protobuf(item: str, has_note: bool) -> Generation:
    """The classes that protoc would make. The order is its file's second message."""

    def field(number: int, name: str, kind: str, **more: str) -> Settings:
        kind = f"TYPE_{kind.upper()}"
        return {"number": number, "name": name, "type": kind, "label": "LABEL_OPTIONAL", **more}

    def add(name: str, imports: list[str], *messages: Settings) -> None:
        file = {"name": name, "package": "shop", "syntax": "proto3", "dependency": imports}
        descriptor = descriptor_pb2.FileDescriptorProto()
        pool.Add(json_format.ParseDict({**file, "messageType": list(messages)}, descriptor))

    pool = descriptor_pool.DescriptorPool()
    add("shop/address.proto", [], {"name": "Address", "field": [field(1, "city", "string")]})
    fields = [field(1, "item", item), field(2, "address", "message", typeName=".shop.Address")]
    if has_note:
        fields.append(field(3, "note", "string"))
    add("order.proto", ["shop/address.proto"], {"name": "Ping"}, {"name": "Order", "field": fields})
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))

    def writer(settings: Settings) -> Codec:
        write = ProtobufSerializer(order, client(), settings)
        return lambda value, context: write(json_format.ParseDict(value, order()), context)

    def reader() -> Codec:
        read = ProtobufDeserializer(order, None, client())
        return lambda data, context: json_format.MessageToDict(read(data, context))

    return Generation(writer, reader)


def produce(write: Codec, value: Settings, refusal: int | None = None) -> None:
    context = SerializationContext(TOPIC, MessageField.VALUE, [])
    data = write(value, context)
    producer = Producer({"bootstrap.servers": BROKER})
    errors: list[KafkaError | None] = []
    producer.produce(
        TOPIC, data, headers=context.headers, on_delivery=lambda it, _: errors.append(it)
    )
    expect(producer.flush(60), 0)
    expect([it.code() if it else None for it in errors], [refusal])


def consume(read: Codec, count: int) -> list[tuple[bool, Settings]]:
    """For each record, whether a header names its schema, and its value without empty fields."""
    consumer = Consumer({"bootstrap.servers": BROKER, "group.id": TOPIC, "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(TOPIC, 0, OFFSET_BEGINNING)])
    records = []
    for message in consumer.consume(count, 60):
        headers = message.headers()
        value = read(message.value(), SerializationContext(TOPIC, MessageField.VALUE, headers))
        records.append((bool(headers), {name: it for name, it in value.items() if it}))
    consumer.close()
    return records


def evolve(generation: Callable[[str, bool], Generation]) -> None:
    old, new = generation("string", False), generation("string", True)
    produce(old.writer({}), OLD)
    produce(new.writer({}), NEW)
    produce(new.writer({"schema.id.serializer": header_schema_id_serializer}), NEW)
    produce(old.writer({"auto.register.schemas": False}), OLD)
    produce(new.writer({"auto.register.schemas": False, "use.latest.version": True}), NEW)
    produce(lambda value, _: json.dumps(value), OLD, KafkaError.INVALID_RECORD)
    produce(lambda *both: old.writer({})(*both)[:-1], OLD, KafkaError.INVALID_RECORD)
    with refused(409, naming="item"):
        retyped = generation("bool" if generation is protobuf else "boolean", True)
        produce(retyped.writer({}), {**NEW, "item": True})

    expect(client().get_versions(SUBJECT), [1, 2])
    has_header = [False, False, True, False, False]
    expect(consume(old.reader(), 5), [(it, OLD) for it in has_header])
    expect(consume(new.reader(), 5), list(zip(has_header, [OLD, NEW, NEW, OLD, NEW], strict=True)))


def use_client() -> None:
    """Every call of the client but those about associations."""
    kind, mode = RuleKind.CONDITION, RuleMode.WRITE
    rule = Rule("r", None, kind, mode, "CEL", None, None, "true", None, None, False)
    metadata = Metadata(None, MetadataProperties({"owner": "ann"}), [])
    first, second = (
        Schema('"int"', "AVRO"),
        Schema('"long"', "AVRO", [], metadata, RuleSet([], [rule])),
    )
    client().register_schema(SUBJECT, first)
    registered = client().register_schema_full_response(SUBJECT, second)
    number, guid = registered.schema_id or 0, registered.guid or ""
    expect(client().get_schema(number).metadata, metadata)
    rules = client().get_schema_by_guid(guid).rule_set
    expect([it.expr for it in (rules and rules.domain_rules) or []], ["true"])
    expect(client().get_latest_with_metadata(SUBJECT, {"owner": "ann"}).version, 2)
    expect(client().lookup_schema(SUBJECT, first, normalize_schemas=True).version, 1)
    expect(client().get_latest_version(SUBJECT).guid, guid)
    expect(client().get_subjects_by_schema_id(number), [SUBJECT])
    expect([it.version for it in client().get_schema_versions(number)], [2])
    expect(client().get_referenced_by(SUBJECT, 1), [])
    expect(sorted(client().get_schema_types()), ["AVRO", "JSON", "PROTOBUF"])
    expect(client().get_contexts(limit=1), ["."])

    expect([client().test_compatibility(SUBJECT, first, it) for it in (1, 2)], [True, False])
    client().set_compatibility(SUBJECT, "forward")
    expect(client().get_compatibility(SUBJECT), "FORWARD")
    expect(client().test_compatibility_all_versions(SUBJECT, first), True)
    expect(client().delete_config(SUBJECT).compatibility_level, "FORWARD")
    expect(client().get_config().compatibility_level, "BACKWARD")
    expect(client().update_mode(SUBJECT, "READONLY"), "READONLY")
    with refused(42205):
        client().delete_subject(SUBJECT)
    expect([client().get_mode(SUBJECT), client().get_global_mode()], ["READONLY", "READWRITE"])
    client().delete_mode(SUBJECT)

    expect(client().delete_version(SUBJECT, 1), 1)
    expect(client().get_version(SUBJECT, 1, deleted=True).schema.schema_str, '"int"')
    expect(client().delete_subject(SUBJECT), [2])
    expect(client().get_subjects(SUBJECT, deleted_only=True), [SUBJECT])
    expect(client().delete_subject(SUBJECT, permanent=True), [1, 2])
    with refused(40403):
        client().get_schema(number)


if __name__ == "__main__":
    if TOPIC == "client":
        use_client()
    else:
        evolve({"avro": avro, "json": json_schema, "protobuf": protobuf}[TOPIC])
    print("passed")
