"""Fits a linear correction to a matcher's logits, regularized against catastrophic forgetting.

Review labels are mostly duplicates and contain few near misses. Class weights correct the label
skew, and anchor pairs, whose targets are the starting matcher's probabilities, limit the drift.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qdup.matching.encoded_texts import OVERRIDE_LOGIT
from qdup.matching.logistic import compute_log_loss, compute_logit, fit_logistic, sigmoid
from qdup.matching.matcher import Matcher
from qdup.matching.matcher_directory import BUNDLED_MATCHERS_DIRECTORY, MatcherSettings

ANCHORS_PATH = BUNDLED_MATCHERS_DIRECTORY / "anchors" / "pairs.csv"
ANCHOR_WEIGHT = 3.0  # the anchors' total weight, relative to the labelled pairs' total
ANCHOR_CHUNK_SIZE = 150  # pairs; their token vectors fit in SQLite's page cache
FOLD_COUNT = 5
REVIEW_POSITIVE_RATE = 0.75  # labels this skewed, either way, don't shift the mean score
L2_PENALTIES = 1000.0, 100.0, 10.0
BIAS_SCALE = 30.0  # the constant feature; a large value weakens the L2 penalty on the bias


class Examples(NamedTuple):
    """The starting matcher's outputs for some pairs, with their training targets."""

    logits: np.ndarray  # (pairs,), shifted so that the matcher's threshold is at 0
    features: np.ndarray  # (pairs, features)
    targets: np.ndarray  # (pairs,), labels or probabilities

    def select_rows(self, indices: np.ndarray) -> Examples:
        """Returns the examples at `indices`."""
        return Examples(*(array[indices] for array in self))


class Adaptation(NamedTuple):
    """The result of `fit_adaptation`.

    Attributes:
        settings: The starting settings with the correction added, even if it is no improvement.
        labels: (pairs,), 1 for a duplicate, and otherwise 0.
        predictions_before: (pairs,), the starting matcher's predictions.
        predictions_after: (pairs,), the out-of-fold predictions with the correction.
    """

    settings: MatcherSettings
    labels: np.ndarray
    predictions_before: np.ndarray
    predictions_after: np.ndarray

    @property
    def balanced_accuracies(self) -> tuple[float, float]:
        """The held-out balanced accuracy before and after the correction."""
        return (
            compute_balanced_accuracy(self.predictions_before, self.labels),
            compute_balanced_accuracy(self.predictions_after, self.labels),
        )

    @property
    def is_improvement(self) -> bool:
        """Whether the balanced accuracy rose, and exceeds chance by two standard errors.

        Without the second condition, random labels would pass half of the time.
        """
        chance_standard_error = np.sqrt(np.sum(1 / np.bincount(self.labels))) / 4
        accuracy_before, accuracy_after = self.balanced_accuracies
        return bool(accuracy_after > max(accuracy_before, 0.5 + 2 * chance_standard_error))

    def compute_metrics(self) -> dict[str, Any]:
        """Returns the metrics of `qdup.adapt`. Unless `is_improvement`, "after" equals "before"."""
        labels, predictions_before = self.labels, self.predictions_before
        predictions_after = self.predictions_after if self.is_improvement else predictions_before
        return {
            "pairs": len(labels),
            "weights_updated": self.is_improvement,
            "balanced_accuracy_before": compute_balanced_accuracy(predictions_before, labels),
            "balanced_accuracy_after": compute_balanced_accuracy(predictions_after, labels),
            "majority_accuracy": float(np.bincount(labels).max() / len(labels)),
            "accuracy_before": float(np.mean(predictions_before == labels)),
            "accuracy_after": float(np.mean(predictions_after == labels)),
            "threshold": self.settings.threshold,
        }


def fit_adaptation(matcher: Matcher, pairs: pd.DataFrame) -> Adaptation:
    """Fits a correction to all of `pairs`, and cross-validates the fitting procedure.

    Args:
        matcher: The starting matcher.
        pairs: `question1`, `question2` and `label`, with at least `FOLD_COUNT` rows of each label.

    Returns:
        The corrected settings, and the predictions before and after the correction.
    """
    examples = Examples(*_score_pairs(matcher, pairs), pairs["label"].to_numpy())
    fit_function = partial(_fit_with_best_penalty, anchors=_load_anchors(matcher))
    correction = fit_function(examples)
    correction[-1] *= BIAS_SCALE
    settings = matcher.settings._replace(
        correction=(correction + (matcher.settings.correction or 0)).tolist(),
        trained_on=matcher.settings.trained_on | {"adapted": len(pairs)},
    )
    held_out_logits = _predict_out_of_fold(examples, fit_function)
    return Adaptation(settings, examples.targets, examples.logits >= 0, held_out_logits >= 0)


