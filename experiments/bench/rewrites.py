"""Measures the training speedup of each CPU rewrite rule by disabling it.

Usage: python -m experiments.bench.rewrites --quora FILE --snli DIRECTORY --glove FILE

All variants of a model run in one process and alternate on the same batches. A speedup is the
median of the per-round time ratios, so that drift in the machine's speed cancels.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from qdup.runtime.startup import start_tensorflow

type TrainFunction = Callable[[Sequence[np.ndarray]], object]


class BenchmarkCase(NamedTuple):
    """A model, and the rule groups to disable in turn. Rules in a group only work together."""

    row: str
    rule_groups: list[tuple[str, ...]]
    batch_count: int  # per round: about one second of training
    round_count: int = 9
    settings: dict[str, Any] | None = None


CASES = [
    BenchmarkCase("quora/lstm", [("rnn",)], 30),
    BenchmarkCase("quora/bow", [("masked_sum",)], 150),
    BenchmarkCase("quora/word-by-word", [("word_by_word",)], 15),
    BenchmarkCase(
        "quora/decomposable", [("dropout",), ("dense",), ("concatenate",), ("soft_align",)], 12
    ),
    BenchmarkCase(
        "snli/relation",
        [("conv1d", "zero_padding"), ("aggregator", "at_box"), ("bidirectional",)],
        batch_count=1,
        round_count=5,
        settings={"dropout_placement": "all", "keep_prob": 0.9},
    ),
]


def build_train_function(
    case: BenchmarkCase, corpus_path: Path, glove_path: Path
) -> tuple[TrainFunction, list[np.ndarray]]:
    """Builds a new model for `case`.

    Args:
        case: The model to build.
        corpus_path: The Quora file or the SNLI directory.
        glove_path: The GloVe file.

    Returns:
        A function that trains the model on a list of batches, and `case.batch_count` batches at
        evenly spaced quantiles of padded length. A batch is an array of pair indices.
    """
    from qdup.training.factory import build_trainer
    from qdup.training.job import plan_job

    job = plan_job(case.row, corpus_path, glove_path, None, case.settings or {})
    trainer = build_trainer(job, job.read_inputs())
    batches = trainer.data.make_batches(job.config, epoch=1)
    batches.sort(key=lambda pair_indices: trainer.data.tokens.lengths[pair_indices].max(0).sum())
    quantiles = (np.random.default_rng(0).permutation(case.batch_count) + 0.5) / case.batch_count
    sample = [batches[int(quantile * len(batches))] for quantile in quantiles]
    return lambda batches: list(trainer.train_step.train_batches(batches)), sample


def time_training(
    train: TrainFunction, batches: Sequence[np.ndarray], disabled_rules: Sequence[str]
) -> float:
    """Returns the seconds that `train(batches)` takes when traced without `disabled_rules`."""
    from qdup.cpu_rewrites.rules import Rewriter

    with ExitStack() as patches:
        for rule_name in disabled_rules:
            patch = mock.patch.object(Rewriter, f"_rewrite_{rule_name}", return_value=None)
            patches.enter_context(patch)
        start_time = time.perf_counter()
        train(batches)
        return time.perf_counter() - start_time


def measure_speedups(
    case: BenchmarkCase, corpus_path: Path, glove_path: Path
) -> list[dict[str, Any]]:
    """Times `case` with all rules enabled, and with each rule group disabled.

    Args:
        case: The model and its rule groups.
        corpus_path: The Quora file or the SNLI directory.
        glove_path: The GloVe file.

    Returns:
        One record per rule group, with the median throughputs and the per-round speedups.
    """
    variants: dict[tuple[str, ...], TrainFunction] = {}
    for disabled_rules in [(), *case.rule_groups]:
        variants[disabled_rules], batches = build_train_function(case, corpus_path, glove_path)
    # Trace and compile last, because each build clears TensorFlow's kernel cache.
    for disabled_rules, train in variants.items():
        time_training(train, batches, disabled_rules)

    seconds: dict[tuple[str, ...], list[float]] = {rules: [] for rules in variants}
    for round_index in range(case.round_count):
        for rules in reversed(variants) if round_index % 2 else variants:
            seconds[rules].append(time_training(variants[rules], batches, rules))

    pair_count, records = sum(map(len, batches)), []
    for rules in case.rule_groups:
        speedups = np.divide(seconds[rules], seconds[()])
        records.append(
            {
                "row": case.row,
                "settings": case.settings or {},
                "rules": list(rules),
                "enabled_pairs_per_second": round(pair_count / statistics.median(seconds[()])),
                "disabled_pairs_per_second": round(pair_count / statistics.median(seconds[rules])),
                "speedup": round(float(np.median(speedups)), 3),
                "round_speedups": speedups.round(3).tolist(),
            }
        )
    return records


def format_record(record: dict[str, Any]) -> str:
    """Returns the Markdown table row for a `record` from `measure_speedups`."""
    return (
        f"| {record['row']} | {', '.join(record['rules'])} "
        f"| {record['enabled_pairs_per_second']:,} | {record['disabled_pairs_per_second']:,} "
        f"| {record['speedup']:.2f} "
        f"| {min(record['round_speedups']):.2f} to {max(record['round_speedups']):.2f} |"
    )


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the benchmark with the command-line arguments `argv`, and prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quora", type=Path, required=True, help="the Quora TSV file")
    parser.add_argument("--snli", type=Path, required=True, help="the SNLI directory")
    parser.add_argument("--glove", type=Path, required=True, help="the GloVe file")
    parser.add_argument("--output", type=Path, help="a JSON file for the results")
    arguments = parser.parse_args(argv)
    start_tensorflow()

    print("| Model | Rules | Pairs/s enabled | Pairs/s disabled | Speedup | Range |")
    print("|---|---|--:|--:|--:|--:|")
    records = []
    for case in CASES:
        corpus_path = arguments.quora if case.row.startswith("quora/") else arguments.snli
        case_records = measure_speedups(case, corpus_path, arguments.glove)
        print(*map(format_record, case_records), sep="\n", flush=True)
        records += case_records
        if arguments.output:
            arguments.output.write_text(json.dumps(records, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
