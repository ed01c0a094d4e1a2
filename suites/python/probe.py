"""Tries librdkafka's ways into a protected node.

Its jobs and answers are described in crates/xtask/src/suites/security/probes.rs.
"""

import json
import sys
import time
from typing import Any, TypedDict

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

import driver

PATIENCE_SECONDS = 60


class Login(TypedDict):
    mechanism: str
    user: str
    secret: str


class Attempt(TypedDict):
    address: str
    topic: str
    value: str
    properties: dict[str, str]
    login: Login | None


def configure(attempt: Attempt) -> dict[str, Any]:
    settings: dict[str, Any] = {"bootstrap.servers": attempt["address"], "log_level": 0}
    settings |= attempt["properties"]
    if login := attempt["login"]:
        settings["sasl.mechanism"] = login["mechanism"]
        if login["mechanism"] == "OAUTHBEARER":
            token = login["secret"]
            settings["oauth_cb"] = lambda _: (token, time.time() + 3600)
        else:
            settings |= {"sasl.username": login["user"], "sasl.password": login["secret"]}
    return settings


def is_refusal(error: KafkaError) -> bool:
    """In TLS 1.3 a server's alert comes after the handshake, as an error of the transport."""
    return error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) or "alert" in str(error)


def write(attempt: Attempt) -> Message:
    ends: list[KafkaError | Message] = []

    def note(error: KafkaError) -> None:
        if is_refusal(error):
            ends.append(error)

    timeout = {"message.timeout.ms": PATIENCE_SECONDS * 1000}
    producer = Producer(configure(attempt) | timeout | {"error_cb": note})
    producer.produce(
        attempt["topic"],
        attempt["value"].encode(),
        on_delivery=lambda error, message: ends.append(error or message),
    )
    while not ends:
        producer.poll(0.05)
    end = ends[0]
    producer.purge()
    producer.poll(0)
    if isinstance(end, KafkaError):
        raise KafkaException(end)
    return end


def run(attempt: Attempt) -> tuple[str, str]:
    try:
        written = write(attempt)
    except KafkaException as exception:
        error: KafkaError = exception.args[0]
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return "denied", str(error)
        return "refused" if is_refusal(error) else "failed", str(error)

    settings = {"group.id": "probe", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
    consumer = Consumer(configure(attempt) | settings)
    place = (written.partition() or 0, written.offset() or 0)
    consumer.assign([TopicPartition(attempt["topic"], *place)])
    read = consumer.poll(PATIENCE_SECONDS)
    consumer.close()
    if read is None or read.value() != attempt["value"].encode():
        return "failed", f"it did not read back what it wrote: {read and read.error()}"
    return "served", ""


if __name__ == "__main__":
    for line in sys.stdin:
        outcome, detail = run(json.loads(line))
        driver.say({"outcome": outcome, "detail": detail})
