"""The Python side of the dialogue between `cargo xtask suites` and a Kafka client.

A driver reads one job from standard input and answers in lines of JSON. It judges nothing: the
checks, and the meaning of each field, are in crates/xtask/src/suites.
"""

import json
import select
import sys
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypedDict

# The same in every driver. The session outlasts any check, so a member that is replaced in time
# was replaced because it left.
HEARTBEAT_INTERVAL_MS = 200
METADATA_MAX_AGE_MS = 500
SESSION_TIMEOUT_MS = 120_000


class Record(TypedDict):
    """The same going in and coming out, but for its offset."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: str | None
    value: str | None
    headers: list[tuple[str, str]]


class Transaction(TypedDict):
    commits: bool
    records: list[Record]


class Job(TypedDict):
    """The fields of all tasks; a job has only those of its own."""

    bootstrap: str
    task: str
    topic: str
    partitions: int
    settings: dict[str, str]
    acks: int
    codec: str
    records: list[Record]
    group: str
    pattern: bool
    cooperative: bool
    broker_assigns: bool
    instance: str | None
    read_committed: bool
    transactions: list[Transaction]
    timestamp: int
    replicas: list[int]
    count: int
    rack: str


class Partition(Protocol):
    """What both libraries call a TopicPartition."""

    @property
    def topic(self) -> str: ...

    @property
    def partition(self) -> int: ...


def main(*tasks: Callable[[Job], None]) -> None:
    """Runs the function that the job's task names."""
    job: Job = json.loads(sys.stdin.buffer.readline())
    {task.__name__: task for task in tasks}[job["task"]](job)


def say(message: object) -> None:
    print(json.dumps(message), flush=True)


def answer(message: object) -> None:
    """Gives a task's result and waits, so that connections outlive what acks=0 sent on them."""
    say(message)
    sys.stdin.read()


def dismissed() -> bool:
    """Whether standard input has ended."""
    return bool(select.select([sys.stdin], [], [], 0)[0])


def report(change: str, partitions: Iterable[Partition]) -> None:
    """Reports partitions as "assigned" or "revoked"."""
    for each in partitions:
        say({change: [each.topic, each.partition]})


def encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


def decode(data: bytes | None) -> str | None:
    return None if data is None else data.decode()


def encode_headers(record: Record) -> list[tuple[str, Any]]:
    return [(name, value.encode()) for name, value in record["headers"]]


def decode_headers(headers: Iterable[Any] | None) -> list[tuple[str, str]]:
    return [(name, value.decode()) for name, value in headers or []]
