"""A full disk, Ctrl-C and corrupt files. Training and downloads have their own fault tests."""

import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pandas as pd
import pytest

import qdup
from qdup.cli import main
from qdup.io.locks import lock_directory
from qdup.matching import adaptation, store

FAQ = ["How do I reset my password?", "Where is my parcel?"]
QUERY = "How can I reset my password?"
DISK_FULL_REMEDY = "disk space"


@contextmanager
def limit_file_size(max_bytes):
    """Simulates a full disk: a write that extends a file beyond `max_bytes` fails."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


@pytest.fixture
def empty_cache(matcher, tmp_path, monkeypatch):
    """Switches to a cache without an index, after loading the encoder."""
    qdup.compare("a", "b", matcher)
    monkeypatch.setenv("QDUP_CACHE", str(tmp_path / "cache"))


def find_best_match(matcher, collection=FAQ):
    result = qdup.find([QUERY], against=collection, model=matcher)
    return result[["match", "score"]].iloc[0].tolist()


@pytest.mark.parametrize("option", ["-o out.csv", "-o out.xlsx", "--report out.html"])
def test_full_disk_preserves_previous_find_output(write_file, tmp_path, option):
    flag, file_name = option.split()
    qdup.find(input_path := write_file("in.txt", "\n".join(FAQ * 2)))
    output_path = write_file(file_name, "previous")
    message = f"^qdup: {output_path}: File too large$"
    with limit_file_size(50), pytest.raises(SystemExit, match=message):
        main(["find", str(input_path), flag, str(output_path)])
    assert output_path.read_text() == "previous"
    assert set(tmp_path.iterdir()) == {input_path, output_path}


@pytest.mark.usefixtures("empty_cache")
def test_index_reports_a_full_disk_and_recovers(matcher):
    collection = [f"What is the square of {number}?" for number in range(100)] + FAQ
    message = f"indexes.*{DISK_FULL_REMEDY}"
    with limit_file_size(100_000), pytest.raises(qdup.QdupError, match=message):
        find_best_match(matcher, collection)
    assert find_best_match(matcher, collection)[0] == FAQ[0]


def test_adapt_respects_the_lock_and_recovers_from_a_full_disk(
    matcher, pairs, tmp_path, tmp_path_factory, monkeypatch
):
    anchors_path = tmp_path_factory.mktemp("anchors") / "pairs.csv"  # encoding all takes seconds
    pd.read_csv(adaptation.ANCHORS_PATH, nrows=10).to_csv(anchors_path, index=False)
    monkeypatch.setattr(adaptation, "ANCHORS_PATH", anchors_path)
    subset = pairs.groupby("is_duplicate").head(6)
    with lock_directory(tmp_path), pytest.raises(qdup.QdupError, match="another process"):
        qdup.adapt(subset, tmp_path, matcher)
    with (
        limit_file_size(len(matcher.files.projection_graph)),
        pytest.raises(OSError, match=r"judge\.onnx"),
    ):
        qdup.adapt(subset, tmp_path, matcher)
    assert qdup.adapt(subset, tmp_path, matcher)["threshold"] == qdup.load(tmp_path).threshold
    with pytest.raises(qdup.QdupError, match=r"already \w+ a matcher"):
        qdup.adapt(subset, tmp_path, matcher)


@pytest.mark.usefixtures("empty_cache")
def test_interrupt_preserves_cached_embeddings_and_previous_output(
    matcher, write_file, encoded_texts, monkeypatch, capsys
):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    faq_path, output_path = write_file("faq.txt", "\n".join(FAQ)), write_file("out.csv", "previous")
    with monkeypatch.context() as scoped_monkeypatch:
        scoped_monkeypatch.setattr("qdup.api.row_search.match_to_collection", raise_interrupt)
        with pytest.raises(SystemExit, match="130"):
            main(["find", str(faq_path), "--against", str(faq_path), "-o", str(output_path)])
    assert capsys.readouterr().err.endswith("qdup: interrupted\n")
    assert output_path.read_text() == "previous"
    encoded_texts.clear()
    assert find_best_match(matcher)[0] == FAQ[0]
    assert len(encoded_texts) == 1


@pytest.mark.usefixtures("empty_cache")
def test_corrupt_index_entry_is_encoded_again(matcher, encoded_texts):
    expected = find_best_match(matcher)
    index_bytes = bytearray(matcher.index_path.read_bytes())
    with store.open_store(matcher.index_path) as index:
        [(_, _, embedding_bytes)] = index.find_entries([FAQ[0].lower()])
    index_bytes[index_bytes.index(embedding_bytes) + 101] ^= 0x40
    matcher.index_path.write_bytes(index_bytes)
    encoded_texts.clear()
    assert find_best_match(matcher) == find_best_match(matcher) == expected
    assert encoded_texts.count(FAQ[0].lower()) == 1


@pytest.mark.usefixtures("empty_cache")
def test_index_with_a_corrupt_page_is_rebuilt(matcher):
    expected = find_best_match(matcher)
    index_bytes = matcher.index_path.read_bytes()
    matcher.index_path.write_bytes(index_bytes[:16384].ljust(len(index_bytes), b"x"))
    with pytest.raises(qdup.QdupError, match=r"corrupt.*repeat the command"):
        find_best_match(matcher)
    assert find_best_match(matcher) == expected


@pytest.mark.usefixtures("empty_cache")
def test_concurrent_finds_share_one_new_index(matcher):
    with ThreadPoolExecutor(3) as pool:
        assert [text for text, _ in pool.map(find_best_match, [matcher] * 3)] == [FAQ[0]] * 3


def test_incomplete_settings_file_is_named_in_the_error(trained_metrics, pairs, tmp_path):
    run_directory = shutil.copytree(trained_metrics["run"], tmp_path / "run")
    (run_directory / "settings.json").write_text('{"format": 1, "row": "quora/bow"}')
    with pytest.raises(qdup.QdupError, match=r"settings\.json: is missing or corrupt"):
        qdup.train("quora/bow", pairs, "random", out=run_directory)
