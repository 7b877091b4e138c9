"""Trains 20 steps of `bow` without dropout, and saves the final state. Also a script.

Arguments: a directory, the worker's name, and a mode. `mirrored` uses two logical devices, and
`crash` kills the process in the second epoch.
"""

import os
import signal
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import qdup
from qdup.cli import exit_on_user_error
from qdup.data.samples import build_quora_sample
from qdup.training.trainer import Trainer

# 2 epochs of 10 steps. Two replicas need padding for the odd batch size.
SETTINGS = {"k": 8, "keep_prob": 1.0, "epochs": 2, "batch_size": 35, "clip_norm": 0.5}


def train_and_save_state(directory, name, mode=None):
    def fit_and_save(trainer, callbacks):
        train_batches = trainer.train_step.train_batches

        def crash_in_second_epoch(batches):
            if trainer.history and mode == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            return train_batches(batches)

        trainer.train_step.train_batches = crash_in_second_epoch
        history = original_fit(trainer, callbacks)
        np.savez(directory / f"{name}.npz", **trainer.train_step.get_state())
        return history

    original_fit = Trainer.fit
    with mock.patch.object(Trainer, "fit", fit_and_save):
        pairs = build_quora_sample().head(490)
        return qdup.train("quora/bow", pairs, "random", out=directory / "run", **SETTINGS)


def use_two_logical_devices():
    import tensorflow as tf

    from qdup.runtime import strategy

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    mirrored_strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    strategy.get_strategy = lambda: mirrored_strategy


if __name__ == "__main__":
    directory, name, mode = sys.argv[1:]
    if mode == "mirrored":
        use_two_logical_devices()
    with exit_on_user_error():
        train_and_save_state(Path(directory), name, mode)
