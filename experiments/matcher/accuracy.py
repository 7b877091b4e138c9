"""Compares a matcher's accuracy with that of sentence-transformers and SemHash."""

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from experiments.matcher.baseline import SEMHASH_MODEL, SEMHASH_THRESHOLD, Baseline
from experiments.matcher.measures import Measure, evaluate_pairs, generate_measures
from experiments.matcher.systems import PeerSystem, QdupSystem, System
from experiments.matcher.written_pairs import generate_written_pairs, read_topics
from qdup.api.loading import load_matcher
from qdup.cli import Parser, exit_on_user_error
from qdup.console import logger
from qdup.data.corpus import Corpus, load_corpus
from qdup.display.markdown import format_table
from qdup.matching.matcher import Matcher

PEER_MODELS = {
    "MiniLM": "sentence-transformers/all-MiniLM-L6-v2",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "SemHash": SEMHASH_MODEL,
}
THRESHOLD_PAIR_COUNT = 2000  # of Quora dev, on which the other peers' thresholds are chosen


def create_peers(python: str, names: Sequence[str], corpus: Corpus) -> dict[str, System]:
    """Returns the peers `names`, which run in `python`, with thresholds for the Quora `corpus`."""
    dev_pairs, peers = corpus.pairs.iloc[corpus.dev[:THRESHOLD_PAIR_COUNT]], dict[str, System]()
    for name in names:
        baseline = Baseline(python, PEER_MODELS[name])
        threshold = SEMHASH_THRESHOLD if name == "SemHash" else baseline.select_threshold(dev_pairs)
        peers[f"{name} at {threshold}"] = PeerSystem(baseline, threshold)
    return peers


def generate_builtin_measures(
    matcher: Matcher, corpus: Corpus, max_pairs: int, use_dev_split: bool
) -> Iterator[Measure]:
    """Yields the measures on the model-written dev pairs, and on Quora.

    Args:
        matcher: Its encoder mines the written pairs' hard negatives.
        corpus: The Quora corpus.
        max_pairs: The limit on Quora's pairs.
        use_dev_split: Whether to evaluate on Quora's dev split instead of its test split.
    """
    written = generate_written_pairs(read_topics()[1], matcher.encoder)
    for kind in "near miss", "light edit", "paraphrase":
        pairs = written[written["kind"] == kind]
        yield Measure(f"Written, dev: {kind}", partial(evaluate_pairs, pairs))
    split_name, pair_indices = ("dev", corpus.dev) if use_dev_split else ("test", corpus.test)
    pairs = corpus.pairs.iloc[pair_indices[:max_pairs]]
    yield Measure(f"Quora {split_name}, {len(pairs):,} pairs", partial(evaluate_pairs, pairs))


def format_accuracy_table(measures: Sequence[Measure], systems: dict[str, System]) -> str:
    """Returns a Markdown table with a row per metric of `measures`, and a column per system."""
    records = []
    for measure in measures:
        logger.info(f"Measuring {measure.label}.")
        results = {name: measure.evaluate(system) for name, system in systems.items()}
        for metric in next(iter(results.values())):
            values = {name: f"{metrics[metric]:.3f}" for name, metrics in results.items()}
            records.append({"Set": measure.set_name, "Measure": metric, **values})
    return format_table(records)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the command with the arguments `argv`, which default to `sys.argv`."""
    parser = Parser(prog="python -m experiments.matcher.accuracy", description=__doc__)
    add_argument = parser.add_argument
    add_argument("paths", nargs="*", metavar="FILE", type=Path, help="labelled pairs or texts")
    add_argument("--data", metavar="PATH|sample", help="Quora's pairs (default: download them)")
    add_argument("--model", action="append", help="a matcher (default: english and fast)")
    add_argument("--peer", metavar="PYTHON", help="an interpreter with the peers (default: none)")
    add_argument(
        "--peers", nargs="+", choices=PEER_MODELS, default=[*PEER_MODELS], help="(default: all)"
    )
    add_argument(
        "--pairs", metavar="N", type=int, default=10_000, help="of Quora (default: 10,000)"
    )
    add_argument(
        "--select",
        metavar="REGEX",
        type=re.compile,
        default=re.compile(""),
        help="only the measures that match, as 'SET: pairs|cases|retrieval|groups|topics|wrappers'",
    )
    add_argument("--dev", action="store_true", help="evaluate on Quora dev instead of test")
    with exit_on_user_error():
        options = parser.parse_args(argv)
        matchers = {name: load_matcher(name) for name in options.model or ["english", "fast"]}
        matcher = load_matcher(None)  # mines the same written pairs for every system
        corpus = load_corpus(options.data, matcher.task)
        measures = [
            *itertools.chain.from_iterable(map(generate_measures, options.paths)),
            *generate_builtin_measures(matcher, corpus, options.pairs, options.dev),
        ]
        measures = [measure for measure in measures if options.select.search(measure.label)]
        peers = create_peers(options.peer, options.peers, corpus) if options.peer else {}
        systems: dict[str, System] = {name: QdupSystem(model) for name, model in matchers.items()}
        print(format_accuracy_table(measures, systems | peers))


if __name__ == "__main__":
    main()
