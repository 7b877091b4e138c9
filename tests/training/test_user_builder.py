"""Training and reloading a user's builder, and the report of its mistakes."""

import functools
import json
import sys

import keras
import pytest
from keras import layers

import qdup
from qdup import QdupError
from qdup.cli import main
from qdup.layers import MaskedMean
from qdup.models.config import Config
from qdup.models.parts import classifier
from qdup.models.user_code import CUSTOM_LAYERS, load_builder
from qdup.training.builder_validation import validate_builder
from qdup.training.keras_callbacks import convert_callbacks
from qdup.training.trainer import Callback

MODEL_SOURCE = """import keras
from qdup.models.parts import classifier

class ScaledSum(keras.Layer):
    def call(self, words, mask):
        return 0.5 * keras.ops.sum(words * keras.ops.cast(mask, "float32")[..., None], axis=1)

def build(config, a, b, class_count):
    return classifier(a, b, ScaledSum()(*a) * ScaledSum()(*b), class_count)
"""


class EventRecorder(Callback):
    def __init__(self):
        self.events = []

    def on_epoch_begin(self, trainer):
        self.events.append("begin")

    def on_train_end(self, trainer):
        self.events.append(len(trainer.history))


@pytest.fixture(autouse=True)
def _restore_import_state(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    CUSTOM_LAYERS.clear()


@pytest.fixture(scope="module")
def builder_run(pairs, tmp_path_factory):
    """The builder's file, the metrics, and what two callbacks recorded."""
    directory = tmp_path_factory.mktemp("builder")
    (path := directory / "model.py").write_text(MODEL_SOURCE)
    recorder, keras_logs = EventRecorder(), []
    callbacks = [
        recorder,
        keras.callbacks.EarlyStopping("val_accuracy", min_delta=1, patience=1),
        keras.callbacks.LambdaCallback(on_epoch_end=lambda *args: keras_logs.append(args)),
    ]
    metrics = qdup.train(f"{path}:build", pairs, "random", runs=directory, callbacks=callbacks)
    return path, metrics, recorder.events, keras_logs


def test_run_is_named_after_its_builder(builder_run):
    path, metrics, *_ = builder_run
    assert metrics["run"] == str(path.parent / "DataFrame/quora/model.build")


def test_callbacks_receive_each_epoch_and_stop_the_run(builder_run):
    _, metrics, events, keras_logs = builder_run
    assert events == ["begin", "begin", 2]
    assert [(epoch + 1, logs["val_loss"]) for epoch, logs in keras_logs] == [
        (entry["epoch"], entry["dev_loss"]) for entry in metrics["history"]
    ]


def test_run_reloads_only_if_the_caller_names_its_module(builder_run, monkeypatch, capsys):
    path, metrics, *_ = builder_run
    monkeypatch.chdir(path.parent)
    monkeypatch.syspath_prepend(path.parent)
    arguments = ["evaluate", metrics["run"], f"{metrics['run']}/test_predictions.csv"]
    with pytest.raises(SystemExit, match=r"needs 'ScaledSum'.* --builder FILE.py"):
        main(arguments)
    assert "model" not in sys.modules
    main([*arguments, "--builder", "model.py"])
    assert json.loads(capsys.readouterr().out)["loss"] == pytest.approx(metrics["test_loss"])


def test_edited_layer_is_detected(builder_run, pairs, write_file, capsys):
    _, metrics, *_ = builder_run
    train = functools.partial(qdup.train, data=pairs, vectors="random", out=metrics["run"])
    commented_path = write_file("a/model.py", f"# A comment.\n{MODEL_SOURCE}")
    assert train(f"{commented_path}:build") == metrics
    edited_path = write_file("b/model.py", MODEL_SOURCE.replace("0.5", "0.25"))
    with pytest.raises(QdupError, match=r"contains a run with another version of model\.build"):
        train(f"{edited_path}:build")
    assert qdup.load(metrics["run"], builder=edited_path).model
    assert "trained with another version of ScaledSum" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "suffix", "expected_message"),
    [
        (MODEL_SOURCE, "", "names no function; pass .*model.py:FUNCTION, where FUNCTION is build$"),
        (MODEL_SOURCE, ":biuld", "has no function 'biuld'"),
        (MODEL_SOURCE, "x.py:build", "no such file"),
        ("\nimport absent_module", ":build", "model.py, line 2: ModuleNotFoundError: No module"),
        ("def build(:", ":build", r"SyntaxError: .*line 1"),
        ("def build(config): pass", ":build", r"must take \(config, a, b, class_count\)"),
        (MODEL_SOURCE.replace("axis=1", "axes=1"), ":build", "model.py, line 6: TypeError: "),
    ],
    ids=range(7),
)
def test_mistake_in_a_file_is_one_line(write_file, tmp_path, source, suffix, expected_message):
    path = write_file("model.py", source)
    with pytest.raises(SystemExit, match=f"^qdup: .*{expected_message}[^\n\x1b]*$"):
        main(["train", f"{path}{suffix}", "--data", "sample", "--out", str(tmp_path / "run")])
    assert not (tmp_path / "run").exists()


