"""Puts librdkafka under quotas and guards, and reports what it saw.

It reads one job from standard input and judges nothing: the checks are in
crates/xtask/src/suites/quotas. librdkafka does not wait when it is told to, so whatever holds it
back is the broker.
"""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition

import driver

VALUE = bytes(4096)

Job = dict[str, Any]


class Tally:
    """What one client has moved, and when."""

    def __init__(self, job: Job, client_id: str) -> None:
        self.samples: list[tuple[float, int]] = []
        self.bytes = 0
        self.throttled_ms = 0
        self.settings: dict[str, Any] = {
            "bootstrap.servers": job["bootstrap"],
            "client.id": client_id,
            "throttle_cb": self.throttled,
            "log_level": 3,
        }

    def throttled(self, event: Any) -> None:  # noqa: ANN401 (the library exports no stub for it)
        self.throttled_ms += round(1000 * event.throttle_time)

    def count(self, message: Message) -> None:
        if message.error():
            raise KafkaException(message.error())
        self.bytes += len(VALUE)
        self.samples.append((time.monotonic(), self.bytes))

    def seconds(self) -> float:
        return self.samples[-1][0] - self.samples[0][0] if self.samples else 0


Until = Callable[[Tally], bool]


def write(tally: Tally, topic: str, until: Until) -> Tally:
    producer = Producer(tally.settings | {"enable.idempotence": True, "batch.size": 32768})
    while not until(tally):
        while len(producer) < 200:
            producer.produce(topic, VALUE, on_delivery=lambda _, message: tally.count(message))
        producer.poll(0.05)
    return tally


def read(tally: Tally, topic: str, until: Until) -> Tally:
    settings = {"group.id": "unused", "enable.auto.commit": False, "fetch.max.bytes": 65536}
    consumer = Consumer(tally.settings | settings | {"message.max.bytes": 65536})
    consumer.assign([TopicPartition(topic, 0, 0)])
    while not until(tally):
        if (message := consumer.poll(0.05)) is not None:
            tally.count(message)
    return tally


def race(job: Job) -> None:
    """Writes and reads as "held" for some seconds, and meanwhile moves an amount as "free"."""

    def has_moved_all(tally: Tally) -> bool:
        return bool(tally.bytes >= job["bytes"])

    def is_over(tally: Tally) -> bool:
        return has_moved_all(tally) or tally.seconds() >= job["seconds"]

    write(Tally(job, "free"), job["full_topic"], has_moved_all)
    with ThreadPoolExecutor() as threads:
        runs = {}
        for client_id, until in [("held", is_over), ("free", has_moved_all)]:
            for work, topic in [(write, job["topic"]), (read, job["full_topic"])]:
                tally = Tally(job, client_id)
                runs[f"{client_id} {work.__name__}"] = threads.submit(work, tally, topic, until)
            # The others start when these are being held back.
            time.sleep(1)
    tallies = {name: run.result() for name, run in runs.items()}
    driver.answer(
        {
            name: {"samples": tally.samples, "throttled_ms": tally.throttled_ms}
            for name, tally in tallies.items()
        }
    )


def attempt(job: Job) -> None:
    """Writes a record with each of the settings. Answers with each error's name, or null."""
    errors: list[str | None] = []
    for settings in job["producers"]:
        producer = Producer({"bootstrap.servers": job["bootstrap"], "log_level": 2} | settings)
        producer.produce(
            job["topic"],
            VALUE,
            on_delivery=lambda error, _: errors.append(None if error is None else error.name()),
        )
        producer.flush()
    driver.answer(errors)


if __name__ == "__main__":
    given: Job = json.loads(sys.stdin.buffer.readline())
    {"race": race, "attempt": attempt}[given["task"]](given)
