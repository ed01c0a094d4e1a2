"""The suites' driver for librdkafka, through the confluent-kafka wheel."""

import json
import sys
import time
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

import driver
from driver import Job, Record


def configure(job: Job) -> dict[str, Any]:
    return {
        "bootstrap.servers": job["bootstrap"],
        "topic.metadata.refresh.interval.ms": driver.METADATA_MAX_AGE_MS,
        "metadata.max.age.ms": 60_000,
        "log_level": 4,
    }


def create(job: Job) -> None:
    admin = AdminClient(configure(job))
    topic = NewTopic(job["topic"], job["partitions"], 1, config=job["settings"])
    admin.create_topics([topic])[job["topic"]].result()
    driver.answer(None)


def produce(job: Job) -> None:
    producer = Producer(
        configure(job)
        | {
            "acks": job["acks"],
            "enable.idempotence": job["acks"] == -1,
            "compression.type": job["codec"],
            "linger.ms": 100,
        }
    )
    driver.answer(send(producer, job["records"]))


def send(producer: Producer, records: list[Record]) -> list[int | None]:
    """Returns the offset of each record."""
    delivered: dict[int, Message] = {}
    for index, record in enumerate(records):

        def on_delivery(_: object, message: Message, index: int = index) -> None:
            delivered[index] = message

        producer.produce(
            record["topic"],
            partition=record["partition"],
            timestamp=record["timestamp"],
            key=driver.encode(record["key"]),
            value=driver.encode(record["value"]),
            headers=driver.encode_headers(record),
            on_delivery=on_delivery,
        )
    producer.flush()
    return [sound(delivered[index]).offset() for index in range(len(records))]


def seek(job: Job) -> None:
    consumer = Consumer(configure(job) | {"group.id": "unused", "enable.auto.commit": False})
    [found] = consumer.offsets_for_times([TopicPartition(job["topic"], 0, job["timestamp"])])
    if found.error:
        raise KafkaException(found.error)
    if found.offset < 0:
        driver.answer(None)
    else:
        consumer.assign([found])
        driver.answer(convert(consumer.consume()[0]))


def consume(job: Job) -> None:
    assignor = "cooperative-sticky" if job["cooperative"] else "range"
    classic = {
        "partition.assignment.strategy": assignor,
        "heartbeat.interval.ms": driver.HEARTBEAT_INTERVAL_MS,
        "session.timeout.ms": driver.SESSION_TIMEOUT_MS,
    }
    protocol: dict[str, Any] = {"group.protocol": "consumer"} if job["broker_assigns"] else classic
    consumer = Consumer(
        configure(job)
        | protocol
        | {
            "group.id": job["group"],
            "group.instance.id": job["instance"],
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "isolation.level": "read_committed" if job["read_committed"] else "read_uncommitted",
            "check.crcs": True,
        }
    )
    # librdkafka takes a name that begins with ^ for a pattern.
    consumer.subscribe(
        [job["topic"]],
        on_assign=lambda _, partitions: driver.report("assigned", partitions),
        on_revoke=lambda _, partitions: driver.report("revoked", partitions),
    )
    while not driver.dismissed():
        records = [convert(message) for message in consumer.consume(1000, timeout=0.05)]
        if records:
            for partition in consumer.commit(asynchronous=False):
                if partition.error:
                    raise KafkaException(partition.error)
        for record in records:
            driver.say({"committed": record})
    consumer.close()


def place(job: Job) -> None:
    admin = AdminClient(configure(job))
    topic = NewTopic(job["topic"], 1, replica_assignment=[job["replicas"]])
    admin.create_topics([topic])[job["topic"]].result()
    driver.answer(None)


def locate(job: Job) -> None:
    admin = AdminClient(configure(job) | {"log_level": 2})
    while True:
        time.sleep(0.05)
        if found := admin.list_topics(job["topic"]).topics[job["topic"]].partitions.get(0):
            driver.say({"leader": found.leader, "replicas": found.replicas, "in_sync": found.isrs})
            if not sys.stdin.buffer.readline():
                return


def read(job: Job) -> None:
    reports: list[Any] = []
    consumer = Consumer(
        configure(job)
        | {
            "group.id": "unused",
            "enable.auto.commit": False,
            "client.rack": job["rack"],
            "statistics.interval.ms": 100,
            "stats_cb": lambda text: reports.append(json.loads(text)),
        }
    )
    consumer.assign([TopicPartition(job["topic"], 0, 0)])
    records = [convert(message) for message in consumer.consume(job["count"])]
    while not reports or reports[-1]["rxmsgs"] < len(records):
        consumer.poll(0.05)
    brokers = [each for each in reports[-1]["brokers"].values() if each["source"] == "learned"]
    bytes_from = {each["nodeid"]: each["rxbytes"] for each in brokers}
    driver.answer({"records": records, "bytes_from": bytes_from})


def transact(job: Job) -> None:
    producer = Producer(configure(job) | {"transactional.id": "suites", "log_level": 3})
    producer.init_transactions()
    offsets = []
    for transaction in job["transactions"]:
        producer.begin_transaction()
        offsets.append(send(producer, transaction["records"]))
        if transaction["commits"]:
            producer.commit_transaction()
        else:
            producer.abort_transaction()
    driver.answer(offsets)


def sound(message: Message) -> Message:
    if message.error():
        raise KafkaException(message.error())
    return message


def convert(message: Message) -> Record:
    topic, partition, offset = sound(message).topic(), message.partition(), message.offset()
    assert topic is not None and partition is not None and offset is not None
    return Record(
        topic=topic,
        partition=partition,
        offset=offset,
        timestamp=message.timestamp()[1],
        key=driver.decode(message.key()),
        value=driver.decode(message.value()),
        headers=driver.decode_headers(message.headers()),
    )


if __name__ == "__main__":
    driver.main(create, produce, seek, consume, place, locate, read, transact)
