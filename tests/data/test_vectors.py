"""Word vectors from GloVe-format files and from Hugging Face models."""

import gzip
import json
import tracemalloc
import zipfile

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

from qdup import QdupError
from qdup.data.text_encoding import sample_word_vectors
from qdup.data.vectors import VECTOR_CLASSES, find_vectors, glove

GLOVE_TEXT = ". . . 1 2\n. 3 4\ncafé 5 6\nParis 7 8\n10 9 -1e-1\n"
WORDS = [". . .", ".", "café", "Paris", "10"]
EXPECTED_VECTORS = [[1, 2], [3, 4], [5, 6], [7, 8], [9, -0.1]]


def lookup_vectors(spec, words):
    return find_vectors(spec).read([" ", *words]).lookup(words)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.txt", GLOVE_TEXT),
        ("v.txt.gz", gzip.compress(GLOVE_TEXT.encode())),
        ("v.vec", "5 2\n" + GLOVE_TEXT.replace("\n", " \n")),
        ("v.txt", "\ufeff" + GLOVE_TEXT.replace("\n", "\r\n\r\n")),
    ],
    ids=["plain", "gzip", "word2vec", "windows"],
)
def test_each_file_format_has_the_expected_vectors(write_file, name, content):
    np.testing.assert_allclose(
        lookup_vectors(write_file(name, content), WORDS), EXPECTED_VECTORS, rtol=1e-6
    )


def test_300d_member_is_selected_from_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.50d.txt", "a 1\n")
        archive.writestr("glove.300d.txt", "a 2 3\n")
    assert lookup_vectors(tmp_path / "glove.zip", ["a"]).tolist() == [[2, 3]]


def test_parsing_is_independent_of_the_locale(write_file, run_python, tmp_path):
    code = (
        "import sys; from qdup.data.vectors import find_vectors;"
        f"words = {WORDS!a}; print(find_vectors(sys.argv[1]).read(words).lookup(words).tolist())"
    )
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = run_python(
        "-c", code, write_file("v.txt", GLOVE_TEXT), QDUP_CACHE=str(tmp_path), **ascii_locale
    )
    np.testing.assert_allclose(json.loads(process.stdout), EXPECTED_VECTORS, rtol=1e-6)


def test_lookup_is_case_sensitive_unless_the_file_is_uncased(write_file):
    assert lookup_vectors(write_file("uncased.txt", "what 1 2\n"), ["What"]).tolist() == [[1, 2]]
    assert (
        abs(lookup_vectors(write_file("cased.txt", "what 1 2\nParis 3 4\n"), ["What"])).max() < 0.05
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a 1 2\nb 1\n", "line 2: expected a word and 2 numbers"),
        ("a 1 2\nb 0.1 0.2 0.3\n", "line 2: expected a word and 2 numbers"),
        ("a 1 2\nb 1 nan\n", "line 2"),
        ("question1,question2\n", "line 1"),
    ],
)
def test_error_names_the_malformed_line(write_file, content, message):
    with pytest.raises(QdupError, match=f"v.txt.*{message}"):
        lookup_vectors(write_file("v.txt", content), ["a"])


def test_peak_memory_is_bounded_by_the_vocabulary(write_file, monkeypatch):
    monkeypatch.setattr(glove, "FREQUENT_WORD_COUNT", 10)
    path = write_file("big.txt", "".join(f"w{index}{' 0.5' * 300}\n" for index in range(20_000)))
    tracemalloc.start()
    vectors = find_vectors(path).read([" ", "w15000"])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < path.stat().st_size / 5
    assert vectors.lookup(["w15000", "w3"]).min() == 0.5  # a corpus word and a frequent word


def test_sampled_vectors_are_bounded_uncorrelated_and_independent_of_the_batch():
    vectors = sample_word_vectors(["codingparks.com", "theidealmeal.com"], 300)
    assert abs(vectors).max() < 0.05
    assert abs(np.corrcoef(vectors)[0, 1]) < 0.3
    np.testing.assert_array_equal(vectors[1], sample_word_vectors(["theidealmeal.com"], 300)[0])


@pytest.fixture
def hub_model(write_file):
    pieces = ["[UNK]", "play", "##ing", *(f"w{index}" for index in range(397))]
    model = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {piece: index for index, piece in enumerate(pieces)},
    }
    tokenizer = {"version": "1.0", "added_tokens": [], "model": model}
    directory = write_file("model/tokenizer.json", json.dumps(tokenizer)).parent
    embeddings = np.random.default_rng(0).normal(1, 1, (400, 320)).astype(np.float32)
    save_file(
        {"bert.embeddings.word_embeddings.weight": embeddings}, directory / "model.safetensors"
    )
    return directory, embeddings


def test_hub_vector_is_the_sum_of_the_reduced_piece_embeddings(hub_model):
    directory, embeddings = hub_model
    left_vectors, singular_values, _ = np.linalg.svd(
        embeddings - embeddings.mean(axis=0), full_matrices=False
    )
    components = (left_vectors * singular_values)[:, :300]
    expected = np.array([components[1], components[1] + components[2]])
    expected *= 6 / np.linalg.norm(expected, axis=1, keepdims=True)
    vectors = lookup_vectors(f"hf:{directory}", ["play", "playing"])
    np.testing.assert_allclose(abs(vectors), abs(expected), atol=0.02)  # PCA signs are arbitrary


def test_hub_vectors_round_trip_and_distinguish_unknown_words(hub_model):
    vectors = find_vectors(f"hf:{hub_model[0]}").read([])
    words = ["playing", "😀", "🙁"]
    restored_vectors = VECTOR_CLASSES["hub"](vectors.to_arrays()).lookup(words)
    np.testing.assert_array_equal(restored_vectors, vectors.lookup(words))
    assert abs(np.corrcoef(restored_vectors[1:])[0, 1]) < 0.3


def test_connection_error_has_a_single_line_message(monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError("two\nlines")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", raise_connection_error)
    with pytest.raises(QdupError, match=r"^can't download a/b .* hf:[A-Z]+$"):
        find_vectors("hf:a/b")


def test_uniform_selects_the_out_of_vocabulary_distribution(write_file):
    path, words = write_file("v.txt", "a" + " 1" * 2000), [" ", "a"]
    normal, uniform = (
        find_vectors(path, uniform=uniform).read(words).lookup(["zyzzyva"])
        for uniform in (False, True)
    )
    assert max(abs(normal).max(), abs(uniform).max()) <= 0.05
    assert (normal.std(), uniform.std()) == pytest.approx((0.022, 0.029), abs=0.001)


@pytest.mark.parametrize("spec", ["hf:", "hf:./missing"])
def test_missing_directory_is_not_downloaded(spec):
    with pytest.raises(QdupError, match=r"no such directory"):
        find_vectors(spec)


def test_cr_line_endings_are_rejected(write_file):
    with pytest.raises(QdupError, match="CR line endings"):
        find_vectors(write_file("v.txt", "a 1 2\rb 3 4\r")).read([" ", "a"])
