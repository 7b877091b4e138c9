"""Checks that a served collection loses no acknowledged write under load, kills or a full disk.

Usage: python -m experiments.collection.stress [--part clients|kills|full-disk] [--small-disk DIR]
"""

import http.client
import os
import random
import resource
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import qdup
from experiments.bench.server_process import Client, Server, start_server
from experiments.collection.integrity import find_inconsistencies
from qdup.cli import Parser, exit_on_user_error
from qdup.cli.output import print_json
from qdup.clustering.constraints import DIFFERENT
from qdup.data.samples import build_quora_sample

CLIENT_COUNT = 16
IDS_PER_CLIENT = 40
INITIAL_ITEM_COUNT = 300
OPERATION_WEIGHTS = {"search": 50, "put": 28, "delete": 10, "label": 6, "compare": 5, "review": 1}
FREE_BYTES_BEFORE_FULL = 1_000_000


class Workload:
    """One client's random operations, on ids of its own, and the state that they should produce.

    Args:
        name: The prefix of its ids, and its seed.
        questions: The texts to write and search for.

    Attributes:
        possible_texts: The texts that each id may have; None if it may be absent. There are several
            only after a request without a response.
        labels: The acknowledged labels.
        statuses: The number of responses by operation and status.
        errors: A description of each wrong response.
    """

    def __init__(self, name: str, questions: Sequence[str]) -> None:
        self.name, self.questions, self.random = name, questions, random.Random(name)
        self.possible_texts: dict[str, set[str | None]] = {
            f"{name}-{index}": {None} for index in range(IDS_PER_CLIENT)
        }
        self.labels: set[frozenset[str]] = set()
        self.statuses = Counter[tuple[str, int]]()
        self.errors: list[str] = []

    def run(self, server: Server, should_stop: Callable[[], bool]) -> None:
        """Sends requests to `server` until `should_stop` returns true."""
        client = Client(server)
        while not should_stop():
            [operation] = self.random.choices([*OPERATION_WEIGHTS], [*OPERATION_WEIGHTS.values()])
            self.statuses[operation, self._send_operation(client, operation)] += 1
        client.connection.close()

    def _send_operation(self, client: Client, operation: str) -> int:
        text, item_id = (
            self.random.choice(self.questions),
            self.random.choice([*self.possible_texts]),
        )
        pair = {"question1": text, "question2": f"Label {self.name} {self.statuses.total()}"}
        match operation:
            case "search":
                return client.send_request("POST", "/search", {"text": text})[0]
            case "compare":
                return client.send_request("POST", "/compare", pair)[0]
            case "review":
                return client.send_request("GET", "/review")[0]
            case "label":
                status, _ = client.send_request("POST", "/labels", pair | {"label": DIFFERENT})
                if status == 204:
                    self.labels.add(frozenset(pair.values()))
                return status
            case _:
                # A unique suffix forces an encoding, and keeps labelled texts from being erased.
                new_text = f"{text} ({self.name} {self.statuses.total()})"
                return self._write_item(client, item_id, new_text if operation == "put" else None)

    def _write_item(self, client: Client, item_id: str, text: str | None) -> int:
        previous_texts = self.possible_texts[item_id]
        self.possible_texts[item_id] = previous_texts | {text}
        method, body = ("PUT", {"text": text}) if text else ("DELETE", None)
        status, _ = client.send_request(method, f"/items/{item_id}", body)
        if status == 404 and None in previous_texts:
            status = 204
        self.possible_texts[item_id] = {text} if status == 204 else previous_texts
        if text and status == 204:
            _, response = client.send_request("POST", "/search", {"text": text})
            if item_id not in [result["id"] for result in response.get("results", ())]:
                self.errors.append(f"{item_id} was not found after its write: {response}")
        return status


def create_workloads(directory: Path, client_count: int) -> list[Workload]:
    """Creates a collection in `directory`, and returns `client_count` workloads for it."""
    questions = build_quora_sample()["question1"].drop_duplicates().tolist()
    with qdup.Collection(directory) as collection:
        collection.add(dict(enumerate(questions[:INITIAL_ITEM_COUNT])))
    return [Workload(f"c{index}", questions) for index in range(client_count)]


def find_lost_writes(directory: Path, workloads: Sequence[Workload]) -> list[str]:
    """Describes each way in which the collection `directory` disagrees with `workloads`."""
    with qdup.Collection(directory) as collection:
        texts = {item.id: item.record.text for item in collection.storage.compute_groups().items}
        labels = {frozenset(label[:2]) for label in collection.storage.read_labels()}
        problems = find_inconsistencies(collection.storage)
    for workload in workloads:
        problems += [f"the label {set(pair)} is lost" for pair in workload.labels - labels]
        problems += [
            f"{item_id} has {texts.get(item_id)!r}; expected one of {expected}"
            for item_id, expected in workload.possible_texts.items()
            if texts.get(item_id) not in expected
        ]
    return problems


