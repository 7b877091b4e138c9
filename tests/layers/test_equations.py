"""Compares each layer with a NumPy implementation of its equations, on unpadded pairs.

As in the papers, a sentence is a matrix with one column per word. Keras stores the transposes.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from qdup.data.text_encoding import sample_word_vectors
from qdup.layers import (
    ATBox,
    Attention,
    IntraAttention,
    MaskedMax,
    MaskedSum,
    MatchFeatures,
    RBox,
    RelationAggregator,
    SoftAlign,
    WordByWordAttention,
)

K = 6
PAIR_LENGTHS = [(5, 4), (2, 1), (1, 3)]
A_MASK, B_MASK = (
    np.arange(max(lengths)) < np.c_[lengths,] for lengths in zip(*PAIR_LENGTHS, strict=True)
)


def make_tensors(*shapes):
    """Returns a random tensor for each shape. Padding positions are non-zero too."""
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


def get_transposed_weights(layer, *names):
    return [getattr(layer, name).numpy().T for name in names]


def test_attention():
    layer, (y, h_n) = Attention(), make_tensors((3, 5, K), (3, K))
    actual_r, actual_alpha = map(np.array, layer(y, h_n, A_MASK))
    Wy, Wh, w = get_transposed_weights(layer, "w_y", "w_h", "w")
    for index, (L, _) in enumerate(PAIR_LENGTHS):
        Y = y[index, :L].T
        M = np.tanh(Wy @ Y + np.outer(Wh @ h_n[index], np.ones(L)))
        alpha = softmax(w[0] @ M)
        assert_allclose(actual_r[index], Y @ alpha, atol=1e-5)
        assert_allclose(actual_alpha[index, :L], alpha, atol=1e-5)
    assert not actual_alpha[~A_MASK].any()


def test_word_by_word_attention():
    layer, (y, h) = WordByWordAttention(), make_tensors((3, 5, K), (3, 4, K))
    actual_r, actual_alpha = map(np.array, layer(y, h, A_MASK, B_MASK))
    Wy, Wh, Wr, Wt, w = get_transposed_weights(layer, "w_y", "w_h", "w_r", "w_t", "w")
    for index, (L, N) in enumerate(PAIR_LENGTHS):
        Y, r = y[index, :L].T, np.zeros(K)
        for t in range(N):
            M = np.tanh(Wy @ Y + np.outer(Wh @ h[index, t] + Wr @ r, np.ones(L)))
            alpha = softmax(w[0] @ M)
            r = Y @ alpha + np.tanh(Wt @ r)
            assert_allclose(actual_alpha[index, t, :L], alpha, atol=1e-5)
        assert_allclose(actual_r[index], r, atol=1e-5)
    assert not actual_alpha[~(B_MASK[:, :, None] & A_MASK[:, None, :])].any()


def test_soft_align():
    f_a, f_b, a, b = make_tensors((3, 5, K), (3, 4, K), (3, 5, 7), (3, 4, 7))
    beta, alpha, *_ = map(np.array, SoftAlign()(f_a, f_b, a, b, A_MASK, B_MASK))
    for index, (m, n) in enumerate(PAIR_LENGTHS):
        E = f_a[index, :m] @ f_b[index, :n].T  # this section of the paper has one row per word
        assert_allclose(beta[index, :m], softmax(E, axis=1) @ b[index, :n], atol=1e-5)
        assert_allclose(alpha[index, :n], softmax(E.T, axis=1) @ a[index, :m], atol=1e-5)


@pytest.mark.parametrize(("layer_class", "reduction"), [(MaskedSum, np.sum), (MaskedMax, np.max)])
def test_masked_pooling(layer_class, reduction):
    [words] = make_tensors((3, 5, K))
    expected = [reduction(vectors[mask], 0) for vectors, mask in zip(words, A_MASK, strict=True)]
    assert_allclose(layer_class()(words, A_MASK), expected, atol=1e-5)


def test_r_box():
    """Equations 8 and 9."""
    p, h = make_tensors((3, 5, K), (3, 4, K))
    actual = RBox()(p, h, A_MASK, B_MASK)
    for index, (m, n) in enumerate(PAIR_LENGTHS):
        P, H = p[index, :m].mean(axis=0), h[index, :n].mean(axis=0)
        assert_allclose(actual[index], np.concat([P, P * H, H, P - H]), atol=1e-5)


@pytest.mark.parametrize("function", ["absolute", "cosine", "bilinear"])
def test_r_box_variants(function):
    layer, (p, h, W) = RBox(function), make_tensors((3, 5, K), (3, 4, K), (K, K))
    layer.build(p.shape)
    layer.set_weights([W] if function == "bilinear" else [])
    actual = layer(p, h, A_MASK, B_MASK).numpy().reshape(3, 4, K)
    for index, (m, n) in enumerate(PAIR_LENGTHS):
        P, H = p[index, :m].mean(axis=0), h[index, :n].mean(axis=0)
        cosine = P @ H / np.linalg.norm(P) / np.linalg.norm(H)
        expected_sums = {"absolute": P @ H, "cosine": cosine * K**0.5, "bilinear": P @ W @ H}
        assert actual[index, 1].sum() == pytest.approx(expected_sums[function], abs=1e-4)
        expected_difference = abs(P - H) if function == "absolute" else P - H
        assert_allclose(actual[index, 3], expected_difference, atol=1e-5)


def test_intra_attention():
    layer, (f, a, d) = IntraAttention(), make_tensors((1, 15, K), (1, 15, K), (23,))
    mask = np.arange(15)[None] < 13
    layer(f, a, mask)
    layer.set_weights([d])
    F, A = f[0, :13], a[0, :13]
    bias = d[np.subtract.outer(range(13), range(13)).clip(-11, 11) + 11]
    expected = np.c_[A, softmax(F @ F.T + bias, axis=1) @ A]
    assert_allclose(layer(f, a, mask)[0, :13], expected, atol=1e-5)


def test_match_features_distinguish_low_norm_out_of_vocabulary_words():
    a = sample_word_vectors(["is", "codingparks", "it"], 300)[None]
    b = sample_word_vectors(["is", "ideal", "it"], 300)[None]
    features = MatchFeatures()(a, b, np.array([[True, True, False]]))[0, :, 300:]
    assert_allclose(features[:, 0], [1, 0, 0])
    assert_allclose(features[:, 1], [1, 0, 0], atol=0.2)


def test_relation_aggregator():
    """Equation 10."""
    layer, (r_b, r_c) = RelationAggregator(), make_tensors((3, K), (3, K))
    actual = layer([r_b, r_c])
    Wb, Wcv = (weight.numpy().T for weight in layer.weights)
    for index in range(3):
        assert_allclose(actual[index], Wb @ r_b[index] + Wcv @ r_c[index], atol=1e-5)


def test_at_box():
    """Equations 11 to 13."""
    layer, (s, m_v) = ATBox(4), make_tensors((3, 5, K), (3, 9))
    actual_o, actual_alpha = map(np.array, layer(s, m_v, A_MASK))
    Ws, Wm, W = get_transposed_weights(layer, "w_s", "w_m", "w")
    for index, (L, _) in enumerate(PAIR_LENGTHS):
        S = s[index, :L].T
        h_A = np.tanh(Ws @ S + (Wm @ m_v[index])[:, None])
        alpha = softmax(W[0] @ h_A)
        assert_allclose(actual_o[index], S @ alpha, atol=1e-5)
        assert_allclose(actual_alpha[index, :L], alpha, atol=1e-5)
    assert not actual_alpha[~A_MASK].any()
