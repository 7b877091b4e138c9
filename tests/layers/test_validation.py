"""Every layer rejects invalid arguments and shapes, and reports the received value."""

import inspect
import re
import warnings

import keras
import numpy as np
import pytest

from qdup import layers
from qdup.models.config import R_BOXES

A, B, VECTOR, A_MASK, B_MASK = (2, 5, 6), (2, 4, 6), (2, 6), (2, 5), (2, 4)
PAIR, CODES = [A, B, A_MASK, B_MASK], [(2, 5, 1), (2, 4, 1), A_MASK, B_MASK]
# By layer: valid constructor arguments and input shapes.
CASES = {
    "ATBox": ([3], [A, (2, 9), A_MASK]),
    "Attention": ([], [A, VECTOR, A_MASK]),
    "Delimiter": ([], [A, A_MASK]),
    "AlignedDifference": ([], PAIR),
    "HashedNgrams": ([2], CODES),
    "ScaledDotProductAttention": ([2], [A, B, B, B_MASK]),
    "IntraAttention": ([], [(2, 5, 3), A, A_MASK]),
    "PairEmbedding": ([(1, 1, 1), 12], PAIR),
    "MaskedMax": ([], [A, A_MASK]),
    "MaskedMean": ([], [A, A_MASK]),
    "MaskedSum": ([], [A, A_MASK]),
    "MatchFeatures": ([], [A, B, B_MASK]),
    "OverlapFeatures": ([], CODES),
    "RBox": (["bilinear"], PAIR),
    "SoftAlign": ([], [(2, 5, 3), (2, 4, 3), *PAIR]),
    "WordByWordAttention": ([], PAIR),
    "ZeroPadding": ([], [A, A_MASK]),
}


def make_inputs(shapes):
    return [np.ones(shape, bool if shape in (A_MASK, B_MASK) else np.float32) for shape in shapes]


def make_case(name):
    arguments, shapes = CASES[name]
    return getattr(layers, name)(*arguments), make_inputs(shapes)


def test_every_layer_has_a_case():
    assert {*CASES, "RelationAggregator"} == set(layers.__all__)


@pytest.mark.parametrize(
    ("name", "arguments", "received"),
    [
        ("RBox", ["absolut"], "function='absolut'"),
        ("RBox", [None], "function=None"),
        ("ATBox", [0], "k=0"),
        ("ATBox", [2.5], "k=2.5"),
        ("ScaledDotProductAttention", [True], "head_count=True"),
        ("ScaledDotProductAttention", ["2"], "head_count='2'"),
        ("HashedNgrams", [-1], "class_count=-1"),
        ("PairEmbedding", [(1, 1), 12], "special_token_counts=(1, 1)"),
        ("PairEmbedding", [3, 12], "special_token_counts=3"),
        ("PairEmbedding", [(1, -1, 1), 12], "special_token_counts[1]=-1"),
        ("PairEmbedding", [(1, 1, 1), 4], "max_sequence_length=4"),
    ],
)
def test_invalid_constructor_argument_is_rejected(name, arguments, received):
    with pytest.raises(ValueError, match=rf"^{name} .* must .*; received {re.escape(received)}"):
        getattr(layers, name)(*arguments)


def test_r_box_and_config_accept_the_same_functions():
    assert layers.r_box.RELATION_FUNCTIONS == R_BOXES


@pytest.mark.parametrize("name", CASES)
def test_invalid_rank_or_batch_size_is_rejected_in_each_input(name):
    layer, inputs = make_case(name)
    for index, parameter in enumerate(inspect.signature(layer.call).parameters):
        for invalid_input in inputs[index][..., None], inputs[index][:1]:
            received = re.escape(f"{parameter}={invalid_input.shape}")
            with pytest.raises(ValueError, match=rf"^{name} .* must .*; received .*{received}"):
                layer(*inputs[:index], invalid_input, *inputs[index + 1 :])
    assert not layer.built
    layer(*inputs)


@pytest.mark.parametrize("name", CASES)
def test_invalid_mask_is_rejected(name):
    layer, (*inputs, mask) = make_case(name)
    with pytest.raises(ValueError, match=r"length=\d as in `\w+`; received .*=\(2, 1\)"):
        layer(*inputs, mask[:, :1])  # would broadcast
    with pytest.raises(ValueError, match="must have dtype bool; received float32"):
        layer(*inputs, mask.astype(np.float32))
    with pytest.raises(ValueError, match=r"must be a tensor; received .* list"):
        layer(*inputs, mask.tolist())


@pytest.mark.parametrize(
    "name", ["ATBox", "Attention", "Delimiter", "PairEmbedding", "RBox", "WordByWordAttention"]
)
def test_built_layer_rejects_a_different_width_before_and_after_deserialization(name):
    layer, inputs = make_case(name)
    layer(*inputs)
    restored_layer = keras.saving.deserialize_keras_object(
        keras.saving.serialize_keras_object(layer)
    )
    narrow_inputs = [tensor if tensor.dtype == bool else tensor[..., :1] for tensor in inputs]
    for built_layer in layer, restored_layer:
        with pytest.raises(ValueError, match="width=6 as when the layer was built"):
            built_layer(*narrow_inputs)


@pytest.mark.parametrize(
    ("name", "shapes", "expected"),
    [
        ("MatchFeatures", [A, (2, 4, 1), B_MASK], r"width=6 as in `a`; received .* b=\(2, 4, 1\)"),
        (
            "ScaledDotProductAttention",
            [(2, 5, 3), (2, 4, 3), (2, 4, 3), B_MASK],
            "head_count=2; received width=3",
        ),
        ("AlignedDifference", [(2, 5, 2), (2, 4, 2), A_MASK, B_MASK], "received width=2"),
        ("OverlapFeatures", PAIR, r"\(batch, p_length, 1\); received shapes p=\(2, 5, 6\)"),
        ("HashedNgrams", PAIR, r"\(batch, p_length, 1\); received shapes p=\(2, 5, 6\)"),
    ],
)
def test_invalid_width_is_rejected(name, shapes, expected):
    layer, _ = make_case(name)
    with pytest.raises(ValueError, match=expected):
        layer(*make_inputs(shapes))


def test_symbolic_and_keyword_inputs_are_validated():
    mask = keras.Input((None,), dtype="bool")
    with pytest.raises(ValueError, match=r"received shapes words=\(None, 6\)"):
        layers.MaskedSum()(words=keras.Input((6,)), mask=mask)
    with pytest.raises(ValueError, match="width must be static"):
        layers.Delimiter()(keras.Input((None, None)), mask)


def test_mask_keyword_neither_warns_nor_sets_an_implicit_mask():
    words, mask = make_inputs([A, A_MASK])
    mask[:, -1] = False
    with warnings.catch_warnings(action="error"):
        outputs = layers.ZeroPadding()(words, mask=mask)
    # This layer would exclude the padding if it received an implicit mask.
    assert np.allclose(keras.layers.GlobalAveragePooling1D()(outputs), 4 / 5)


def test_relation_aggregator_validates_its_list():
    layer, (vector, narrow_vector) = layers.RelationAggregator(), make_inputs([VECTOR, (2, 1)])
    with pytest.raises(ValueError, match="must be a list of tensors"):
        layer(vector)
    with pytest.raises(ValueError, match=r"non-empty list .* relations=\[\]"):
        layer([])
    with pytest.raises(ValueError, match=r"width=6 .* relations=\[\(2, 6\), \(2, 1\)\]"):
        layer([vector, narrow_vector])
    layer([vector, vector])
    with pytest.raises(ValueError, match="relation_count=2 as when the layer was built"):
        layer([vector])
