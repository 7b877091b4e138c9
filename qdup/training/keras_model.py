"""The model and the optimizer that `KerasTrainStep` passes to `fit`. Both are backend-neutral.

They record each step's metrics in variables, so the device never waits for the host.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import keras
import numpy as np
from keras import ops

from qdup.layers.masking import Tensor
from qdup.models.config import Config
from qdup.runtime.devices import has_fast_bfloat16
from qdup.training.adam import ScheduledAdam, clip_gradient, compute_global_norm
from qdup.training.averaging import WeightAverager
from qdup.training.precision import use_bfloat16

STEPS_PER_FIT = 200  # the number of steps that the variables can record


class TokenIdModel(keras.Model):
    """A builder's model behind an `Embedding`. Its inputs are each question's padded token ids.

    Args:
        model: The model, whose inputs are embedded tokens and masks.
        embeddings: The initial embedding matrix, (vocabulary_size, embedding_dim).
        config: Provides `tune_embeddings` and `bfloat16`.
        replica_count: The number of replicas whose gradients are summed.
    """

    def __init__(
        self, model: keras.Model, embeddings: np.ndarray, config: Config, replica_count: int
    ) -> None:
        super().__init__(name=model.name)
        self.embedding = keras.layers.Embedding(
            *embeddings.shape, "zeros", weights=embeddings, trainable=config.tune_embeddings
        )
        self.classifier, self.loss_recorder = model, LossRecorder()
        self._is_bfloat16 = config.bfloat16 and has_fast_bfloat16()
        self._replica_count = replica_count
        self.built = True

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        """Returns the class probabilities of `inputs`, the two questions' ids; 0 is padding."""
        a_ids, b_ids = inputs
        vectors_and_masks = [self.embedding(a_ids), a_ids > 0, self.embedding(b_ids), b_ids > 0]
        with use_bfloat16(self.classifier) if self._is_bfloat16 else nullcontext():
            return self.classifier(vectors_and_masks, training=training)

    def compute_loss(
        self, x: Any, y: Tensor, y_pred: Tensor, sample_weight: Tensor, training: bool = True
    ) -> Tensor:
        """Records this replica's metrics, and returns its term of the global batch's loss.

        Args:
            x: The inputs, which are unused.
            y: The class ids, (batch_size,).
            y_pred: The class probabilities, (batch_size, class_count).
            sample_weight: 1 / the global batch size for a pair, and 0 for padding, (batch_size,).
            training: Unused.

        Returns:
            The scalar loss, with this replica's share of the L2 penalty.
        """
        pair_losses = keras.losses.sparse_categorical_crossentropy(y, y_pred)
        l2_penalty = ops.cast(sum(self.losses, 0.0), "float32") / self._replica_count
        is_correct = ops.cast(ops.equal(ops.argmax(y_pred, axis=1), y), "float32")
        is_pair = ops.cast(sample_weight > 0, "float32")
        record = [ops.sum(pair_losses * is_pair), ops.sum(is_correct * is_pair), l2_penalty]
        self.loss_recorder.update_state(ops.stack(record))
        return ops.sum(pair_losses * sample_weight) + l2_penalty

    def compute_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        """Returns no logs: reading them would synchronize with the device at each step."""
        return {}

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """No-op, as everything is built. Keras 3.16's method fails on a multi-worker batch."""


class LossRecorder(keras.Metric):
    """Stores one record per step since `fit` reset it. Reading `records` sums the replicas'."""

    def __init__(self) -> None:
        super().__init__(name="loss_recorder")
        self.records = self.add_variable((STEPS_PER_FIT, 3), "zeros", name="records")
        self.step_index = self.add_variable((), "zeros", name="step_index")

    def update_state(self, record: Tensor) -> None:
        """Appends `record`, (3,)."""
        is_current = ops.one_hot(ops.cast(self.step_index, "int32"), STEPS_PER_FIT)
        self.records.assign_add(ops.where(is_current[:, None] > 0, record, 0))
        self.step_index.assign_add(1)

    def result(self) -> dict[str, Tensor]:
        """Returns no logs."""
        return {}


class RecordingAdam(ScheduledAdam):
    """Adam on a dense, clipped gradient. It records the gradient's norm, and sums the weights.

    Args:
        config: The optimizer settings.
        learning_rates: The learning rate of every step, (max_step_count,).
        averager: Accumulates the weights after each step.
        sum_replicas: Sums tensors over the replicas.
        replica_count: The number of replicas.

    Attributes:
        gradient_norms: The norm at step i is at index `i % STEPS_PER_FIT`.
    """

    def __init__(
        self,
        config: Config,
        learning_rates: np.ndarray,
        averager: WeightAverager,
        sum_replicas: Callable[[list[Tensor]], list[Tensor]],
        replica_count: int,
    ) -> None:
        super().__init__(config, learning_rates)
        self._clip_norm, self._averager = config.clip_norm, averager
        self._sum_replicas, self._replica_count = sum_replicas, replica_count
        self.gradient_norms = self.add_variable(
            (STEPS_PER_FIT,), aggregation="only_first_replica", name="gradient_norms"
        )
        self.weight_sums = list(averager.buffers)  # JAX updates only the variables that it tracks

    def apply(self, grads: Sequence[Tensor], trainable_variables: Any = None) -> None:
        """Applies one step for the gradients `grads` of `trainable_variables`."""
        # Adam would square each slice of a sparse gradient, rather than a repeated token's sum.
        gradients = [ops.convert_to_tensor(gradient, sparse=False) for gradient in grads]
        # Keras clips each replica's gradient before it sums them, which changes the direction.
        gradients = self._sum_replicas(gradients)
        global_norm = compute_global_norm(gradients)
        is_current = ops.one_hot(self.iterations % STEPS_PER_FIT, STEPS_PER_FIT) > 0
        self.gradient_norms.assign(ops.where(is_current, global_norm, self.gradient_norms.value))
        gradients = [clip_gradient(tensor, global_norm, self._clip_norm) for tensor in gradients]
        if self._replica_count > 1:  # `super().apply` sums over the replicas again
            gradients = [gradient / self._replica_count for gradient in gradients]
        super().apply(gradients, trainable_variables)
        self._averager.accumulate_weights()