def pool_pair(a, b):
    return MaskedMean()(*a) * MaskedMean()(*b)


def build_pooled(config, a, b, class_count, units=2):
    return classifier(a, b, layers.Dense(units)(pool_pair(a, b)), class_count)


def square_tensor(tensor):
    return tensor * tensor


class Scale(keras.Layer):
    def __init__(self, factor=1, **kwargs):
        super().__init__(**kwargs)
        self.factor = factor

    def call(self, tensor):
        return self.factor * tensor

    def get_config(self):
        return {"name": self.name}


class UnusedWeight(keras.Layer):
    def build(self, input_shape):
        self.add_weight((1,), name="offset")

    def call(self, tensor):
        return tensor


class TrainingError(keras.Layer):
    def call(self, tensor, training=False):
        return tensor.absent_attribute if training else tensor


@pytest.mark.parametrize(
    ("build", "expected_message"),
    [
        (lambda a, b: None, "returned NoneType, not a functional keras.Model"),
        (lambda a, b: keras.Model([*b, *a], pool_pair(a, b)), r"inputs must be \[a.words"),
        (lambda a, b: classifier(a, b, a.words, 2), r"shape \(None, None, 2\); expected \(None, 2"),
        (lambda a, b: keras.Model([*a, *b], layers.Dense(2)(pool_pair(a, b))), "with a softmax"),
        (lambda a, b: classifier(a, b, keras.ops.log(pool_pair(a, b)), 2), "contains NaN"),
        (lambda a, b: classifier(a, b, keras.ops.max(a.words, axis=1), 2), "reads padding"),
        (lambda a, b: classifier(a, b, layers.Lambda(lambda x: x)(pool_pair(a, b)), 2), "a lambda"),
        (
            lambda a, b: classifier(a, b, layers.Dense(2, square_tensor)(pool_pair(a, b)), 2),
            "register_keras_serializable",
        ),
        (lambda a, b: classifier(a, b, Scale(9)(pool_pair(a, b)), 2), "from its get_config"),
        (lambda a, b: classifier(a, b, UnusedWeight()(pool_pair(a, b)), 2), "offset has no grad"),
        (lambda a, b: classifier(a, b, TrainingError()(pool_pair(a, b)), 2), r"line \d+: Attr"),
    ],
)
def test_invalid_model_is_rejected(build, expected_message):
    builder = load_builder(lambda config, a, b, class_count: build(a, b))
    with pytest.raises(QdupError, match=expected_message):
        validate_builder(builder, Config(), 4, 2)


def test_fingerprint_covers_bound_arguments():
    builders = [load_builder(functools.partial(build_pooled, units=units)) for units in (2, 2, 3)]
    first, second, third = (validate_builder(builder, Config(), 4, 2) for builder in builders)
    assert first.name == "test_user_builder.build_pooled"
    assert first.fingerprint == second.fingerprint != third.fingerprint


def test_invalid_callback_is_rejected():
    with pytest.raises(QdupError, match=r"must be an instance of qdup\.Callback"):
        convert_callbacks([EventRecorder])
    with pytest.raises(QdupError, match="ReduceLROnPlateau is not supported"):
        convert_callbacks([keras.callbacks.ReduceLROnPlateau()])
