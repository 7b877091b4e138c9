"""Builds the page for reviewing groups and labelling their pairs, as a file or for a server."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from qdup.io.atomic import write_text
from qdup.io.tables.export import FORMULA_PATTERN

# The scripts are concatenated in this order into one module, so they share a scope.
SCRIPT_NAMES = (
    *("dom", "server", "nodes", "constraints", "groups", "search", "diff", "csv", "labels"),
    *("views", "render", "controller", "marking"),
)


class ReviewData(NamedTuple):
    """A dendrogram with one node per row: the input's rows, then any collection's.

    Attributes:
        title: The input's display name.
        texts: Each node's raw text.
        merges: (node, node, level) by descending level in (0, 1], before any label is applied.
        threshold: The page's initial threshold.
        scored_pairs: (node, node, score). Those between two groups are offered as likely missed.
        representatives: Maps a duplicate to its group's representative and their score.
        ids: Each node's id. Empty if the rows have none.
        labels: (text, text, 1 for Same or 0 for Different).
        collection_name: The display name of the collection that the input was checked against.
        collection_row_numbers: The row number of each node of that collection.
        group_numbers: Each node's stable group number. Empty numbers the groups in file order.
    """

    title: str
    texts: Sequence[str]
    merges: Sequence[tuple[int, int, float]]
    threshold: float
    scored_pairs: Sequence[tuple[int, int, float]]
    representatives: Mapping[int, tuple[int, float]]
    ids: Sequence[str] = ()
    labels: Sequence[tuple[str, str, int]] = ()
    collection_name: str | None = None
    collection_row_numbers: Sequence[int] = ()
    group_numbers: Sequence[int] = ()


def write_review_page(path: Path, review: ReviewData) -> None:
    """Atomically writes a self-contained page that displays `review` to the file `path`."""
    write_text(path, build_review_page(review))


def build_review_page(review: ReviewData | None) -> str:
    """Builds the page's HTML.

    Args:
        review: The content. If it is None, the page requests its content from its own origin.

    Returns:
        The document. With `review`, its Content-Security-Policy forbids all network access.
    """
    style = _read_resource("report.css")
    script = "\n".join(_read_resource(f"{name}.js") for name in SCRIPT_NAMES)
    return Template(_read_resource("report.html")).substitute(
        style=style,
        style_hash=_compute_csp_hash(style),
        script=script,
        script_hash=_compute_csp_hash(script),
        connect_source="'none'" if review else "'self'",
        # The only untrusted content. As ASCII without "<", it can't close its script element.
        data=format_payload(review).replace("<", r"\u003c") if review else "null",
    )


def format_payload(review: ReviewData) -> str:
    """Returns `review` as the ASCII JSON that the page's nodes.js reads."""
    representative_pairs = [(node, *entry) for node, entry in review.representatives.items()]
    scores = {
        (min(pair), max(pair)): score
        for *pair, score in [*review.scored_pairs, *representative_pairs]
    }
    payload: dict[str, Any] = {
        "title": " against ".join(filter(None, (review.title, review.collection_name))),
        "threshold": review.threshold,
        "formulaPattern": FORMULA_PATTERN,
        "texts": review.texts,
        "ids": review.ids,
        "inputCount": len(review.texts) - len(review.collection_row_numbers),
        "collectionName": review.collection_name,
        "collectionRowNumbers": review.collection_row_numbers,
        "groupNumbers": review.group_numbers,
        "merges": review.merges,
        "scoredPairs": [
            (*pair, scores[pair]) for pair in sorted(scores, key=lambda key: -scores[key])
        ],
        "representatives": {node: other for node, other, _ in representative_pairs},
        "labels": review.labels,
    }
    return json.dumps(
        payload, separators=(",", ":"), allow_nan=False, default=lambda scalar: scalar.item()
    )


def _read_resource(name: str) -> str:
    return resources.files("qdup.reporting").joinpath("page", name).read_text(encoding="utf-8")


def _compute_csp_hash(source: str) -> str:
    """Returns the Content-Security-Policy hash source that allows an inline script or style."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
