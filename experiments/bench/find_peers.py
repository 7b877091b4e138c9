"""Times `qdup find` against sentence-transformers and SemHash, as whole processes."""

from pathlib import Path
from typing import Any

from experiments.bench.measurements import compute_ratios, format_median_and_range
from experiments.bench.processes import QDUP_COMMAND, Timings, format_timings, time_command
from experiments.bench.questions import shuffle_questions, write_questions
from experiments.matcher.baseline import SEMHASH_MODEL, Baseline
from qdup.api.loading import load_matcher
from qdup.data.corpus import Corpus
from qdup.display.markdown import format_table, join_paragraphs

QUESTION_COUNT, LARGE_QUESTION_COUNT = 20_000, 200_000


def compare_with_peers(
    corpus: Corpus, peer_python: str, round_count: int, directory: Path
) -> dict[str, Any]:
    """Times qdup and each peer on the same questions.

    Args:
        corpus: The source of the questions, and of the dev pairs that set a peer's threshold.
        peer_python: An interpreter that has sentence-transformers and SemHash.
        round_count: The number of timed repetitions.
        directory: An empty temporary directory.

    Returns:
        The `timings`, and the `comparisons`: pairs of their labels, qdup's and a peer's.
    """
    all_questions, cache_directory = shuffle_questions(corpus), directory / "cache"
    transformer = Baseline(peer_python, load_matcher(None).settings.encoder.name)
    threshold = transformer.select_threshold(corpus.pairs.iloc[corpus.dev[:2000]])
    transformers = {
        "sentence-transformers": transformer,
        "sentence-transformers in OpenVINO int8": transformer.quantize_encoder(
            all_questions[-300:], directory
        ),
    }
    semhash = {"SemHash": Baseline(peer_python, SEMHASH_MODEL)}
    commands, comparisons = dict[str, list[object]](), []
    for model, size, peers in (
        ("english", QUESTION_COUNT, transformers),
        ("fast", QUESTION_COUNT, semhash),
        ("fast", LARGE_QUESTION_COUNT, semhash),
    ):
        questions = all_questions[:size]
        (input_directory := directory / str(size)).mkdir(exist_ok=True)
        path = write_questions(questions, input_directory / "questions.csv")
        label = f"`qdup find --model {model}`, {len(questions):,}"
        commands[label] = [*QDUP_COMMAND, "find", path, "--model", model]
        for name, peer in peers.items():
            peer_label = f"{name}, {len(questions):,}"
            commands[peer_label] = peer.build_command(questions, input_directory, threshold)
            comparisons.append((label, peer_label))
        preparation = *QDUP_COMMAND, "compare", "a", "b", "--model", model
        time_command({}, "Preparing the encoder", preparation, cache_directory)
    semhash["SemHash"].embed_texts(all_questions[:2])  # downloads its encoder
    timings: Timings = {}
    for _ in range(round_count):
        for label, command in commands.items():
            time_command(timings, label, command, cache_directory)
    return {"timings": timings, "comparisons": comparisons}


def compute_speedups(results: dict[str, Any]) -> dict[str, list[float]]:
    """Returns qdup's speedup by peer and round, from the `results` of `compare_with_peers`."""
    seconds = {
        label: [measurement["seconds"] for measurement in measurements]
        for label, measurements in results["timings"].items()
    }
    return {
        peer_label: compute_ratios(seconds[peer_label], seconds[label])
        for label, peer_label in results["comparisons"]
    }


def render_report(results: dict[str, Any]) -> str:
    """Returns the `results` of `compare_with_peers` as Markdown."""
    records = [
        {"Peer": label, "qdup's speedup": format_median_and_range(speedups, 1)}
        for label, speedups in compute_speedups(results).items()
    ]
    return join_paragraphs(format_timings(results["timings"]), format_table(records))
