"""The `TrainStep` for GPUs, `tf.distribute` strategies and Keras's other backends."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from qdup.data.padding import pad_batch
from qdup.inference.padding import is_recurrent
from qdup.io.serialization import Arrays
from qdup.models.config import Config
from qdup.runtime.devices import has_gpu, is_tensorflow_backend
from qdup.runtime.replicas import FitBatch, Replicas
from qdup.training.data import TrainingData
from qdup.training.keras_model import STEPS_PER_FIT, RecordingAdam, TokenIdModel
from qdup.training.train_step import TrainStep

# `RowAdam`'s step counts, which a dense update makes redundant.
LAST_UPDATE_STEP_KEY, STEP_COUNT_KEY = "embeddings/3", "embeddings/4"


class KerasTrainStep(TrainStep):
    """Trains with Keras's `fit`: an `Embedding`, the model, and Adam on dense gradients.

    Args:
        model: The model, whose inputs are embedded tokens and masks, built in `replicas.scope()`.
        embeddings: The initial embedding matrix, (vocabulary_size, embedding_dim).
        data: The training pairs.
        config: The optimizer settings. `batch_size` is the global batch size.
        replicas: The devices over which each batch is split.
    """

    def __init__(
        self,
        model: keras.Model,
        embeddings: np.ndarray,
        data: TrainingData,
        config: Config,
        replicas: Replicas,
    ) -> None:
        self._replicas = replicas
        # TensorFlow's XLA can't compile cuDNN's RNNs, and slows most of these models on a CPU.
        self._uses_xla = not is_tensorflow_backend() or (
            has_gpu() and not is_recurrent(model) and replicas.count == 1
        )
        if replicas.count > 1:
            for layer in model.layers:
                if isinstance(layer, keras.layers.BatchNormalization):
                    layer.synchronized = True  # normalizes by the global batch's statistics
        with replicas.scope():
            super().__init__(model, data, config)
            self.training_model = TokenIdModel(model, embeddings, config, replicas.count)
            self._optimizer = RecordingAdam(
                config, self._learning_rates, self._averager, replicas.sum_tensors, replicas.count
            )
            self._optimizer.build(self.training_model.trainable_variables)
            self.training_model.compile(self._optimizer, jit_compile=self._uses_xla)

    @property
    def embeddings(self) -> Any:
        """See `TrainStep.embeddings`."""
        return self.training_model.embedding.embeddings.value

    def get_state(self) -> Arrays:
        """See `TrainStep.get_state`."""
        state = super().get_state()
        if self._config.tune_embeddings:
            state[LAST_UPDATE_STEP_KEY] = np.full(len(state["embeddings/0"]), self.step_count)
            state[STEP_COUNT_KEY] = np.array(self.step_count)
        # In the order of `RowwiseTrainStep.get_state`, which `migrate_checkpoint` depends on.
        group_names = list(dict.fromkeys(name.partition("/")[0] for name in state))
        return dict(
            sorted(state.items(), key=lambda item: group_names.index(item[0].split("/")[0]))
        )

    def set_state(self, state: Arrays) -> None:
        """See `TrainStep.set_state`."""
        if (
            self._config.tune_embeddings
            and (state[LAST_UPDATE_STEP_KEY] < state[STEP_COUNT_KEY]).any()
        ):
            # `RowwiseTrainStep` saved `state` within an epoch, so some rows have pending updates.
            from qdup.training.cpu.row_adam import apply_pending_updates

            state = apply_pending_updates(state, self._config, self._learning_rates)
        super().set_state(state)

    def make_fit_batch(self, pair_indices: np.ndarray) -> FitBatch:
        """Returns the inputs, class ids and sample weights of `pair_indices`, with padding."""
        row_count = pair_count = len(pair_indices)
        if self._uses_xla:  # each shape is compiled, so only halvings of batch_size are used
            halving_count = int(math.log2(max(self._config.batch_size / pair_count, 1)))
            row_count = max(math.ceil(self._config.batch_size / 2**halving_count), pair_count)
        row_count += -row_count % self._replicas.count
        padded_indices = np.resize(pair_indices, row_count)
        return (
            pad_batch(self._data.tokens, padded_indices, round_length=self._uses_xla),
            self._data.class_ids[padded_indices].astype(np.int32),
            (np.arange(row_count) < pair_count).astype(np.float32) / pair_count,
        )

    def _run_batches(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        for start in range(0, len(batches), STEPS_PER_FIT):
            chunk, first_step = batches[start : start + STEPS_PER_FIT], self.step_count
            inputs = self._replicas.make_input(functools.partial(map, self.make_fit_batch, chunk))
            self.training_model.fit(inputs, steps_per_epoch=len(chunk), shuffle=False, verbose=0)
            records = self.training_model.loss_recorder.records.numpy()
            gradient_norms = np.roll(self._optimizer.gradient_norms.numpy(), -first_step)
            yield np.column_stack([records, gradient_norms])[: len(chunk)]

    def _list_optimizer_variables(self) -> tuple[Sequence[Any], Sequence[Any]]:
        iterations, *variables = self._optimizer.variables
        moments = variables[-2 * len(self.training_model.trainable_variables) :]
        if not self._config.tune_embeddings:
            return [iterations, *moments], []
        return [iterations, *moments[2:]], [self.training_model.embedding.embeddings, *moments[:2]]
