"""The inputs, hidden layers and output layer that the builders share."""

from typing import NamedTuple

import keras
from keras import layers

from qdup.layers import MatchFeatures
from qdup.layers.masking import Tensor
from qdup.models.config import DROPOUT_PLACEMENTS, Config


class Question(NamedTuple):
    """One text of a pair, for a batch.

    Attributes:
        words: The word vectors, (batch, length, width).
        mask: The padding mask, (batch, length): True for a token, False for padding.
    """

    words: Tensor
    mask: Tensor


def make_pair_inputs(width: int, mask_suffix: str = "mask") -> tuple[Question, Question]:
    """Creates a model's symbolic inputs.

    Args:
        width: The width of a word vector.
        mask_suffix: The masks' input names are `a_` and `b_` followed by this.

    Returns:
        The first and the second question.
    """
    a, b = (
        Question(
            keras.Input((None, width), name=f"{prefix}_words"),
            keras.Input((None,), dtype="bool", name=f"{prefix}_{mask_suffix}"),
        )
        for prefix in "ab"
    )
    return a, b


def add_match_features(config: Config, a: Question, b: Question) -> tuple[Question, Question]:
    """Applies `MatchFeatures` to both questions, if `config.match_words` is set.

    Args:
        config: The hyperparameters.
        a: The first question.
        b: The second question.

    Returns:
        `a` and `b`, with two more features per word or unchanged.
    """
    if not config.match_words:
        return a, b
    layer = MatchFeatures(name="match")
    return Question(layer(a.words, *b), a.mask), Question(layer(b.words, *a), b.mask)


def build_dropout(keep_prob: float, name: str) -> keras.Layer:
    """Returns a dropout layer called `name`, with a rate of `1 - keep_prob`."""
    return layers.Dropout(1 - keep_prob, name=name)


def build_optional_dropout(config: Config, placement: str, name: str) -> keras.Layer:
    """Builds a dropout layer that `config.dropout_placement` enables or disables.

    Args:
        config: The hyperparameters.
        placement: The first of `DROPOUT_PLACEMENTS` that enables this layer.
        name: The layer's name.

    Returns:
        Dropout at `config.keep_prob` if enabled, and otherwise at a rate of 0.
    """
    get_rank = DROPOUT_PLACEMENTS.index
    is_enabled = get_rank(config.dropout_placement) >= get_rank(placement)
    return build_dropout(config.keep_prob if is_enabled else 1, name)


def feed_forward(config: Config, depth: int, name: str = "hidden") -> keras.Layer:
    """Builds a stack of tanh layers of `config.k` units.

    Args:
        config: The hyperparameters. `dropout_placement` selects the layers followed by dropout.
        depth: The number of tanh layers.
        name: The stack's name, and the prefix of its layers' names.

    Returns:
        A `keras.Sequential` from (..., width) to (..., k).
    """
    stack = keras.Sequential(name=name)
    for index in range(1, depth + 1):
        stack.add(layers.Dense(config.k, activation="tanh", name=f"{name}_tanh_{index}"))
        placement = "last" if index == depth else "hidden"
        stack.add(build_optional_dropout(config, placement, name=f"{name}_dropout_{index}"))
    return stack


def classifier(
    a: Question, b: Question, features: Tensor, class_count: int, name: str = "classifier"
) -> keras.Model:
    """Adds a softmax output layer, and creates the model.

    Args:
        a: The first question's input tensors.
        b: The second question's input tensors.
        features: The pair's representation, (batch, width).
        class_count: The number of labels.
        name: The model's name.

    Returns:
        A model from `a` and `b` to float32 probabilities, (batch, class_count).
    """
    softmax = layers.Dense(class_count, activation="softmax", dtype="float32", name="softmax")
    return keras.Model([*a, *b], softmax(features), name=name)
