"""Runs Keras's own callbacks within a `Trainer`."""

from collections.abc import Iterable

import keras

from qdup.errors import QdupError
from qdup.training.trainer import Callback, Trainer

# These modify `model.optimizer`, but the train step owns the optimizer and its schedule.
UNSUPPORTED_CALLBACKS = (
    keras.callbacks.BackupAndRestore,
    keras.callbacks.LearningRateScheduler,
    keras.callbacks.ReduceLROnPlateau,
    keras.callbacks.SwapEMAWeights,
)


def convert_callbacks(callbacks: object) -> list[Callback]:
    """Validates a user's callbacks, and wraps those of Keras.

    Args:
        callbacks: An instance of `Callback` or of `keras.callbacks.Callback`, or several.

    Returns:
        One `Callback` for each.

    Raises:
        QdupError: One is not a callback, or is in `UNSUPPORTED_CALLBACKS`.
    """
    converted: list[Callback] = []
    for callback in callbacks if isinstance(callbacks, Iterable) else [callbacks]:
        if isinstance(callback, UNSUPPORTED_CALLBACKS):
            raise QdupError(
                f"{type(callback).__name__} is not supported, since qdup owns the optimizer and "
                "its checkpoint; set the learning rate's schedule with warm_up and decay"
            )
        if isinstance(callback, keras.callbacks.Callback):
            callback = KerasCallbackAdapter(callback)
        if not isinstance(callback, Callback):
            raise QdupError(
                "each callback must be an instance of qdup.Callback or keras.callbacks.Callback; "
                f"received {callback!r}"
            )
        converted.append(callback)
    return converted


class KerasCallbackAdapter(Callback):
    """Forwards the events of a `Trainer` with Keras's names: `loss`, `val_accuracy` and so on.

    Args:
        callback: The Keras callback. Setting `model.stop_training` ends the run after the epoch.
    """

    def __init__(self, callback: keras.callbacks.Callback) -> None:
        self._callback = callback

    def on_train_begin(self, trainer: Trainer) -> None:
        """Gives the callback the model of `trainer`."""
        trainer.train_step.model.stop_training = False
        self._callback.set_model(trainer.train_step.model)
        self._callback.set_params({"epochs": trainer.config.epochs, "steps": None, "verbose": 0})
        monitor = getattr(self._callback, "monitor", None)
        if monitor and getattr(self._callback, "mode", None) == "auto":
            # Keras infers the direction from the metrics of a compiled model.
            self._callback.mode = "min" if monitor.endswith("loss") else "max"
        self._callback.on_train_begin({})

    def on_epoch_begin(self, trainer: Trainer) -> None:
        """Forwards the epoch's index, from 0."""
        self._callback.on_epoch_begin(len(trainer.history), {})

    def on_batch_end(self, trainer: Trainer) -> None:
        """Forwards each step's loss. The model's weights are those after the last of the steps."""
        losses = trainer.step_metrics.loss.tolist()
        for batch_index, loss in enumerate(losses, trainer.batch_index - len(losses)):
            self._callback.on_train_batch_begin(batch_index, {})
            self._callback.on_train_batch_end(batch_index, {"loss": loss})

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Forwards the epoch's metrics, and stops `trainer` if the callback requests it."""
        self._callback.on_epoch_end(len(trainer.history) - 1, _make_logs(trainer))
        trainer.stop_training |= bool(trainer.train_step.model.stop_training)

    def on_train_end(self, trainer: Trainer) -> None:
        """Forwards the last epoch's metrics."""
        self._callback.on_train_end(_make_logs(trainer))


def _make_logs(trainer: Trainer) -> dict[str, float]:
    return {
        name.removeprefix("train_").replace("dev_", "val_"): value
        for name, value in trainer.history[-1].to_dict().items()
        if name != "epoch"
    }
