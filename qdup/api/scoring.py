"""Scores pairs with a matcher or a run: `score`, `compare`, `align`, `evaluate` and `shell`."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import pandas as pd

from qdup.analysis.evaluation import evaluate_matcher, evaluate_run
from qdup.api.loading import ModelSource, load
from qdup.console import logger
from qdup.data.pairs import (
    TableSource,
    log_skipped_rows,
    read_labelled_pairs,
    read_unlabelled_pairs,
)
from qdup.data.tasks import Task, collect_column_names
from qdup.display.heatmaps import heatmaps
from qdup.display.images import save_png, validate_png_path
from qdup.errors import QdupError
from qdup.inference.metrics import make_prediction_columns
from qdup.inference.run import Run
from qdup.io.tables.export import append_columns


def score(
    pairs: TableSource, model: ModelSource = None, *, encoding: str | None = None
) -> pd.DataFrame:
    """Classifies each pair of a table.

    Args:
        pairs: A file or a DataFrame with two text columns.
        model: A matcher or a run. None is the default matcher.
        encoding: The codec of a text file, such as `"cp1251"`. None detects it.

    Returns:
        Every input row and column, plus `prediction` and `score`. If the model's labels are
        named, one `probability_NAME` column per label follows.
    """
    model = load(model)
    table, text_pairs = read_unlabelled_pairs(pairs, model.task, encoding=encoding)
    probabilities = model.predict_probabilities(text_pairs)
    return append_columns(
        table, make_prediction_columns(probabilities, model.labels, model.threshold)
    )


def compare(
    a: str, b: str, model: ModelSource = None, *, plot: str | os.PathLike[str] | None = None
) -> dict[str, Any]:
    """Classifies one pair.

    Args:
        a: The first question.
        b: The second question.
        model: A matcher or a run. None is the default matcher.
        plot: A PNG file in which to plot the model's attention weights.

    Returns:
        `prediction` (1 for a duplicate) and `score` (the probability of a duplicate). If the
        model's labels are named, these are a label and its probability, and `probabilities` maps
        every label to its probability.

    Raises:
        QdupError: `plot` is not a writable PNG path, or is given for a model without attention.
    """
    model = load(model)
    plot_path = None if plot is None else validate_png_path(plot)
    scored_pair = score(_build_pair_table(a, b, model.task), model)
    _, _, prediction, pair_score, *label_probabilities = (
        column.item() for _, column in scored_pair.items()
    )
    result = {"prediction": prediction, "score": pair_score}
    if label_probabilities:
        result["probabilities"] = dict(zip(model.labels.names, label_probabilities, strict=True))
    if plot_path:
        save_png(heatmaps(align(a, b, model), f"{model.name}: {model.verdict(result)}"), plot_path)
    return result


def align(a: str, b: str, model: ModelSource = None) -> list[pd.DataFrame]:
    """Computes the attention weights that a model uses for one pair.

    Args:
        a: The first question.
        b: The second question.
        model: A matcher or a run. None is the default matcher.

    Returns:
        One table per attention operation. Its columns are the attended tokens, and each row
        sums to 1.

    Raises:
        QdupError: The model has no attention.
    """
    model = load(model)
    _, text_pair = read_unlabelled_pairs(_build_pair_table(a, b, model.task), model.task)
    return model.compute_alignments(text_pair)


def evaluate(
    run: ModelSource,
    pairs: TableSource,
    *,
    encoding: str | None = None,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
) -> dict[str, Any]:
    """Evaluates a matcher or a run on labelled pairs. A run's training pairs are excluded.

    Args:
        run: A matcher or a run, in any form that `load` takes.
        pairs: A file or a DataFrame of labelled pairs, or `"sample"`.
        encoding: The codec of a text file, such as `"cp1251"`. None detects it.
        text_columns: The columns of the two texts. None detects them.
        label_column: The column of the label. None detects it.

    Returns:
        The metrics, and the counts of evaluated, excluded and unlabelled pairs. A matcher's
        include `auc`, which doesn't depend on its threshold.

    Raises:
        QdupError: A label is invalid, or every pair is in the run's training set.
    """
    run = load(run)
    if isinstance(pairs, str) and pairs == "sample":
        pairs = run.task.build_sample()
    task = run.task.select_columns(collect_column_names(text_columns, label_column))
    labelled_pairs, _, _, skipped_count = read_labelled_pairs(
        pairs, task, run.labels, encoding=encoding
    )
    log_skipped_rows(skipped_count)
    if isinstance(run, Run):
        metrics = evaluate_run(run, labelled_pairs) | {"trained_on": run.settings["data"]["name"]}
    else:
        metrics = evaluate_matcher(run, labelled_pairs)
    return metrics | {"unlabelled_rows_skipped": skipped_count}


def shell(model: ModelSource = None) -> None:
    """Reads pairs from stdin, one question per line, and prints a prediction for each pair.

    Args:
        model: A matcher or a run. None is the default matcher.

    Raises:
        QdupError: Piped input has an odd number of questions.
    """
    model = load(model)
    compare("", "", model)  # loads the weights before the first prompt
    logger.info("Type two texts, one per line. To stop, type quit or press Ctrl-D.")
    while (first_text := _read_line("first> ")) and (second_text := _read_line("second> ")):
        print(model.verdict(compare(first_text, second_text, model)), flush=True)
    if first_text and not sys.stdin.isatty():
        raise QdupError("the input ended after a first question; give questions in pairs")


def _build_pair_table(first_text: str, second_text: str, task: Task) -> pd.DataFrame:
    return pd.DataFrame([(first_text, second_text)], columns=[*task.columns[:2]])


def _read_line(prompt: str) -> str | None:
    """Returns the next non-blank line, or None at EOF or on an interactive `quit` or `exit`."""
    is_interactive = sys.stdin.isatty()
    try:
        while not (line := input(prompt if is_interactive else "").strip()):
            pass
    except EOFError:
        return None
    return None if is_interactive and line in ("quit", "exit") else line
