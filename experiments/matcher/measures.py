"""The benchmark's measures for each kind of labelled file."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from experiments.matcher.forum_pairs import read_forum
from experiments.matcher.metrics import (
    compute_calibration_error,
    compute_pairwise_metrics,
    compute_recall,
)
from experiments.matcher.systems import System
from experiments.matcher.wrappers import WRAPPERS, wrap_questions
from qdup.data.pairs import COLUMN_ALIASES
from qdup.io.tables.columns import MissingColumnError, find_columns
from qdup.io.tables.reader import convert_to_text, read_table

MIN_CALIBRATION_PAIRS = 10_000
MIN_TOPIC_SIZE = 10  # the mean rows per label of a set of intents
WRAPPED_LABEL_COUNT, WRAPPED_ROWS_PER_LABEL = 15, 20
# The published evaluation splits of two sets of intents, by file name.
TOPIC_SPLITS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "banking77": lambda table: table.tail(3080),
    "clinc150": lambda table: table.query("split == 'dev'"),
}


class Measure(NamedTuple):
    """An evaluation on one set. `evaluate` maps a system to its metrics, by name."""

    set_name: str
    evaluate: partial[dict[str, float]]

    @property
    def label(self) -> str:
        """The set and the kind of evaluation, such as "banking77: groups"."""
        function_name = cast(partial[object], self.evaluate).func.__name__
        return f"{self.set_name}: {function_name.rpartition('_')[2]}"


def generate_measures(path: Path) -> Iterator[Measure]:
    """Yields the measures for a file.

    Args:
        path: Labelled pairs; or `text` and `label`, and perhaps `body`; or JSON Lines of `texts`
            and their right `groups`; or the questions of `read_forum`.
    """
    name = path.name.partition(".")[0]
    if path.suffix == ".jsonl":
        cases = [*map(json.loads, path.read_text("utf-8").splitlines())]
        yield Measure(name, partial(_evaluate_cases, cases))
    elif name == "askubuntu_questions":
        questions, links = read_forum(path.parent)
        is_held_out = questions["is_held_out"].to_numpy()
        links = (is_held_out.cumsum() - 1)[links[is_held_out[links[:, 0]]]]
        texts = questions["text"][is_held_out].tolist()
        yield Measure("askubuntu, held out", partial(_evaluate_retrieval, texts, links))
    else:
        table = convert_to_text(read_table(path, {}))
        try:
            pairs = table.iloc[:, find_columns(table.columns, COLUMN_ALIASES, str(path))]
        except MissingColumnError:
            find_columns(table.columns, {"text": ["text"], "label": ["label"]}, str(path))
            yield from _generate_text_measures(name, table[table["label"] != "oos"])
        else:
            pairs = pairs.set_axis(list(COLUMN_ALIASES), axis="columns")
            yield Measure(name, partial(evaluate_pairs, pairs))


def evaluate_pairs(pairs: pd.DataFrame, system: System) -> dict[str, float]:
    """Returns `system`'s accuracy on `pairs`, or Spearman's correlation if `label` is a grade."""
    scores, labels = system.score_pairs(pairs), pairs["label"].to_numpy(float)
    if not np.isin(labels, (0, 1)).all():
        return {"Spearman": spearmanr(scores, labels).statistic}
    metrics = {"Accuracy": float(np.mean((scores >= system.threshold) == labels))}
    if len(pairs) >= MIN_CALIBRATION_PAIRS:
        metrics["Calibration error"] = compute_calibration_error(scores.clip(0, 1), labels)
    return metrics


def _generate_text_measures(name: str, table: pd.DataFrame) -> Iterator[Measure]:
    if len(table) >= MIN_TOPIC_SIZE * table["label"].nunique():
        topic_table = TOPIC_SPLITS.get(name, lambda table: table)(table)
        split_name = f"{name}, {len(topic_table):,} rows"
        yield Measure(split_name, partial(_evaluate_topics, topic_table))
        yield Measure(split_name, partial(_evaluate_retrieval, *_get_links(topic_table)))
        if name != "clinc150":  # an intent such as "set an alarm" is no group of duplicates
            yield Measure(name, partial(_evaluate_groups, table))
            yield Measure(f"{name}, wrapped", partial(_evaluate_wrappers, topic_table))
        return
    tables = {name: table}
    if "body" in table:
        tables[f"{name}, with bodies"] = table.assign(text=table["text"] + "\n" + table["body"])
    for set_name, texts in tables.items():
        yield Measure(set_name, partial(_evaluate_retrieval, *_get_links(texts)))
        yield Measure(set_name, partial(_evaluate_groups, texts))


def _get_links(table: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """Returns the texts, and the index pairs of the rows that share a label."""
    rows = pd.DataFrame({"label": table["label"].to_numpy(), "row": range(len(table))})
    links = rows.merge(rows, on="label").query("row_x < row_y")
    return table["text"].tolist(), links[["row_x", "row_y"]].to_numpy()


def _evaluate_retrieval(texts: list[str], links: np.ndarray, system: System) -> dict[str, float]:
    return {"Recall at 5": compute_recall(system.embed_texts(texts), links)}


def _evaluate_groups(table: pd.DataFrame, system: System) -> dict[str, float]:
    groups = system.group_texts(table["text"].tolist())
    precision, f1 = compute_pairwise_metrics(groups, table["label"].to_numpy())
    return {"Groups: precision": precision, "Groups: F1": f1}


def _evaluate_topics(table: pd.DataFrame, system: System) -> dict[str, float]:
    topics = system.find_topics(table["text"].tolist(), table["label"].nunique())
    return {"Topics: F1": compute_pairwise_metrics(topics, table["label"].to_numpy())[1]}


def _evaluate_wrappers(table: pd.DataFrame, system: System) -> dict[str, float]:
    labels = table["label"].drop_duplicates().sample(WRAPPED_LABEL_COUNT, random_state=0)
    table = table[table["label"].isin(labels)].groupby("label").head(WRAPPED_ROWS_PER_LABEL)
    questions = table["text"].tolist()
    variants = {"clean": questions} | {kind: wrap_questions(questions, kind) for kind in WRAPPERS}
    return {
        f"F1, {kind}": _evaluate_groups(table.assign(text=texts), system)["Groups: F1"]
        for kind, texts in variants.items()
    }


def _evaluate_cases(cases: list[dict[str, list[str]]], system: System) -> dict[str, float]:
    def is_correct(case: dict[str, list[str]]) -> bool:
        partitions = system.group_texts(case["texts"]), np.array(case["groups"])
        predicted, expected = (pd.factorize(groups)[0] for groups in partitions)
        return np.array_equal(predicted, expected)

    return {f"Share of {len(cases)} sets right": float(np.mean([*map(is_correct, cases)]))}
