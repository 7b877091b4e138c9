"""Estimates batch normalization statistics from a sample of the training set.

Keras's moving averages are biased by length-bucketed batches, and lag on a small corpus.
"""

from typing import Any

import keras
import numpy as np

from qdup.inference.predictor import Predictor
from qdup.training.data import TrainingData

SAMPLE_SIZE = 2048  # the standard error of a mean is about 2% of a standard deviation


class BatchNormEstimator:
    """Sets the moving mean and variance of each `BatchNormalization` layer with a 2D input.

    Args:
        model: The model in training.
        data: Provides the training pairs, from which a fixed sample is drawn.
    """

    def __init__(self, model: keras.Model, data: TrainingData) -> None:
        self._tokens = data.tokens
        self._pair_indices = np.random.default_rng(0).permutation(data.train_indices)[:SAMPLE_SIZE]
        self._input_predictors = [
            (layer, Predictor(keras.Model(model.inputs, layer.input), cpu_rewrites=False))
            for layer in model.layers
            if isinstance(layer, keras.layers.BatchNormalization) and layer.input.ndim == 2
        ]

    def update_statistics(self, embeddings: Any) -> None:
        """Recomputes the statistics with the current weights and `embeddings`."""
        # In topological order: a layer's input depends on the statistics of the layers before it.
        for layer, predict_inputs in self._input_predictors:
            layer_inputs = predict_inputs(embeddings, self._tokens, self._pair_indices)
            layer.moving_mean.assign(layer_inputs.mean(axis=0))
            layer.moving_variance.assign(layer_inputs.var(axis=0))
