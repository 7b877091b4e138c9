"""`AgglomerativeClustering` on synthetic vectors."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qdup.clustering.linkage import AgglomerativeClustering
from qdup.search.neighbours import find_neighbour_pairs

COSINE_SLOPE, COSINE_MIDPOINT = 15, 0.8


def normalize_vectors(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def compute_prior_logits(vectors, pair_indices):
    return COSINE_SLOPE * (np.vecdot(*vectors[pair_indices.T]) - COSINE_MIDPOINT)


def fit_clustering(vectors, pair_indices, logits):
    """Returns a clustering that has merged down to logit 0."""
    clustering = AgglomerativeClustering(vectors, COSINE_SLOPE, COSINE_MIDPOINT)
    clustering.add_edges(np.array(pair_indices), np.array(logits))
    clustering.merge_clusters(0)
    return clustering


def list_clusters(clustering, min_level):
    return [members.tolist() for members in clustering.extract_clusters(min_level)]


def test_merge_levels_match_documented_formula():
    vectors = normalize_vectors(np.array([[1, 0], [1, 0.3], [1, 0.6]]))
    clustering = fit_clustering(vectors, [(0, 1), (1, 2)], [6, 4])
    mean = vectors[:2].mean(axis=0)
    centroid = mean / np.linalg.norm(mean) ** 0.6
    prior = COSINE_SLOPE * (centroid @ vectors[2] - COSINE_MIDPOINT)
    [residual] = 4 - compute_prior_logits(vectors, np.array([(1, 2)]))
    levels = [level for _, _, level in clustering.merges]
    assert levels == pytest.approx([6, prior + residual - np.log(2) / 2], abs=1e-5)


def test_path_of_high_scoring_edges_is_split():
    angles = np.arange(8) * 0.3
    vectors = normalize_vectors(np.stack([np.cos(angles), np.sin(angles)], axis=1))
    clustering = fit_clustering(vectors, [*itertools.pairwise(range(8))], [2.5] * 7)
    clusters = list_clusters(clustering, 0)
    assert clusters
    assert not any({0, 7} <= set(members) for members in clusters)


def test_near_misses_are_not_merged_through_third_text():
    vectors = normalize_vectors(np.ones((3, 4)))
    clustering = fit_clustering(vectors, [(0, 1), (0, 2), (1, 2)], [4, 3.5, -2])
    assert list_clusters(clustering, 0) == [[0, 1]]


@given(seed=st.integers(0, 2**32 - 1), cut_level=st.floats(0, 3))
def test_merging_to_lower_level_preserves_higher_clusters(seed, cut_level):
    rng = np.random.default_rng(seed)
    vectors = normalize_vectors(rng.normal(1, 0.6, (25, 8)))
    pair_indices = find_neighbour_pairs(vectors, 0.5)
    logits = compute_prior_logits(vectors, pair_indices) + rng.normal(size=len(pair_indices))
    clustering = fit_clustering(vectors, pair_indices, logits)
    expected = list_clusters(clustering, cut_level)
    clustering.merge_clusters(-3)
    assert list_clusters(clustering, cut_level) == expected
    parent_clusters = [*map(set, list_clusters(clustering, cut_level - 1))]
    for members in expected:
        assert any(parent.issuperset(members) for parent in parent_clusters)


@pytest.mark.parametrize("vector_count", [300, 2400])
def test_linkage_evaluations_per_edge_are_bounded(monkeypatch, vector_count):
    """Recomputing all of a cluster's linkages after each merge would take quadratic time."""
    evaluation_count, compute_linkage = 0, AgglomerativeClustering._compute_linkage

    def count_and_compute_linkage(*arguments):
        nonlocal evaluation_count
        evaluation_count += 1
        return compute_linkage(*arguments)

    monkeypatch.setattr(AgglomerativeClustering, "_compute_linkage", count_and_compute_linkage)
    vectors = normalize_vectors(np.random.default_rng(0).normal(1, 0.3, (vector_count, 16)))
    pair_indices = find_neighbour_pairs(vectors, min_cosine=-1)
    clustering = fit_clustering(vectors, pair_indices, np.zeros(len(pair_indices)))
    clustering.merge_clusters(-30)
    assert [*map(len, clustering.extract_clusters(-30))] == [vector_count]
    assert evaluation_count < 5 * len(pair_indices)
