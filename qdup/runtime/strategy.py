"""Data parallelism over several GPUs and machines, through `tf.distribute`."""

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import tensorflow as tf

from qdup.runtime.cluster import get_worker
from qdup.runtime.replicas import FitBatch, Replicas

PREFETCH_BATCH_COUNT = 8
FIT_BATCH_SPEC = (
    (tf.TensorSpec([None, None], tf.int32),) * 2,
    tf.TensorSpec([None], tf.int32),
    tf.TensorSpec([None], tf.float32),
)


@functools.cache
def get_strategy() -> tf.distribute.Strategy:
    """Returns the strategy for TF_CONFIG and the visible GPUs. Call it before any operation."""
    if get_worker().worker_count > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class StrategyReplicas(Replicas):
    """The replicas of `strategy`. Every worker generates each global batch, and keeps its part."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._strategy, self.count = strategy, strategy.num_replicas_in_sync

    def scope(self) -> AbstractContextManager[Any]:
        """See `Replicas.scope`."""
        return self._strategy.scope()

    def sum_tensors(self, tensors: list[Any]) -> list[Any]:
        """See `Replicas.sum_tensors`."""
        tensors = [tf.convert_to_tensor(tensor) for tensor in tensors]  # densifies `IndexedSlices`
        return tf.distribute.get_replica_context().all_reduce("sum", tensors)

    def make_input(self, generate_batches: Callable[[], Iterator[FitBatch]]) -> Any:
        """See `Replicas.make_input`. A batch's size must be a multiple of `count`."""

        def make_worker_dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            replica_ids = np.array_split(range(self.count), context.num_input_pipelines)

            def generate_shards() -> Iterator[FitBatch]:
                for batch in generate_batches():
                    for replica_id in replica_ids[context.input_pipeline_id]:
                        get_shard = operator.itemgetter(slice(replica_id, None, self.count))
                        yield tf.nest.map_structure(get_shard, batch)

            dataset = tf.data.Dataset.from_generator(
                generate_shards, output_signature=FIT_BATCH_SPEC
            )
            return dataset.prefetch(PREFETCH_BATCH_COUNT)

        if self.count == 1:
            return make_worker_dataset(tf.distribute.InputContext())
        return self._strategy.distribute_datasets_from_function(make_worker_dataset)

    def is_same_on_all_workers(self, value: int) -> bool:
        """See `Replicas.is_same_on_all_workers`."""
        local_values = self._strategy.run(lambda: tf.constant([value], tf.float64))
        return bool((self._strategy.gather(local_values, axis=0).numpy() == value).all())
