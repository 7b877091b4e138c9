"""The search space: whitening, the lexical sketch, and their weights."""

import numpy as np
import pytest

from qdup.matching.encoder import normalize_rows
from qdup.search.space import SearchSpace

TEXTS = [f"report {index} about part {index * 7919 % 1000}" for index in range(400)]


def sample_vectors(offset, count=400):
    return normalize_rows(np.random.default_rng(0).normal(offset, 1, (count, 64)).astype("f4"))


def test_isotropic_collection_keeps_plain_cosine():
    vectors = sample_vectors(offset=0)
    np.testing.assert_array_equal(
        SearchSpace.fit(vectors, TEXTS).transform(vectors, TEXTS), vectors
    )


def test_shared_rare_term_outweighs_shared_mean():
    vectors, texts = sample_vectors(offset=1), ["xpcomglue aborts", *TEXTS[2:], "xpcomglue abort"]
    search_vectors = SearchSpace.fit(vectors, texts).transform(vectors, texts)
    assert np.argmax(vectors[1:] @ vectors[0]) != len(texts) - 2
    assert (
        np.sum(search_vectors[1:] @ search_vectors[0] > search_vectors[-1] @ search_vectors[0]) < 5
    )


def test_rows_are_normalized_and_independent():
    vectors, texts = sample_vectors(offset=1), ["", "🙂", *TEXTS[2:]]
    space = SearchSpace.fit(vectors, texts)
    batch = space.transform(vectors, texts)
    assert batch.shape == (len(texts), space.dimension)
    np.testing.assert_allclose(np.linalg.norm(batch, axis=1), 1, atol=1e-5)
    for index in range(3):
        [row] = space.transform(vectors[[index]], [texts[index]])
        np.testing.assert_allclose(row, batch[index], atol=1e-5)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_space_of_tiny_collection_transforms_new_rows(count):
    space = SearchSpace.fit(sample_vectors(1, count), TEXTS[:count])
    assert np.isfinite(space.transform(sample_vectors(1), TEXTS)).all()
