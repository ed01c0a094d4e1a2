"""The suites' driver for kafka-python."""

from collections.abc import Iterable

from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    TopicPartition,
)
from kafka.consumer.fetcher import ConsumerRecord
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

import driver
from driver import Job, Record


def create(job: Job) -> None:
    options = {
        "num_partitions": job["partitions"],
        "replication_factor": 1,
        "configs": job["settings"],
    }
    KafkaAdminClient(bootstrap_servers=job["bootstrap"]).create_topics({job["topic"]: options})
    driver.answer(None)


def produce(job: Job) -> None:
    producer = KafkaProducer(
        bootstrap_servers=job["bootstrap"],
        acks=job["acks"],
        enable_idempotence=job["acks"] == -1,
        compression_type=None if job["codec"] == "none" else job["codec"],
        linger_ms=100,
    )
    sent = [
        producer.send(
            record["topic"],
            partition=record["partition"],
            timestamp_ms=record["timestamp"],
            key=driver.encode(record["key"]),
            value=driver.encode(record["value"]),
            headers=driver.encode_headers(record),
        )
        for record in job["records"]
    ]
    producer.flush()
    driver.answer([future.get().offset for future in sent])


def seek(job: Job) -> None:
    consumer = KafkaConsumer(bootstrap_servers=job["bootstrap"])
    partition = TopicPartition(job["topic"], 0)
    found = consumer.offsets_for_times({partition: job["timestamp"]})[partition]
    if found is None:
        driver.answer(None)
    else:
        consumer.assign([partition])
        consumer.seek(partition, found.offset)
        driver.answer(convert(next(consumer)))


class Listener(ConsumerRebalanceListener):
    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        driver.report("assigned", assigned)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        driver.report("revoked", revoked)


def resume_interrupted_join(consumer: KafkaConsumer) -> None:
    """Work around a race in kafka-python 3.0.13.

    If a poll times out during a rejoin that new metadata caused, the reason for rejoining is gone
    by the next poll. The client then never takes its assignment, whatever the broker answered.
    """
    coordinator = consumer._coordinator
    if coordinator.rejoining:
        coordinator.request_rejoin()


def consume(job: Job) -> None:
    assignor = CooperativeStickyAssignor if job["cooperative"] else RangePartitionAssignor
    consumer = KafkaConsumer(
        bootstrap_servers=job["bootstrap"],
        group_id=job["group"],
        group_instance_id=job["instance"],
        partition_assignment_strategy=[assignor],
        heartbeat_interval_ms=driver.HEARTBEAT_INTERVAL_MS,
        session_timeout_ms=driver.SESSION_TIMEOUT_MS,
        metadata_max_age_ms=driver.METADATA_MAX_AGE_MS,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed" if job["read_committed"] else "read_uncommitted",
    )
    if job["pattern"]:
        consumer.subscribe(pattern=job["topic"], listener=Listener())
    else:
        consumer.subscribe([job["topic"]], listener=Listener())
    while not driver.dismissed():
        polled = consumer.poll(timeout_ms=100)
        resume_interrupted_join(consumer)
        if polled:
            consumer.commit()
        for records in polled.values():
            for record in records:
                driver.say({"committed": convert(record)})
    consumer.close()


def convert(record: ConsumerRecord) -> Record:
    return Record(
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        timestamp=record.timestamp,
        key=driver.decode(record.key),
        value=driver.decode(record.value),
        headers=driver.decode_headers(record.headers),
    )


if __name__ == "__main__":
    driver.main(create, produce, seek, consume)
