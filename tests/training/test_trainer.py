"""The training loop and its checkpoints, on a stub train step."""

import math

import numpy as np
import pytest

from qdup import QdupError
from qdup.data.tokens import Tokens
from qdup.inference.run_directory import RunDirectory
from qdup.io.serialization import pack_json, write_arrays
from qdup.models.config import Config
from qdup.training import checkpoint
from qdup.training.checkpoint import CheckpointSaver, restore_checkpoint
from qdup.training.data import TrainingData
from qdup.training.epoch_logger import EpochLogger
from qdup.training.history import EpochMetrics, get_best_epoch
from qdup.training.trainer import Callback, Trainer
from tests.training.stubs import StubTrainStep

LENGTHS = np.random.default_rng(0).integers(1, 9, (50, 2))
TOKENS = Tokens([], np.zeros(9, np.int32), np.zeros_like(LENGTHS), LENGTHS)
DATA = TrainingData(TOKENS, np.arange(50) % 2, np.arange(30), np.arange(30, 50))


def make_trainer(dev_accuracies=(0.7, 0.8), data=DATA, **settings):
    """Returns a trainer with 3 batches per epoch, and one epoch per dev accuracy."""
    config = Config(epochs=len(dev_accuracies), batch_size=10, **settings)
    return Trainer(StubTrainStep(data.class_ids, dev_accuracies), data, config)


class EventRecorder(Callback):
    """Records (event, completed epochs, batch_index), and interrupts at `interrupt_event`."""

    def __init__(self, interrupt_event=None):
        self.events, self.interrupt_event = [], interrupt_event

    def record_event(self, name, trainer):
        self.events.append((name, len(trainer.history), trainer.batch_index))
        if self.events[-1] == self.interrupt_event:
            raise KeyboardInterrupt

    def on_train_begin(self, trainer):
        self.record_event("begin", trainer)

    def on_batch_end(self, trainer):
        self.record_event("batch", trainer)

    def on_epoch_end(self, trainer):
        self.record_event("epoch", trainer)


def test_fit_emits_events_in_order_and_returns_the_history():
    recorder = EventRecorder()
    history = make_trainer([0.7]).fit([recorder])
    batch_events = [("batch", 0, batch_index) for batch_index in (1, 2, 3)]
    assert recorder.events == [("begin", 0, 0), *batch_events, ("epoch", 1, 0)]
    expected_dev_loss = -0.7 * math.log(0.9) - 0.3 * math.log(0.1)
    assert [entry[:5] for entry in history] == [
        pytest.approx((1, 0.5, 0.75, expected_dev_loss, 0.7))
    ]


def test_batch_order_depends_on_the_seed_and_the_epoch():
    def get_order(seed, epoch):
        return np.concat(DATA.make_batches(Config(batch_size=10, seed=seed), epoch)).tolist()

    assert get_order(0, 1) == get_order(0, 1)
    assert get_order(0, 2) != get_order(0, 1) != get_order(1, 1)


@pytest.mark.parametrize(("early_stopping_epochs", "expected"), [(0, 6), (1, 3), (2, 6), (3, 6)])
def test_training_stops_after_epochs_without_improvement(early_stopping_epochs, expected):
    dev_accuracies = [0.7, 0.8, 0.75, 0.85, 0.8, 0.85]
    trainer = make_trainer(dev_accuracies, early_stopping_epochs=early_stopping_epochs)
    assert len(trainer.fit()) == expected


def test_early_stopping_counts_from_the_best_epoch():
    assert len(make_trainer([0.7, 0.8, 0.7, 0.75, 0.9], early_stopping_epochs=2).fit()) == 4


def test_dev_loss_breaks_ties_in_dev_accuracy():
    dev_metrics = [(0.5, 0.8), (0.3, 0.8), (0.4, 0.8), (0.1, 0.7)]
    history = [EpochMetrics(epoch, 1, 1, *dev, 1) for epoch, dev in enumerate(dev_metrics, 1)]
    assert get_best_epoch(history).epoch == 2


def test_dev_pairs_are_optional_unless_early_stopping_is_enabled(capsys):
    data = DATA._replace(dev_indices=None)
    assert len(make_trainer(data=data).fit([EpochLogger()])) == 2
    assert "epoch  2: train loss 0.5000; " in capsys.readouterr().err
    with pytest.raises(ValueError, match="early_stopping_epochs=1 requires dev_indices"):
        make_trainer(data=data, early_stopping_epochs=1)


@pytest.mark.parametrize(
    ("interrupt_event", "saved_batch_count"),
    [(("batch", 0, 1), 1), (("batch", 0, 3), 2), (("epoch", 1, 0), 3), (("epoch", 2, 0), 6)],
)
def test_resumed_trainer_continues_at_the_checkpoint(
    tmp_path, monkeypatch, interrupt_event, saved_batch_count
):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    run_directory = RunDirectory(tmp_path)
    reference, interrupted, resumed = (make_trainer() for _ in range(3))
    expected_history = reference.fit()
    with pytest.raises(KeyboardInterrupt):
        interrupted.fit([CheckpointSaver(run_directory), EventRecorder(interrupt_event)])

    restore_checkpoint(run_directory, resumed)
    history = resumed.fit([EpochLogger(run_directory.log)])
    expected_batches = reference.train_step.trained_batches[saved_batch_count:]
    assert resumed.train_step.trained_batches == expected_batches
    assert [entry[:5] for entry in history] == [entry[:5] for entry in expected_history]
    assert run_directory.log.read_text().splitlines() == list(map(str, history))


def test_format_1_checkpoint_resumes_within_an_epoch(tmp_path):
    run_directory, trainer = RunDirectory(tmp_path), make_trainer()
    arrays = {"history": pack_json([]), "under_way": pack_json([2, 7.0]), "variable_0": np.array(1)}
    write_arrays(run_directory.checkpoint, arrays)
    restore_checkpoint(run_directory, trainer)
    assert (trainer.batch_index, trainer.epoch_seconds, trainer.train_step.epoch) == (2, 7.0, 1)


def test_corrupt_checkpoint_is_reported_in_one_line(write_file, tmp_path):
    write_file("checkpoint.npz", "PK truncated")
    with pytest.raises(QdupError, match=r"checkpoint\.npz: is missing or corrupt; delete it"):
        restore_checkpoint(RunDirectory(tmp_path), make_trainer())


def test_trainer_imports_no_backend(run_python):
    code = "import sys, qdup.training.checkpoint; print({'keras', 'tensorflow'} & {*sys.modules})"
    assert run_python("-c", code).stdout == "set()\n"


def test_answer_selection_keeps_the_epoch_with_the_best_map():
    history = [
        EpochMetrics(1, 1, 1, 0.1, 0.9, 1, 0.6, 0.6),
        EpochMetrics(2, 1, 1, 1, 0.5, 1, 0.7, 0.7),
    ]
    assert get_best_epoch(history).epoch == 2
    assert "MAP 0.7000" in str(history[1])
