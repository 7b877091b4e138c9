import functools
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose

import qdup
from qdup.cli import main
from qdup.display.heatmaps import heatmaps
from qdup.layers import attention, masking, soft_align

FIRST_TEXT, SECOND_TEXT = "How do I learn Python ?", "Is it hard ?"
PADDING_TOKENS = ["x", "y", "z"]
PANELS_BY_ROW = {  # each panel's query text (None for a sentence vector) and key text
    "quora/attention": [(None, FIRST_TEXT)],
    "quora/word-by-word": [(SECOND_TEXT, FIRST_TEXT)],
    "quora/two-way": [(SECOND_TEXT, FIRST_TEXT), (FIRST_TEXT, SECOND_TEXT)],
    "quora/decomposable": [(SECOND_TEXT, FIRST_TEXT), (FIRST_TEXT, SECOND_TEXT)],
    "snli/relation": [(None, FIRST_TEXT), (None, SECOND_TEXT)],
}


@pytest.fixture(scope="module")
def run_loader(stored_directory):
    """A memoized function from a row's name to its stored run."""
    return functools.cache(lambda row: qdup.load(stored_directory / "format-1" / "runs" / row))


def get_panel_weights(figure):
    (axes,) = figure.axes
    return [mesh.get_array() for mesh in axes.collections[::2]]  # the others are colorbars


@pytest.mark.parametrize("row", PANELS_BY_ROW)
def test_plot_shows_the_weights_of_the_forward_pass(run_loader, row, monkeypatch, tmp_path):
    run, figures, softmax_outputs = run_loader(row), [], []
    monkeypatch.setattr("qdup.api.scoring.save_png", lambda figure, _: figures.append(figure))
    result = qdup.compare(FIRST_TEXT, SECOND_TEXT, run, plot=tmp_path / "plot.png")
    score = result.get("probabilities", {}).get("1", result["score"])

    def record_softmax(*arguments):
        softmax_outputs.append(masking.masked_softmax(*arguments))
        return softmax_outputs[-1]

    # Repeats the forward pass eagerly and with padding, recording each attention softmax.
    for module in attention, soft_align:
        monkeypatch.setattr(module, "masked_softmax", record_softmax)
    model_inputs = []
    for text in FIRST_TEXT, SECOND_TEXT:
        tokens = text.split() + PADDING_TOKENS
        mask = np.arange(len(tokens)) < len(text.split())
        model_inputs += [run.model.lookup_embeddings(tokens)[None], mask[None]]
    assert float(run.model.predict.model(model_inputs)[0, 1]) == pytest.approx(score, abs=1e-5)

    panels = zip(get_panel_weights(*figures), PANELS_BY_ROW[row], strict=True)
    for weights, (query_text, key_text) in panels:
        query_count, key_count = len(query_text.split()) if query_text else 1, len(key_text.split())
        padded_weights = np.vstack(
            [
                output[0]
                for output in softmax_outputs
                if output.shape[-1] == key_count + len(PADDING_TOKENS)
            ]
        )
        if row in ("quora/word-by-word", "quora/two-way"):
            padded_weights = padded_weights[1:]  # Keras's RNN runs one step to infer its shapes
        expected, padding_weights = np.hsplit(padded_weights[:query_count], [key_count])
        assert not padding_weights.any()
        assert_allclose(weights, expected, atol=1e-6)
        assert_allclose(weights.sum(axis=1), 1, atol=1e-5)
        assert np.ptp(expected) > 1e-4  # uniform weights would match under any permutation


@pytest.mark.parametrize("row", PANELS_BY_ROW)
def test_axes_are_labelled_with_tokens(run_loader, row):
    alignments = qdup.align(FIRST_TEXT, SECOND_TEXT, run_loader(row))
    for alignment, (query_text, key_text) in zip(alignments, PANELS_BY_ROW[row], strict=True):
        assert list(alignment.columns) == key_text.split()
        assert alignment.columns.name == ("first" if key_text == FIRST_TEXT else "second")
        assert list(alignment.index) == (query_text.split() if query_text else [0])


def test_labels_are_rendered_literally():
    tokens = pd.Index([r"$\foo$", "$x^2$", "你好", "<b>"], name="first")
    alignment = pd.DataFrame(0.25, pd.Index(["five", "six"], name="second"), tokens)
    with warnings.catch_warnings(action="error"):
        figure = heatmaps([alignment], r"$\bar$")
        figure.draw_without_rendering()
    assert {*tokens, r"$\bar$"} <= {label.get_text() for label in figure.axes[0].texts}


@pytest.mark.parametrize(
    "text",
    [r"Is $\foo$ 100% fine?", "", "word " * 40, "w" * 500],
    ids=["tex", "empty", "many tokens", "long token"],
)
def test_plot_is_not_clipped(run_loader, tmp_path, capsys, monkeypatch, text):
    run, plot_path = run_loader("quora/decomposable"), tmp_path / "plot.PNG"
    monkeypatch.setattr(qdup, "load", lambda *_, **__: run)
    main(["compare", text, SECOND_TEXT, "--plot", str(plot_path)])
    assert "score" in json.loads(capsys.readouterr().out)
    pixels = imread(plot_path, "png")
    assert min(pixels.shape[:2]) > 20 * len(text.split())
    assert (pixels[[0, -1]] == 1).all()  # the border is white
    assert (pixels[:, [0, -1]] == 1).all()


def test_model_without_attention_is_rejected(run, tmp_path):
    with pytest.raises(qdup.QdupError, match="quora/bow has no attention"):
        qdup.compare(FIRST_TEXT, SECOND_TEXT, run, plot=tmp_path / "plot.png")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("file_name", "expected_pattern"),
    [("pairs.csv", r"\.png"), ("missing/plot.png", "directory")],
)
def test_invalid_plot_path_is_rejected(run, write_file, tmp_path, file_name, expected_pattern):
    data_path = write_file("pairs.csv", "previous")
    with pytest.raises(qdup.QdupError, match=expected_pattern):
        qdup.compare(FIRST_TEXT, SECOND_TEXT, run, plot=tmp_path / file_name)
    assert data_path.read_text() == "previous"
