"""The event files of a run, and the HParams table that TensorBoard's backend builds from them."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from tensorboard.plugins.projector.projector_plugin import ProjectorPlugin
from tensorboard.util.tensor_util import make_ndarray
from werkzeug.test import Client

import qdup
from qdup.api.tensorboard import encode_projector_queries
from qdup.data.tokens import tokenise
from qdup.inference.run_directory import RunDirectory
from qdup.models.config import Config
from qdup.training.checkpoint import restore_checkpoint, save_checkpoint
from qdup.training.data import TrainingData
from qdup.training.tensorboard.callbacks import make_tensorboard_callbacks
from qdup.training.tensorboard.metric_logger import MetricLogger
from qdup.training.tensorboard.profiler import Profiler
from qdup.training.trainer import Callback, Trainer
from tests.test_faults import limit_file_size
from tests.training.stubs import StubTrainStep

SETTINGS = {
    "row": "quora/bow",
    "data": {"name": "pairs.csv"},
    "vectors": {"name": "random"},
    "labels": {"names": ["no", "yes"]},
    "config": {"k": 16},
}
DEV_ACCURACIES = [0.5, 1.0, 0.75]


class ResumableTrainStep(StubTrainStep):
    """Also restores its step count."""

    def get_state(self):
        return super().get_state() | {"step_count": np.array(self.step_count)}

    def set_state(self, state):
        super().set_state(state)
        self.trained_batches = [[]] * int(state["step_count"])


class Interrupter(Callback):
    """Saves a checkpoint at `saved_step`, and raises `KeyboardInterrupt` at `last_step`."""

    def __init__(self, run_directory, saved_step, last_step):
        self.run_directory, self.saved_step, self.last_step = run_directory, saved_step, last_step

    def on_batch_end(self, trainer):
        if trainer.step_count == self.last_step:
            raise KeyboardInterrupt
        if trainer.batch_index < trainer.batch_count:
            self.on_epoch_end(trainer)

    def on_epoch_end(self, trainer):
        if trainer.step_count == self.saved_step:
            save_checkpoint(self.run_directory, trainer)


def train_stub(run_path, *callbacks):
    """Trains or resumes a stub with a `MetricLogger`. Its dev labels are 1, 1, 1 and 0."""
    class_ids, run_directory = np.array([1, 1, 1, 0]), RunDirectory(run_path)
    pairs = pd.DataFrame({"question1": ["a"] * 4, "question2": "b"})
    data = TrainingData(tokenise(pairs, 1), class_ids, np.arange(4), np.arange(4))
    config = Config(epochs=len(DEV_ACCURACIES), batch_size=1, bucket=False)
    trainer = Trainer(ResumableTrainStep(class_ids, DEV_ACCURACIES), data, config)
    restore_checkpoint(run_directory, trainer)
    trainer.fit([MetricLogger(run_directory.tensorboard, SETTINGS, "stub"), *callbacks])


def create_routes(plugin_class, log_directory):
    multiplexer = EventMultiplexer().AddRunsFromDirectory(str(log_directory))
    multiplexer.Reload()
    provider = MultiplexerDataProvider(multiplexer, str(log_directory))
    context = TBContext(data_provider=provider, logdir=str(log_directory))
    return plugin_class(context).get_plugin_apps()


def query_session_groups(log_directory):
    """Returns the hyperparameters and the metrics of each row of the HParams table."""
    routes = create_routes(HParamsPlugin, log_directory)
    request = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 100}
    response = Client(routes["/session_groups"]).post(data=json.dumps(request))
    return [
        (
            group["hparams"] | {"name": group["name"]},
            {item["name"]["tag"]: item["value"] for item in group["metricValues"]},
        )
        for group in response.json["sessionGroups"]
    ]


def load_events(run_path, name):
    return EventAccumulator(str(Path(run_path, "tensorboard", name)), {"tensors": 0}).Reload()


def read_summaries(run_path, name, tag):
    """Returns the (step, value) of each summary with `tag` in the TensorBoard run `name`."""
    events = load_events(run_path, name).Tensors(tag)
    return [(event.step, make_ndarray(event.tensor_proto).item()) for event in events]


def test_run_logs_both_accuracy_curves_and_its_settings(trained_metrics):
    for split in "train", "dev":
        accuracies = [
            value for _, value in read_summaries(trained_metrics["run"], split, "accuracy")
        ]
        expected = [entry[f"{split}_accuracy"] for entry in trained_metrics["history"]]
        assert accuracies == pytest.approx(expected)
    ((_, settings_text),) = read_summaries(trained_metrics["run"], "dev", "settings")
    assert b'"k": 16' in settings_text


def test_hparams_equal_the_metrics_of_a_run(trained_metrics):
    ((hyperparameters, actual),) = query_session_groups(trained_metrics["run"])
    assert (hyperparameters["row"], hyperparameters["k"]) == ("quora/bow", 16)
    assert hyperparameters["name"].startswith("bow quora/bow #")
    expected = {name: trained_metrics[name] for name in ("best_epoch", "dev_accuracy")}
    expected["dev_loss"] = trained_metrics["history"][trained_metrics["best_epoch"] - 1]["dev_loss"]
    assert actual == pytest.approx(expected)


def test_step_losses_average_to_the_epoch_loss(trained_metrics):
    columns = {}
    for name in "loss", "l2_penalty", "learning_rate", "gradient_norm":
        steps, values = zip(
            *read_summaries(trained_metrics["run"], "train", f"step/{name}"), strict=True
        )
        assert steps == tuple(range(1, len(steps) + 1))
        columns[name] = np.reshape(values, (len(trained_metrics["history"]), -1))
    assert columns["loss"].shape[1] == math.ceil(trained_metrics["train_pairs"] / 100)
    expected = [entry["train_loss"] for entry in trained_metrics["history"]]
    assert columns["loss"].mean(axis=1) == pytest.approx(expected, abs=0.05)  # batch sizes differ
    assert columns["learning_rate"] == pytest.approx(0.001)
    assert min(columns["l2_penalty"].min(), columns["gradient_norm"].min()) > 0


def test_model_has_a_graph_and_a_histogram_of_each_weight_and_epoch(run):
    events = load_events(run.directory.path, "model")
    inputs = {node.name: list(node.input) for node in events.Graph().node}
    assert inputs["encode(1)"] == ["a_words:0", "a_mask:0"]
    assert inputs["features"] == ["encode(1):0", "encode(2):0"]

    weights = run.model.predict.model.trainable_weights
    tags = {tag for tag in events.Tags()["tensors"] if tag.startswith("weights/")}
    assert tags == {"weights/embeddings", *(f"weights/{weight.path}" for weight in weights)}
    histograms = events.Tensors("weights/softmax/kernel")
    assert [event.step for event in histograms] == list(range(7))
    best_epoch = json.loads(run.directory.metrics.read_bytes())["best_epoch"]
    buckets, kernel = make_ndarray(histograms[best_epoch].tensor_proto), weights[-2].numpy()
    assert (buckets[0, 0], buckets[-1, 1]) == pytest.approx((kernel.min(), kernel.max()))
    assert buckets[:, 2].sum() == kernel.size


def test_projector_serves_the_embeddings_of_the_best_epoch(run, tmp_path):
    shutil.copytree(run.directory.tensorboard, tmp_path / "sample+k=16")
    routes = create_routes(ProjectorPlugin, tmp_path)

    def get_response(route):
        client = Client(encode_projector_queries(routes[route]))
        return client.get(f"/data/plugin/projector{route}?run=sample+k=16/model&name=words")

    _, *rows = get_response("/metadata").text.splitlines()
    vectors = np.frombuffer(get_response("/tensor").data, np.float32)
    words = [row.split("\t")[0] for row in rows]
    assert words[0] == "?"
    np.testing.assert_array_equal(vectors, run.model.lookup_embeddings(words).ravel())


def test_f1_is_logged_for_each_class(tmp_path):
    train_stub(tmp_path)
    for label, expected in {"yes": [2 / 3, 1, 6 / 7], "no": [0, 1, 0]}.items():
        actual = [value for _, value in read_summaries(tmp_path, "dev", f"f1/{label}")]
        assert actual == pytest.approx(expected)


@pytest.mark.parametrize(("saved_step", "last_step"), [(0, 6), (2, 6), (4, 7), (5, 10), (8, 9)])
@pytest.mark.parametrize("partial_record", [b"", b"\x40\0\0\0\0\0\0\0abcdef", bytes(40)])
def test_resumed_run_has_each_step_and_epoch_once(tmp_path, saved_step, last_step, partial_record):
    with pytest.raises(KeyboardInterrupt):
        train_stub(tmp_path, Interrupter(RunDirectory(tmp_path), saved_step, last_step))
    for path in tmp_path.rglob("events.*"):
        path.write_bytes(path.read_bytes() + partial_record)
    train_stub(tmp_path)
    for name, tag, step_count in (
        ("train", "step/loss", 12),
        ("train", "loss", 3),
        ("dev", "loss", 3),
    ):
        steps = [step for step, _ in read_summaries(tmp_path, name, tag)]
        assert steps == list(range(1, step_count + 1))
    assert len(read_summaries(tmp_path, "dev", "settings")) == 1
    ((_, actual),) = query_session_groups(tmp_path)
    assert (actual["best_epoch"], actual["dev_accuracy"]) == (2, 1)


def test_runs_with_equal_names_and_hyperparameters_are_not_averaged(tmp_path):
    for parent_name in "first", "second":
        run_path = tmp_path / parent_name / "run"
        metric_logger, *_ = make_tensorboard_callbacks(RunDirectory(run_path), SETTINGS)
        train_stub(tmp_path / "unused", metric_logger)
    assert len(query_session_groups(tmp_path)) == 3


def test_profiler_writes_one_trace(tmp_path):
    train_stub(tmp_path, Profiler(tmp_path / "profile"))
    assert len(list(tmp_path.glob("profile/plugins/profile/*/*.xplane.pb"))) == 1


def test_full_disk_is_reported(tmp_path):
    with limit_file_size(10), pytest.raises(qdup.QdupError, match=r"tensorboard.*free disk space"):
        train_stub(tmp_path)
