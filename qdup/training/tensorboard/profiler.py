"""The callback that records a profile for TensorBoard's Profile tab."""

import weakref
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import keras

from qdup.console import logger
from qdup.training.trainer import Callback, Trainer

WARM_UP_STEP_COUNT = 10  # these steps compile the graph
PROFILED_STEP_COUNT = 20


class Profiler(Callback):
    """Profiles at least `PROFILED_STEP_COUNT` steps after a warm-up, or the rest of their epoch.

    Args:
        log_directory: Receives the profile.
    """

    def __init__(self, log_directory: Path) -> None:
        self._log_directory, self._trace = log_directory, ExitStack()
        self._first_step: int | None = None
        weakref.finalize(self, self._trace.close)  # in case an exception interrupts the trace

    def on_train_begin(self, trainer: Trainer) -> None:
        """Counts the warm-up from the current step of `trainer`."""
        self._initial_step = trainer.step_count

    def on_epoch_begin(self, trainer: Trainer) -> None:
        """Starts the trace if `trainer` is warm: a short epoch may have only one `on_batch_end`."""
        self._start_trace_if_warm(trainer)

    def on_batch_end(self, trainer: Trainer) -> None:
        """Starts or stops the trace, depending on the step of `trainer`."""
        if trainer.batch_index == trainer.batch_count:
            self._trace.close()
        elif self._first_step is None:
            self._start_trace_if_warm(trainer)
        elif trainer.step_count >= self._first_step + PROFILED_STEP_COUNT:
            self._trace.close()

    def on_train_end(self, trainer: Trainer) -> None:
        """Logs it if `trainer` finished before the trace could start."""
        if self._first_step is None:
            logger.info("There is no profile: training ended during the warm-up; raise --epochs.")

    def _start_trace_if_warm(self, trainer: Trainer) -> None:
        is_warm = trainer.step_count >= self._initial_step + WARM_UP_STEP_COUNT
        if is_warm and self._first_step is None:
            self._first_step = trainer.step_count
            self._trace.enter_context(_create_trace(str(self._log_directory)))
            logger.info(f"Recording a profile in {self._log_directory}.")


def _create_trace(log_directory: str) -> AbstractContextManager[Any]:
    if keras.backend.backend() == "jax":
        import jax

        return jax.profiler.trace(log_directory)
    import tensorflow as tf

    return tf.profiler.experimental.Profile(log_directory)
