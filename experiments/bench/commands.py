"""Times each command but `train` as a whole process, from the command line and from Python."""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import qdup
from experiments.bench.processes import QDUP_COMMAND, Timings, time_command
from experiments.bench.questions import build_tickets, shuffle_questions, write_questions
from experiments.bench.server_process import Client, start_server_process
from qdup.data.corpus import Corpus
from qdup.display.markdown import format_table

INTERFACES = COMMAND_LINE, PYTHON = "Command line", "Python"
QUERY_COUNT = 100


class Sizes(NamedTuple):
    """The numbers of rows in one set of inputs."""

    question_count: int
    ticket_count: int
    matcher_pair_count: int
    run_pair_count: int


SIZES = Sizes(1000, 50, 500, 1000), Sizes(10_000, 500, 5000, 50_000)


class Job(NamedTuple):
    """A label, the arguments of `qdup`, and the equivalent Python statement."""

    label: str
    arguments: Sequence[object]
    statement: str


def measure_commands(corpus: Corpus, directory: Path) -> dict[str, Timings]:
    """Times each job once through each interface, at each of `SIZES`.

    Args:
        corpus: The source of the pairs and questions.
        directory: An empty temporary directory.

    Returns:
        The timings by interface. Those of `serve` end at the first search's response.
    """
    results: dict[str, Timings] = {interface: {} for interface in INTERFACES}
    run_directories = [
        _train_run(corpus, sizes.run_pair_count, directory / f"run-{sizes.run_pair_count}")
        for sizes in SIZES
    ]
    for interface, timings in results.items():
        cache_directory = directory / interface / "cache"
        jobs = [*_generate_pair_jobs(shuffle_questions(corpus)[:2])]
        for sizes, run_directory in zip(SIZES, run_directories, strict=True):
            (job_directory := directory / interface / str(sizes.question_count)).mkdir(parents=True)
            jobs += _generate_jobs(corpus, sizes, run_directory, job_directory)
        for label, arguments, statement in jobs:
            command = [*QDUP_COMMAND, *arguments]
            if interface == PYTHON:
                command = [sys.executable, "-c", f"import qdup; {statement}"]
            if arguments[0] == "serve":
                timings[label] = [{"seconds": _time_first_search(command)}]
            else:
                time_command(timings, label, command, cache_directory)
    return results


def render_report(results: dict[str, Timings]) -> str:
    """Returns the `results` of `measure_commands` as Markdown."""
    records = []
    for label in results[COMMAND_LINE]:
        measurements = {interface: results[interface][label][0] for interface in INTERFACES}
        peak = max(measurement.get("gigabytes", 0) for measurement in measurements.values())
        seconds = {name: f"{values['seconds']:.1f}" for name, values in measurements.items()}
        records.append({"Job": label, **seconds, "Peak GB": f"{peak:.1f}" if peak else ""})
    return format_table(records)


def _train_run(corpus: Corpus, pair_count: int, run_directory: Path) -> str:
    pairs = corpus.pairs[["question1", "question2"]].assign(label=corpus.label_ids).head(pair_count)
    return qdup.train("quora/bow", pairs, "random", out=run_directory, epochs=1)["run"]


def _generate_pair_jobs(texts: Sequence[str]) -> Iterator[Job]:
    for model in "english", "fast":
        for cache_state in "cold", "warm":
            yield Job(
                f"`compare --model {model}`, {cache_state}",
                ["compare", "--model", model, "--", *texts],
                f"qdup.compare(*{texts}, model={model!r})",
            )


def _generate_jobs(corpus: Corpus, sizes: Sizes, run: str, directory: Path) -> Iterator[Job]:
    all_questions = shuffle_questions(corpus)
    questions = all_questions[-sizes.question_count :]
    path = str(write_questions(questions, directory / "questions.csv"))
    queries = str(write_questions(all_questions[:QUERY_COUNT], directory / "queries.csv"))
    size = f"{len(questions):,}"
    for model in "english", "fast":
        for name in "find", "topics":
            statement = f"qdup.{name}({path!r}, model={model!r})"
            yield Job(
                f"`{name} --model {model}`, {size}", [name, path, "--model", model], statement
            )
    tickets = build_tickets(all_questions, sizes.ticket_count)
    tickets_path = str(write_questions(tickets, directory / "tickets.csv"))
    label = f"`find`, {len(tickets):,} long tickets"
    yield Job(label, ["find", tickets_path], f"qdup.find({tickets_path!r})")
    for cache_state in "cold", "warm":
        yield Job(
            f"`find`, {QUERY_COUNT} `--against` {size}, {cache_state}",
            ["find", queries, "--against", path],
            f"qdup.find({queries!r}, against={path!r})",
        )

    stored = str(directory / "collection")
    opened = f"qdup.Collection({stored!r})"
    for name, arguments, statement in (
        ("`collection add`", ["collection", "add", stored, path], f"{opened}.add({path!r})"),
        ("`collection groups`", ["collection", "groups", stored], f"{opened}.groups()"),
        ("`search`, 1 in", ["search", stored, "Why?"], f"{opened}.search('Why?')"),
        (
            f"`search`, {QUERY_COUNT} in",
            ["search", stored, "--file", queries],
            f"{opened}.search(file={queries!r})",
        ),
        ("`serve`", ["serve", stored, "--port", "0"], f"qdup.serve({stored!r}, port=0)"),
    ):
        yield Job(f"{name}{'' if name.endswith('in') else ','} {size}", arguments, statement)

    for kind, model, pair_count in (
        ("the default matcher", "english", sizes.matcher_pair_count),
        ("a `bow` run", run, sizes.run_pair_count),
    ):
        pairs = corpus.pairs[["question1", "question2"]].tail(pair_count)
        pairs.to_csv(pairs_path := str(directory / f"pairs-{pair_count}.csv"), index=False)
        yield Job(
            f"`score`, {len(pairs):,} with {kind}",
            ["score", pairs_path, "--model", model],
            f"qdup.score({pairs_path!r}, {model!r})",
        )
    exported = str(directory / "exported")
    label = f"`export`, a `bow` run of {sizes.run_pair_count:,} pairs"
    yield Job(label, ["export", run, "--out", exported], f"qdup.export({run!r}, {exported!r})")


def _time_first_search(command: Sequence[object]) -> float:
    start_time = time.perf_counter()
    with start_server_process([*map(str, command)]) as server:
        Client(server).send_request("POST", "/search", {"text": "Why?"})
        return time.perf_counter() - start_time
