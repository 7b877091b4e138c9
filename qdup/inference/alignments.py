"""Extracts a model's attention weights from the graph that computes its prediction."""

import warnings
from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import ops

from qdup.data.tokens import Tokens
from qdup.inference.pair_model import SIDE_NAMES
from qdup.layers.weights import Weights


class Aligner:
    """Computes the attention weights of every call to a layer that has an `alignments` method.

    Args:
        model: The model. Its layers are shared, so later weight updates apply here too.

    Attributes:
        has_attention: Whether the model has such a layer. If not, the aligner must not be called.
    """

    def __init__(self, model: keras.Model) -> None:
        self.has_attention = False
        if not any(hasattr(layer, "alignments") for layer in model.layers):
            return
        records: list[Weights] = []

        def call_and_record(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
            outputs = layer(*args, **kwargs)
            if hasattr(layer, "alignments"):
                records.extend(layer.alignments(outputs, *args))
            return outputs

        clone = keras.models.clone_model(
            model, clone_function=lambda layer: layer, call_function=call_and_record
        )
        # The identity of a mask tensor determines which question is on an axis.
        side_by_mask_id = {id(mask): side for side, mask in enumerate(clone.inputs[1::2])}
        attention_calls = [
            (side_by_mask_id[id(key_mask)], side_by_mask_id.get(id(query_mask)), weights)
            for weights, key_mask, query_mask in records
            if id(key_mask) in side_by_mask_id  # a user's builder may pass another mask, or none
        ]
        if not attention_calls:
            return
        self.has_attention = True
        attention_calls.sort(key=lambda call: call[0])
        self._axis_sides = [(key_side, query_side) for key_side, query_side, _ in attention_calls]
        outputs = {index: weights for index, (*_, weights) in enumerate(attention_calls)}
        self._attention_model = keras.Model(clone.inputs, outputs)

    def __call__(self, embeddings: Any, tokens: Tokens, pair_index: int) -> list[pd.DataFrame]:
        """Computes the alignments of one pair.

        Args:
            embeddings: One row per word of `tokens.words`.
            tokens: The token ids of every pair.
            pair_index: The pair to align.

        Returns:
            One table of weights per attention call, with a column per key token. It has a row per
            query token, or a single row if the query is one vector.
        """
        inputs: list[Any] = []
        axis_labels = []
        for token_ids, side_name in zip(tokens.get_pair_ids(pair_index), SIDE_NAMES, strict=True):
            vectors = ops.take(embeddings, token_ids[None], axis=0)
            inputs += vectors, ops.ones((1, len(token_ids)), "bool")
            words = [tokens.words[token_id] for token_id in token_ids]
            axis_labels.append(pd.Index(words, name=side_name))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are using a softmax")  # for a one-token question
            weights = self._attention_model(inputs, training=False)
        return [
            pd.DataFrame(
                np.atleast_2d(weights[index][0]),
                index=None if query_side is None else axis_labels[query_side],
                columns=axis_labels[key_side],
            )
            for index, (key_side, query_side) in enumerate(self._axis_sides)
        ]
