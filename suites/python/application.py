"""An application on librdkafka that is given the settings of docs/applications.md.

Its jobs and answers are described in crates/xtask/src/suites/ecosystem/applications.
"""

import itertools
import json
import sys
import threading
import time
from typing import Any, TypedDict

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

import driver
from librdkafka import convert, sound


class Job(TypedDict):
    task: str
    bootstrap: str
    topic: str
    producer: list[str]
    consumer: list[str]
    group: str
    count: int


def configure(job: Job, settings: list[str]) -> dict[str, Any]:
    return {"bootstrap.servers": job["bootstrap"]} | dict(each.split("=", 1) for each in settings)


def send(producer: Producer, topic: str, **record: Any) -> None:  # noqa: ANN401
    """Waits for room in the producer's buffer."""
    while True:
        try:
            return producer.produce(topic, **record)
        except BufferError:
            producer.poll(0.05)


def write(job: Job) -> None:
    settings = configure(job, job["producer"])
    producer = Producer(settings)
    saying = threading.Lock()

    def say(event: object) -> None:
        with saying:
            driver.say(event)

    def report(error: KafkaError | None, _: Message | None = None) -> None:
        say({"failed": str(error)} if error else "acknowledged")

    def deliver_reports() -> None:
        while not is_done.is_set():
            producer.poll(0.05)

    is_done = threading.Event()
    reporter = threading.Thread(target=deliver_reports, daemon=True)
    reporter.start()
    if "transactional.id" in settings:
        producer.init_transactions()
    keys = map(str, itertools.count())
    for order in map(json.loads, sys.stdin.buffer):
        if order["verdict"]:
            producer.begin_transaction()
        for key in itertools.islice(keys, order["times"]):
            try:
                send(producer, job["topic"], key=key, value=order["value"], on_delivery=report)
                say("accepted")
            except KafkaException as refusal:
                report(refusal.args[0])
        if order["verdict"] == "commit":
            producer.commit_transaction()
        elif order["verdict"] == "abort":
            producer.flush()
            producer.abort_transaction()
    producer.flush()
    is_done.set()
    reporter.join()


def handle(message: Message) -> None:
    if message.value() == b"poison":
        raise ValueError("it is poison")


def bury(producer: Producer, message: Message, reason: Exception) -> None:
    """Returns once the dead letter is acknowledged."""
    origin = f"{message.topic()}/{message.partition()}/{message.offset()}"
    reports: list[Message] = []
    send(
        producer,
        f"{message.topic()}.dead",
        key=message.key(),
        value=message.value(),
        headers=[*(message.headers() or []), ("origin", origin), ("reason", str(reason))],
        on_delivery=lambda _, report: reports.append(report),
    )
    producer.flush()
    sound(reports[0])


def consume(job: Job) -> None:
    consumer = Consumer(configure(job, job["consumer"]) | {"group.id": job["group"]})
    producer = Producer(configure(job, job["producer"]))
    consumer.subscribe(
        [job["topic"]],
        on_assign=lambda _, partitions: driver.report("assigned", partitions),
        on_revoke=lambda _, partitions: driver.report("revoked", partitions),
    )
    while not driver.dismissed():
        messages = consumer.consume(100, timeout=0.05)
        handled = []
        for message in map(sound, messages):
            try:
                handle(message)
                handled.append(message)
            except ValueError as reason:
                bury(producer, message, reason)
        for partition in consumer.commit(asynchronous=False) if messages else []:
            if partition.error:
                raise KafkaException(partition.error)
        for message in handled:
            driver.say({"committed": convert(message)})
    consumer.close()


def dawdle(job: Job) -> None:
    received = [0]
    statistics = {
        "statistics.interval.ms": 100,
        "stats_cb": lambda text: received.append(json.loads(text)["rx_bytes"]),
    }
    consumer = Consumer(configure(job, job["consumer"]) | {"group.id": job["group"]} | statistics)
    consumer.subscribe([job["topic"]])
    for _ in range(job["count"]):
        sound(consumer.consume()[0])
        time.sleep(0.01)
    # The next statistics are the first that are sure to count all of those records.
    reports = len(received)
    while len(received) == reports:
        consumer.poll(0)
        time.sleep(0.01)
    driver.answer(received[-1])


if __name__ == "__main__":
    job: Job = json.loads(sys.stdin.buffer.readline())
    {"write": write, "consume": consume, "dawdle": dawdle}[job["task"]](job)
