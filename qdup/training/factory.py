"""Builds the model, the train step and the `Trainer` of a job."""

import itertools

import keras
import numpy as np

from qdup.models.config import Config
from qdup.runtime.devices import has_gpu, is_tensorflow_backend
from qdup.runtime.replicas import Replicas
from qdup.training.data import TrainingData
from qdup.training.job import Job, JobInputs
from qdup.training.keras_step import KerasTrainStep
from qdup.training.train_step import TrainStep
from qdup.training.trainer import Trainer

_build_counter = itertools.count()


def build_trainer(job: Job, inputs: JobInputs) -> Trainer:
    """Resets Keras's global state and seeds, and builds the initial model.

    Args:
        job: The row, the settings and the corpus.
        inputs: The result of `job.read_inputs`.

    Returns:
        A trainer for the model. It writes no file unless its callbacks do.
    """
    # Garbage collection is slow, and the first build in a process has no earlier model to free.
    keras.backend.clear_session(free_memory=next(_build_counter) > 0)
    keras.utils.set_random_seed(job.config.seed)
    replicas = get_replicas()
    with replicas.scope():
        model, embeddings = job.build_initial_model(inputs)
    data = TrainingData.from_corpus(job.corpus, inputs.tokens)
    return Trainer(
        _build_train_step(model, embeddings, data, job.config, replicas), data, job.config
    )


def get_replicas() -> Replicas:
    """Returns the replicas of this process's `tf.distribute` strategy, or one on JAX."""
    if not is_tensorflow_backend():
        return Replicas()
    from qdup.runtime.strategy import StrategyReplicas, get_strategy

    return StrategyReplicas(get_strategy())


def _build_train_step(
    model: keras.Model,
    embeddings: np.ndarray,
    data: TrainingData,
    config: Config,
    replicas: Replicas,
) -> TrainStep:
    if config.cpu_rewrites and is_tensorflow_backend() and not has_gpu() and replicas.count == 1:
        from qdup.training.cpu.train_step import RowwiseTrainStep

        return RowwiseTrainStep(model, embeddings, data, config)
    return KerasTrainStep(model, embeddings, data, config, replicas)
