"""Compares the groups of `--model fast` with SemHash's, each over a range of thresholds."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import qdup
from experiments.matcher.baseline import SEMHASH_MODEL, Baseline
from experiments.matcher.metrics import compute_pairwise_metrics
from qdup.cli import Parser, exit_on_user_error
from qdup.display.markdown import format_table

QDUP_THRESHOLDS = 0.5, 0.6, 0.7, 0.8, 0.9
SEMHASH_THRESHOLDS = 0.75, 0.8, 0.85, 0.9


def format_curves(path: Path, peer_python: str) -> str:
    """Returns each threshold's pairwise metrics on the TSV file `path`; see `main`."""
    table = pd.read_csv(path, sep="\t", keep_default_na=False)
    texts, peer = table["text"].tolist(), Baseline(peer_python, SEMHASH_MODEL)
    groups_by_setting = {
        ("qdup", threshold): qdup.find(texts, model="fast", threshold=threshold)["group"].to_numpy()
        for threshold in QDUP_THRESHOLDS
    } | {
        ("SemHash", threshold): peer.cluster_texts(texts, threshold)
        for threshold in SEMHASH_THRESHOLDS
    }
    records = []
    for (name, threshold), groups in groups_by_setting.items():
        precision, f1 = compute_pairwise_metrics(groups, table["label"].to_numpy())
        metrics = {"Precision": f"{precision:.3f}", "F1": f"{f1:.3f}"}
        records.append({"System": name, "Threshold": f"{threshold:g}", **metrics})
    return format_table(records)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the command with the arguments `argv`, which default to `sys.argv`."""
    parser = Parser(prog="python -m experiments.matcher.precision_curves", description=__doc__)
    parser.add_argument("path", metavar="FILE", type=Path, help="a TSV file with text and label")
    parser.add_argument("--peer", metavar="PYTHON", required=True, help="has SemHash")
    options = parser.parse_args(argv)
    with exit_on_user_error():
        print(format_curves(options.path, options.peer))


if __name__ == "__main__":
    main()