def compute_balanced_accuracy(predictions: np.ndarray, labels: np.ndarray) -> float:
    """Averages the two classes' recalls, so that any constant prediction gets 0.5.

    Args:
        predictions: True for a predicted duplicate.
        labels: 1 for a duplicate, and otherwise 0. Both must occur.

    Returns:
        The balanced accuracy.
    """
    return float(np.mean(np.bincount(labels, predictions == labels) / np.bincount(labels)))


def _load_anchors(matcher: Matcher) -> Examples:
    with pd.read_csv(ANCHORS_PATH, chunksize=ANCHOR_CHUNK_SIZE) as chunks:
        outputs = [_score_pairs(matcher, chunk) for chunk in chunks]
    logits, features = map(np.concat, zip(*outputs, strict=True))
    return Examples(logits, features, sigmoid(logits))


def _score_pairs(matcher: Matcher, pairs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `logits` and `features` of `Examples`."""
    with matcher.encode_pairs(pairs) as (encoded, pair_indices):
        logits = matcher.compute_logits(encoded, encoded, pair_indices)
        features = matcher.compute_features(encoded, encoded, pair_indices)
    features = np.column_stack([features, [BIAS_SCALE] * len(logits)])
    features[np.abs(logits) == OVERRIDE_LOGIT] = 0  # a correction doesn't affect overridden scores
    return logits - compute_logit(matcher.threshold), features


def _compute_sample_weights(examples: Examples) -> np.ndarray:
    """Moves the positive rate towards 0.5, but not past the rate that the matcher predicts.

    Skew that the matcher predicts is attributed to the data, and the remainder to selection bias.
    A review's pairs are also selected by a collection's evidence, so their scores understate their
    labels. The more skewed the labels are, the closer the rate stays to the predicted one.
    """
    observed_rate, predicted_rate = examples.targets.mean(), sigmoid(examples.logits).mean()
    target_rate = np.median([observed_rate, predicted_rate, 0.5])
    skew = min(abs(observed_rate - 0.5) / (REVIEW_POSITIVE_RATE - 0.5), 1)
    target_rate += skew * (predicted_rate - target_rate)
    positive_weight = target_rate / observed_rate
    negative_weight = (1 - target_rate) / (1 - observed_rate)
    return np.where(examples.targets, positive_weight, negative_weight)


def _fit_correction(examples: Examples, anchors: Examples, penalty: float) -> np.ndarray:
    anchor_count = len(anchors.targets)
    anchor_weights = np.full(anchor_count, ANCHOR_WEIGHT * len(examples.targets) / anchor_count)
    sample_weights = np.concat([_compute_sample_weights(examples), anchor_weights])
    logits, features, targets = map(np.concat, zip(examples, anchors, strict=True))
    return fit_logistic(features, targets, penalty, logits, sample_weights)


def _fit_with_best_penalty(examples: Examples, anchors: Examples) -> np.ndarray:
    def compute_held_out_loss(penalty: float) -> float:
        fit_function = partial(_fit_correction, anchors=anchors, penalty=penalty)
        logits = _predict_out_of_fold(examples, fit_function)
        return compute_log_loss(logits, examples.targets, _compute_sample_weights(examples))

    return _fit_correction(examples, anchors, min(L2_PENALTIES, key=compute_held_out_loss))


def _predict_out_of_fold(
    examples: Examples, fit_function: Callable[[Examples], np.ndarray]
) -> np.ndarray:
    """Returns corrected logits from stratified cross-validation with `FOLD_COUNT` folds."""
    logits = examples.logits.copy()
    order = np.lexsort((np.random.RandomState(0).rand(len(logits)), examples.targets))
    for fold in range(FOLD_COUNT):
        test_indices = order[fold::FOLD_COUNT]
        correction = fit_function(examples.select_rows(np.setdiff1d(order, test_indices)))
        logits[test_indices] += examples.features[test_indices] @ correction
    return logits
