"""Maps a table's rows to unique texts, and their groups to the columns that `find` appends."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qdup.clustering.constraints import get_label_key
from qdup.clustering.label_files import LabelFile
from qdup.matching.preprocessing import preprocess_texts
from qdup.reporting.review_page import ReviewData

type TextScorer = Callable[[Sequence[str], Sequence[str]], list[float]]  # of pairs of raw texts


class UniqueTexts:
    """The unique preprocessed texts of a column, in order of first occurrence.

    Args:
        cells: The raw text of each row.
        mask_numbers: As in `preprocess_text`.

    Attributes:
        texts: The unique non-empty results of `preprocess_text`.
        text_indices: Each row's index into `texts`, or -1 for a blank or a placeholder.
        first_row_indices: The first row of each of `texts`.
    """

    def __init__(self, cells: Sequence[str], *, mask_numbers: bool = False) -> None:
        self.cells = cells
        preprocessed = np.array(
            [text or None for text in preprocess_texts(cells, mask_numbers=mask_numbers)], object
        )
        self.text_indices, texts = pd.factorize(preprocessed)
        self.texts: list[str] = texts.tolist()
        unique_indices, first_row_indices = np.unique(self.text_indices, return_index=True)
        self.first_row_indices = first_row_indices[unique_indices >= 0]

    @property
    def raw_texts(self) -> list[str]:
        """The first cell of each of `texts`, before preprocessing."""
        return [self.cells[row_index] for row_index in self.first_row_indices.tolist()]


class RowGroups:
    """The groups that the review page initially shows for `review`.

    Args:
        review: The dendrogram, the threshold and the labels.
        score_texts: Scores a row against its representative, if `review` lacks that pair.
        keep_first: Whether a group's representative is its first row.

    Attributes:
        review: The argument, with the final representatives and their scores.
    """

    def __init__(self, review: ReviewData, score_texts: TextScorer, *, keep_first: bool) -> None:
        self.row_count = len(review.texts) - len(review.collection_row_numbers)
        self.has_collection = review.collection_name is not None
        keys = [*map(get_label_key, review.texts)] if review.labels else []
        constraints = LabelFile([*review.labels]).build_constraints()
        groups = constraints.apply(
            keys, review.merges, review.threshold, self.row_count, review.ids
        )
        self._roots = np.array([*map(groups.find_root, range(self.row_count))], int)
        votes = {row: node for row, (node, _) in review.representatives.items()}
        nodes = self._select_representatives({} if keep_first else votes)
        scores = {
            row: score
            for row, (node, score) in review.representatives.items()
            if nodes.get(row) == node
        }
        if new_rows := [row for row in nodes if row not in scores]:
            texts_a = [review.texts[row] for row in new_rows]
            texts_b = [review.texts[nodes[row]] for row in new_rows]
            scores |= zip(new_rows, score_texts(texts_a, texts_b), strict=True)
        self._nodes = nodes  # each duplicate's representative
        self.review = review._replace(
            representatives={row: (node, scores[row]) for row, node in nodes.items()},
            scored_pairs=[
                *review.scored_pairs,
                *((row, *entry) for row, entry in review.representatives.items()),
            ],
        )

    def build_columns(self, *, include_ids: bool) -> dict[str, Any]:
        """Returns the columns to append by name, with `duplicate_of_id` if `include_ids`."""
        review, (group_indices, _) = self.review, pd.factorize(self._roots)
        row_numbers = [*range(1, self.row_count + 1), *review.collection_row_numbers]

        def build_column(values: Sequence[Any], dtype: str) -> Any:
            column = pd.Series(values, [*self._nodes], dtype)
            return column.reindex(range(self.row_count)).array

        def read_representatives(values: Sequence[Any], dtype: str) -> Any:
            return build_column([values[node] for node in self._nodes.values()], dtype)

        columns = {
            "group": group_indices + 1,
            "group_size": np.bincount(group_indices)[group_indices],
            "duplicate_of": read_representatives(row_numbers, "Int64"),
        }
        if include_ids:
            columns["duplicate_of_id"] = read_representatives(
                [key or None for key in review.ids], "str"
            )
        scores = [score for _, score in review.representatives.values()]
        columns["score"] = build_column(scores, "float64").to_numpy()
        if self.has_collection:
            columns["match"] = read_representatives(review.texts, "str")
        return columns

    def list_unique_rows(self) -> list[int]:
        """Returns one row index per group: its representative, or else its first row."""
        first_rows = np.unique(self._roots, return_index=True)[1].tolist()
        candidates = ((row, self._nodes.get(row, row)) for row in first_rows)
        return sorted(node if node < self.row_count else row for row, node in candidates)

    def format_summary(self) -> str:
        """Returns a one-line count of the duplicates."""
        duplicate_counts = Counter(self._nodes.values())
        counts = (
            f"at a threshold of {self.review.threshold:g}: "
            f"{duplicate_counts.total():,} of {self.row_count:,} rows"
        )
        if self.has_collection:
            return f"Already in the collection, {counts}."
        summary = f"Duplicates of another row, {counts}."
        if duplicate_counts:
            max_size = max(duplicate_counts.values()) + 1
            summary += f" Groups: {len(duplicate_counts):,}; the largest has {max_size:,} rows."
        return summary

    def _select_representatives(self, votes: Mapping[int, int]) -> dict[int, int]:
        """Maps each duplicate to its match, or to the member that `votes` has for most members."""
        roots = self._roots.tolist()
        if self.has_collection:
            return {row: root for row, root in enumerate(roots) if root >= self.row_count}
        vote_counts = Counter(node for row, node in votes.items() if roots[row] == roots[node])
        best_rows: dict[int, int] = {}
        for row, root in enumerate(roots):
            if vote_counts[row] > vote_counts[best_rows.setdefault(root, row)]:
                best_rows[root] = row
        return {row: best_rows[root] for row, root in enumerate(roots) if best_rows[root] != row}
