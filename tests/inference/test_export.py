"""An exported run gives qdup's scores without qdup. QDUP_EXPORT_ALL=1 tests every stored run."""

import json
import os
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qdup
from qdup.cli import main
from qdup.data import text_encoding
from tests.test_faults import limit_file_size

PAIRS = [
    ("How do I learn Python?", "Is it hard to TAME an okapi?"),
    ("HOW Do I", "how do i"),
    ("", " \n"),
    ('Zyxxy "qwop" can\'t 你好 😀 [SEP]', "zyxxy gonna\nwork\ud800?"),
    ("why " * 300, "x" * 30_000),
]
PAIR_TABLE = pd.DataFrame(PAIRS, columns=["question1", "question2"], dtype=object)
STANDALONE_SCRIPT = """
import json, runpy, sys
sys.modules["qdup"] = None  # makes `import qdup` fail
pairs = json.load(sys.stdin)
for directory in sys.argv[1:]:
    sys.path.insert(0, directory)
    model = runpy.run_path(f"{directory}/predict.py")["Model"]()
    print(model.predict(*zip(*pairs), batch_size=2).tolist())
"""


@pytest.fixture(scope="module")
def rows_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rows")
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/rows/format-1-rows.zip", directory)
    return directory


@pytest.fixture
def load_tokenizer(monkeypatch):
    """A function that returns the `Tokenizer` of an export directory."""
    monkeypatch.setitem(sys.modules, "text_encoding", text_encoding)
    return lambda directory: runpy.run_path(directory / "predict.py")["Tokenizer"]()


@pytest.fixture
def skip_graph(monkeypatch):
    """Omits the SavedModel from an export: tracing takes seconds."""
    from qdup.inference.export import serving_graph

    monkeypatch.setattr(serving_graph, "write_serving_graph", lambda *_: None)


def test_export_gives_the_scores_of_its_run_without_qdup(
    run, rows_directory, stored_directory, run_python, tmp_path
):
    run_paths = [run.directory.path]
    if os.environ.get("QDUP_EXPORT_ALL"):
        run_paths += rows_directory.glob("*/")
        run_paths += (path.parent for path in stored_directory.glob("format-2/**/metrics.json"))
    export_paths = [tmp_path / "new" / str(index) for index in range(len(run_paths))]
    for run_path, export_path in zip(run_paths, export_paths, strict=True):
        main(["export", str(run_path), "--out", str(export_path)])
    process = run_python("-c", STANDALONE_SCRIPT, *export_paths, input=json.dumps(PAIRS))
    assert process.returncode == 0, process.stderr
    for run_path, line in zip(run_paths, process.stdout.splitlines(), strict=True):
        scores = qdup.score(PAIR_TABLE, run_path)  # with named labels, `score` is the maximum
        expected = scores.get("probability_1", scores["score"]).tolist()
        assert np.array(json.loads(line))[:, 1] == pytest.approx(expected, abs=1e-5), run_path


@pytest.mark.usefixtures("skip_graph")
@pytest.mark.parametrize(
    "run_name", ["quora-bow", "snli-lstm", "snli-finetuned", "snli-lexicalized"]
)
def test_tokenizer_gives_the_vectors_of_each_vector_kind(
    rows_directory, run_name, load_tokenizer, tmp_path, monkeypatch
):
    run = qdup.load(rows_directory / run_name)
    tokenizer = load_tokenizer(qdup.export(run, tmp_path))
    inputs = tokenizer.encode(*zip(*PAIRS, strict=True))
    table = np.concat([run.model.embeddings, inputs["unknown_vectors"]])
    assert len(inputs["unknown_vectors"])

    def compare_vectors(embeddings, tokens, pair_indices):
        for index in pair_indices:
            for name, expected_ids in zip(
                ("a_ids", "b_ids"), tokens.get_pair_ids(index), strict=True
            ):
                actual_ids = np.trim_zeros(inputs[name][index], "b")
                np.testing.assert_array_equal(table[actual_ids], embeddings[expected_ids])
        return np.ones((len(pair_indices), 2))

    monkeypatch.setattr(run.model, "predict", compare_vectors)
    assert len(qdup.score(PAIR_TABLE, run)) == len(PAIRS)


@pytest.mark.usefixtures("skip_graph")
@pytest.mark.parametrize(
    ("first", "second", "message"),
    [("ab", "cd", "sequence of strings"), ([None], ["a"], "strings"), (["a"], [], "has 1 texts")],
)
def test_tokenizer_rejects_invalid_pairs(run, load_tokenizer, tmp_path, first, second, message):
    with pytest.raises((TypeError, ValueError), match=message):
        load_tokenizer(qdup.export(run, tmp_path)).encode(first, second)


def test_export_on_a_gpu_has_no_cudnn_operation(rows_directory, tmp_path, monkeypatch):
    run = qdup.load(rows_directory / "quora-gru")
    assert run.model  # loads it without a GPU
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    assert b"CudnnRNN" not in (qdup.export(run, tmp_path) / "saved_model.pb").read_bytes()


def test_export_overwrites_nothing(run, write_file):
    path = write_file("notes.txt", "mine")
    for output_path in path, path.parent:
        with pytest.raises(qdup.QdupError, match="is not an empty directory"):
            qdup.export(run, output_path)
    assert list(path.parent.iterdir()) == [path]


def test_full_disk_leaves_no_directory(run, tmp_path):
    with limit_file_size(1000), pytest.raises(qdup.QdupError, match="free disk space"):
        qdup.export(run, tmp_path / "export")
    assert not list(tmp_path.iterdir())
