"""Evaluates a matcher on labelled pairs, or a finished run on those outside its training set."""

from typing import Any

import numpy as np
import pandas as pd

from qdup.data.pairs import hash_pairs, index_questions
from qdup.errors import QdupError
from qdup.inference.metrics import compute_metrics, compute_ranking_metrics
from qdup.inference.pair_model import PairModel
from qdup.inference.run import Run
from qdup.io.serialization import read_arrays
from qdup.io.tables.export import unescape_formulas


def evaluate_run(run: Run, labelled_pairs: pd.DataFrame) -> dict[str, Any]:
    """Computes a run's metrics on the pairs that are not in its training set.

    Args:
        run: The run.
        labelled_pairs: The columns `question1`, `question2` and `label`, a class index.

    Returns:
        The metrics, plus the counts `pairs` and `trained_pairs_left_out`.

    Raises:
        QdupError: Every pair is in the training set.
    """
    with run.directory.report_read_errors(run.directory.trained_pairs) as path:
        is_training_pair = np.isin(hash_pairs(labelled_pairs), read_arrays(path)["keys"])
    held_out_pairs = labelled_pairs[~is_training_pair]
    if held_out_pairs.empty:
        raise QdupError(
            f"{run.directory.path} was trained on all {len(labelled_pairs):,} of these pairs; "
            "evaluate it on others"
        )
    probabilities = run.predict_probabilities(held_out_pairs)
    class_ids = held_out_pairs["label"].to_numpy()
    metrics = compute_metrics(class_ids, probabilities, run.labels)
    if run.labels.are_answers:
        metrics |= compute_ranking_metrics(
            class_ids, probabilities, index_questions(held_out_pairs)
        )
    return metrics | {
        "pairs": len(held_out_pairs),
        "trained_pairs_left_out": len(labelled_pairs) - len(held_out_pairs),
    }


def evaluate_matcher(matcher: PairModel, labelled_pairs: pd.DataFrame) -> dict[str, Any]:
    """Computes a matcher's metrics. Unlike a run, it has no record of its training pairs.

    Args:
        matcher: The matcher.
        labelled_pairs: The columns `question1`, `question2` and `label`, which is 0 or 1.

    Returns:
        The metrics of a run, plus `pairs` and `auc`, the area under the ROC curve. That is None
        unless both labels occur.
    """
    probabilities = matcher.predict_probabilities(unescape_formulas(labelled_pairs))
    class_ids = labelled_pairs["label"].to_numpy()
    negative_count, positive_count = np.bincount(class_ids, minlength=2).tolist()
    auc = None
    if negative_count and positive_count:  # the Mann-Whitney U statistic, normalized
        mean_rank = pd.Series(probabilities[:, 1]).rank()[class_ids == 1].mean()
        auc = float(mean_rank - (positive_count + 1) / 2) / negative_count
    metrics = compute_metrics(class_ids, probabilities, matcher.labels)
    return metrics | {"auc": auc, "pairs": len(class_ids)}
