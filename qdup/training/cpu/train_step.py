"""The `TrainStep` that reads and updates only the embedding rows of the current batch."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from qdup.cpu_rewrites.runner import call_model, call_with_rewrites, deduplicate_word_ids
from qdup.data.batches import Batch, make_dataset
from qdup.inference.padding import get_length_multiple
from qdup.models.config import Config
from qdup.runtime.devices import has_fast_bfloat16
from qdup.training.adam import ScheduledAdam, clip_gradient, compute_global_norm
from qdup.training.cpu.frozen_embeddings import FrozenEmbeddings
from qdup.training.cpu.row_adam import RowAdam
from qdup.training.data import TrainingData
from qdup.training.precision import use_bfloat16
from qdup.training.train_step import TrainStep

TARGET_CALL_SECONDS = 0.2  # the duration of one graph call, which bounds the latency of Ctrl-C

type LossFunction = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class RowwiseTrainStep(TrainStep):
    """Trains on a CPU, with the graph rewrites, Adam for the model and `RowAdam` for embeddings.

    XLA compiles the two optimizers, which have few input shapes. The model runs outside XLA, so
    that a new sequence length causes no recompilation.

    Args:
        model: The model, whose inputs are embedded tokens and masks.
        embeddings: The initial embedding matrix, (vocabulary_size, embedding_dim).
        data: The training pairs.
        config: The optimizer settings. With `cpu_rewrites=False`, Keras runs the model unmodified.
        loss_function: Maps the class ids and the model's outputs to per-pair losses, (batch_size,).
    """

    def __init__(
        self,
        model: keras.Model,
        embeddings: np.ndarray,
        data: TrainingData,
        config: Config,
        loss_function: LossFunction = keras.losses.sparse_categorical_crossentropy,
    ) -> None:
        super().__init__(model, data, config)
        self._loss_function = loss_function
        self._class_ids = tf.constant(data.class_ids, tf.int32)
        self.embedding_table: Any = (  # `Any`: the type of its rows depends on its class
            RowAdam(embeddings, config, self._learning_rates)
            if config.tune_embeddings
            else FrozenEmbeddings(embeddings)
        )
        self._optimizer = ScheduledAdam(config, self._learning_rates)
        self._optimizer.build(model.trainable_variables)

    @property
    def embeddings(self) -> tf.Tensor:
        """See `TrainStep.embeddings`."""
        return self.embedding_table.embeddings

    def end_epoch(self, batch_count: int) -> tuple[float, float]:
        """See `TrainStep.end_epoch`."""
        self.embedding_table.flush_updates()
        return super().end_epoch(batch_count)

    def _run_batches(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Runs several steps per graph call, to reduce overhead."""
        iterator = iter(make_dataset(self._data.tokens, batches, get_length_multiple(self.model)))
        remaining_count, step_count = len(batches), 1
        while remaining_count:
            start_time = time.perf_counter()
            records = self._run_steps(iterator, tf.constant(step_count)).numpy()
            call_seconds = time.perf_counter() - start_time
            remaining_count -= step_count
            yield records
            step_count = math.ceil(step_count * TARGET_CALL_SECONDS / call_seconds)
            step_count = min(step_count, remaining_count)

    def _list_optimizer_variables(self) -> tuple[Sequence[Any], Sequence[Any]]:
        return self._optimizer.variables, self.embedding_table.variables

    @tf.function(autograph=False)
    def _run_steps(self, iterator: tf.data.Iterator, step_count: tf.Tensor) -> tf.Tensor:
        def run_step(index: tf.Tensor, records: tf.TensorArray) -> list[Any]:
            return [index + 1, records.write(index, self._train_batch(next(iterator)))]

        loop_variables = [0, tf.TensorArray(tf.float32, step_count)]
        _, records = tf.while_loop(lambda index, _: index < step_count, run_step, loop_variables)
        return records.stack()

    def _train_batch(self, batch: Batch) -> tf.Tensor:
        """Applies one update for `batch`, and returns its record."""
        config, class_ids = self._config, tf.gather(self._class_ids, batch.pair_indices)
        unique_ids, batch = deduplicate_word_ids(batch)
        rows = self.embedding_table.read_rows(unique_ids)

        forward_pass = call_with_rewrites if config.cpu_rewrites else call_model
        is_bfloat16 = config.bfloat16 and has_fast_bfloat16()
        with tf.GradientTape() as tape, use_bfloat16(self.model) if is_bfloat16 else nullcontext():
            if config.tune_embeddings:
                tape.watch(rows.values)
            outputs = forward_pass(self.model, rows.values, batch, training=True)
            pair_losses = self._loss_function(class_ids, outputs)
            l2_penalty = sum(self.model.losses, tf.zeros([]))
            loss = tf.reduce_mean(pair_losses) + l2_penalty
        gradients, row_gradient = tape.gradient(loss, [self.model.trainable_variables, rows.values])

        # `convert_to_tensor` densifies `IndexedSlices`, which sums the slices of a repeated index.
        gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        if config.tune_embeddings:
            row_gradient = tf.convert_to_tensor(row_gradient)
            global_norm = self._update_model(gradients, tf.linalg.global_norm([row_gradient]))
            row_gradient = clip_gradient(row_gradient, global_norm, config.clip_norm)
            self.embedding_table.apply_gradient(rows, row_gradient)
        else:
            global_norm = self._update_model(gradients, tf.zeros([]))
        is_correct = tf.argmax(outputs, axis=1, output_type=tf.int32) == class_ids
        correct_count = tf.reduce_sum(tf.cast(is_correct, tf.float32))
        return tf.stack([tf.reduce_sum(pair_losses), correct_count, l2_penalty, global_norm])

    @tf.function(jit_compile=True, autograph=False)
    def _update_model(self, gradients: list[tf.Tensor], row_gradient_norm: tf.Tensor) -> tf.Tensor:
        """Applies the model's `gradients`, and returns the global norm before clipping."""
        global_norm = compute_global_norm([*gradients, row_gradient_norm])
        clip_norm = self._config.clip_norm
        self._optimizer.apply(
            [clip_gradient(tensor, global_norm, clip_norm) for tensor in gradients]
        )
        self._averager.accumulate_weights()
        return global_norm