def run_clients(server: Server, workloads: Sequence[Workload], seconds: float) -> None:
    """Runs `workloads` concurrently against `server` for `seconds`."""
    end_time = time.monotonic() + seconds
    with ThreadPoolExecutor(len(workloads)) as executor:
        [
            *executor.map(
                lambda load: load.run(server, lambda: time.monotonic() > end_time), workloads
            )
        ]


def check_clients(directory: Path, seconds: float = 120) -> dict[str, Any]:
    """Runs `CLIENT_COUNT` clients for `seconds` on a new collection in `directory`."""
    workloads = create_workloads(directory, CLIENT_COUNT)
    with start_server(directory) as server:
        run_clients(server, workloads, seconds)
    return _summarize(workloads, find_lost_writes(directory, workloads))


def check_kills(directory: Path, kill_count: int = 20, max_seconds: float = 3) -> dict[str, Any]:
    """Sends SIGKILL to a busy server at random times, and checks the collection after each.

    Args:
        directory: The new collection's directory.
        kill_count: The number of kills.
        max_seconds: The longest time from the first acknowledged write to the kill.

    Returns:
        The `responses` by operation and status, and the `problems`.
    """
    workloads, problems = create_workloads(directory, CLIENT_COUNT), []

    def count_writes() -> int:
        return sum(workload.statuses["put", 204] for workload in workloads)

    def run_until_disconnected(workload: Workload, server: Server) -> None:
        with suppress(ConnectionError, http.client.HTTPException):
            workload.run(server, lambda: False)

    for seed in range(kill_count):
        with ThreadPoolExecutor(len(workloads)) as executor, start_server(directory) as server:
            initial_count = count_writes()
            futures = [executor.submit(run_until_disconnected, load, server) for load in workloads]
            while count_writes() == initial_count and not any(map(Future.done, futures)):
                time.sleep(0.01)
            time.sleep(random.Random(seed).uniform(0, max_seconds))
        [*map(Future.result, futures)]
        problems += find_lost_writes(directory, workloads)
    return _summarize(workloads, problems)


def check_full_disk(directory: Path, *, fills_disk: bool, seconds: float = 15) -> dict[str, Any]:
    """Runs clients while writes fail, and again after they can succeed.

    Args:
        directory: The new collection's directory.
        fills_disk: Whether to fill its file system. Otherwise the server's file size is limited.
        seconds: The duration of each phase.

    Returns:
        The `responses` by operation and status, and the `problems`.
    """
    workloads = create_workloads(directory, CLIENT_COUNT)
    with start_server(directory) as server:
        with _fill_disk(directory) if fills_disk else _limit_file_size(server):
            run_clients(server, workloads, seconds)
        refused_count = sum(
            workload.statuses.pop((operation, 503), 0)
            for workload in workloads
            for operation in ("put", "delete", "label", "review")
        )
        run_clients(server, workloads, seconds)
    problems = find_lost_writes(directory, workloads)
    if not refused_count:
        problems.append("no write was refused, so the disk was never full")
    return _summarize(workloads, problems) | {"refused_writes": refused_count}


@contextmanager
def _fill_disk(directory: Path) -> Iterator[None]:
    with tempfile.TemporaryFile(dir=directory.parent) as file:
        size = shutil.disk_usage(directory).free - FREE_BYTES_BEFORE_FULL
        os.posix_fallocate(file.fileno(), 0, size)
        yield


@contextmanager
def _limit_file_size(server: Server) -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (FREE_BYTES_BEFORE_FULL, limits[1]))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)


def _summarize(workloads: Sequence[Workload], problems: list[str]) -> dict[str, Any]:
    statuses = sum((workload.statuses for workload in workloads), Counter[tuple[str, int]]())
    responses = {f"{operation} {status}": n for (operation, status), n in sorted(statuses.items())}
    problems += [error for workload in workloads for error in workload.errors]
    problems += [
        f"{operation} had status {status}" for operation, status in statuses if status >= 300
    ]
    return {"responses": responses, "problems": problems}


def main() -> None:
    """Prints each part's results as JSON, and exits with status 1 if one has a problem."""
    part_names = "clients", "kills", "full-disk"
    parser = Parser(description=__doc__)
    parser.add_argument("--part", choices=part_names, action="append")
    parser.add_argument(
        "--small-disk", metavar="DIR", help="a scratch file system, such as a tmpfs, to fill"
    )
    arguments = parser.parse_args()
    checks: dict[str, Callable[[Path], dict[str, Any]]] = {
        "clients": check_clients,
        "kills": check_kills,
        "full-disk": lambda path: check_full_disk(path, fills_disk=bool(arguments.small_disk)),
    }
    results = {}
    for name in arguments.part or part_names:
        parent = arguments.small_disk if name == "full-disk" else None
        with exit_on_user_error(), tempfile.TemporaryDirectory(dir=parent) as directory:
            results[name] = checks[name](Path(directory, "collection"))
    print_json(results)
    sys.exit(any(result["problems"] for result in results.values()))


if __name__ == "__main__":
    main()
