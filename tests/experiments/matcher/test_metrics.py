"""The clustering and calibration metrics."""

import numpy as np
import pytest

from experiments.matcher.metrics import (
    compute_calibration_error,
    compute_pairwise_metrics,
    compute_recall,
)


def test_pairwise_precision_and_f1():
    precision, f1 = compute_pairwise_metrics(np.array([1, 1, 1, 2]), np.array(list("aabb")))
    assert (precision, f1) == pytest.approx((1 / 3, 2 / 5))


def test_recall_counts_texts_with_a_duplicate_among_their_nearest():
    angles = np.array([0, 0.3, 0.4, 2])
    vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    assert compute_recall(vectors, np.array([[0, 1]]), top_k=1) == 0.5


def test_calibration_error_weights_bins_by_size():
    error = compute_calibration_error(np.array([0.25, 0.25, 1.0]), np.array([0, 1, 1]))
    assert error == pytest.approx(2 / 3 * 0.25)
