"""Fixtures for the whole suite. TensorFlow starts only in a session that imports it."""

import builtins
import gc
import os
import subprocess
import sys
import zipfile
from pathlib import Path

# NumPy reads this on import. BLAS threads busy-wait, which wastes the other worker's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

import qdup
from qdup.data.samples import build_quora_sample, build_snli_sample
from qdup.runtime.startup import start_tensorflow

# The tests' models take longer to compile than to run.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes"
# Otherwise the thread count would depend on which row a worker trains first.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
# Tests use the CPU, unless QDUP_TEST_GPU is set: each worker would reserve GPU memory.
if not os.environ.get("QDUP_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
settings.register_profile("qdup", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("qdup")

SUBPROCESS_TIMEOUT_SECONDS = 300
_builtin_import = builtins.__import__


def _import_with_tensorflow_startup(name, globals=None, locals=None, fromlist=(), level=0):
    """Replaces `__import__` until the first import of Keras or TensorFlow, direct or indirect.

    `start_tensorflow` must precede that import: it sets the variables that they read on loading.
    """
    if level == 0 and name.partition(".")[0] in ("keras", "tensorflow"):
        builtins.__import__ = _builtin_import
        start_tensorflow()
        gc.freeze()
    return _builtin_import(name, globals, locals, fromlist, level)


builtins.__import__ = _import_with_tensorflow_startup


def pytest_collection_finish():
    """Excludes imported objects from garbage collection: scanning them takes 10% of a run."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("QDUP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def pairs():
    """The first 500 pairs of the Quora sample."""
    return build_quora_sample().head(500)


@pytest.fixture(scope="session")
def pairs_file(pairs, tmp_path_factory):
    """The path of a CSV file that contains `pairs`."""
    path = tmp_path_factory.mktemp("data") / "pairs.csv"
    pairs.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def trained_metrics(pairs_file, tmp_path_factory):
    """The metrics of a small finished run, which tests must not modify."""
    run_directory = tmp_path_factory.mktemp("runs") / "bow"
    return qdup.train(
        "quora/bow", pairs_file, "random", out=run_directory, epochs=6, k=16, keep_prob=0.9
    )


@pytest.fixture(scope="session")
def run(trained_metrics):
    """The run of `trained`, loaded."""
    return qdup.load(trained_metrics["run"])


@pytest.fixture(scope="session")
def snli_run(tmp_path_factory):
    """A small finished run with three labels, loaded."""
    run_directory = tmp_path_factory.mktemp("runs") / "snli"
    metrics = qdup.train("snli/bow", build_snli_sample(), "random", out=run_directory, k=16)
    return qdup.load(metrics["run"])


@pytest.fixture(scope="session")
def stored_directory(tmp_path_factory):
    """The archives of tests/stored, one subdirectory each, which tests must not modify."""
    directory = tmp_path_factory.mktemp("stored")
    for archive_path in Path(__file__).with_name("stored").glob("*.zip"):
        with zipfile.ZipFile(archive_path) as archive:
            archive.extractall(directory / archive_path.stem)
    return directory


@pytest.fixture
def write_file(tmp_path):
    """A function that writes `content` (str or bytes) to `tmp_path / name` and returns the path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def run_python():
    """A function that runs Python in a subprocess and returns its `CompletedProcess`."""

    def run_python(*arguments, input=None, **environment):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            input=input,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | environment,
            timeout=SUBPROCESS_TIMEOUT_SECONDS,
        )

    return run_python


@pytest.fixture(scope="session")
def matcher():
    """The default matcher."""
    return qdup.load()


@pytest.fixture
def find_groups(matcher):
    """A function that returns the group number of each of `questions`, as a list."""

    def find_groups(questions, **options):
        return qdup.find(questions, model=matcher, **options)["group"].tolist()

    return find_groups


@pytest.fixture
def encoded_texts(monkeypatch):
    """A list that records every text passed to `Encoder.encode`."""
    from qdup.matching.encoder import Encoder

    recorded_texts, original_encode = [], Encoder.encode

    def record_and_encode(encoder, texts, *args, **kwargs):
        recorded_texts.extend(texts)
        return original_encode(encoder, texts, *args, **kwargs)

    monkeypatch.setattr(Encoder, "encode", record_and_encode)
    return recorded_texts
