"""Expands the groups of unique texts to a dendrogram with one node per row."""

from collections import defaultdict
from collections.abc import Sequence

from qdup.clustering.constraints import get_label_key
from qdup.clustering.grouping import Grouping
from qdup.console import logger
from qdup.reporting.result_columns import UniqueTexts
from qdup.reporting.review_page import ReviewData


def build_row_dendrogram(review: ReviewData, rows: UniqueTexts, grouping: Grouping) -> ReviewData:
    """Adds the result of clustering a table. Rows with equal texts merge at level 1.

    Args:
        review: The table's rows, without merges.
        rows: Their unique texts.
        grouping: The groups of those texts.

    Returns:
        `review` with its merges, scored pairs and representatives.
    """
    first_rows: list[int] = rows.first_row_indices.tolist()
    merges, representatives = [], {}
    for row, text_index in enumerate(rows.text_indices.tolist()):
        if text_index < 0:
            continue
        if first_rows[text_index] != row:
            merges.append((first_rows[text_index], row, 1.0))
        representative, score = grouping.representatives.get(text_index, (text_index, 1.0))
        if first_rows[representative] != row:
            representatives[row] = first_rows[representative], score
    merges += [(first_rows[a], first_rows[b], level) for a, b, level in grouping.merges]
    return review._replace(
        merges=sorted(merges, key=lambda merge: -merge[2]),
        scored_pairs=[(first_rows[a], first_rows[b], p) for (a, b), p in grouping.scores.items()],
        representatives=representatives,
    )


def build_match_dendrogram(
    review: ReviewData,
    rows: UniqueTexts,
    collection: UniqueTexts,
    collection_ids: Sequence[str],
    collection_row_numbers: Sequence[int],
    grouping: Grouping,
) -> ReviewData:
    """Adds the result of matching a table against a collection. No row matches its own id.

    Args:
        review: The table's rows and the labels, without merges.
        rows: The table's unique texts.
        collection: The collection's.
        collection_ids: Its rows' ids, or empty.
        collection_row_numbers: Its rows' numbers.
        grouping: Each text's candidates.

    Returns:
        `review` with one merge per candidate, and with the collection's rows that are candidates
        or labelled.
    """
    rows_by_text = defaultdict(list)  # keyed by a text's index in `grouping`
    for row, text_index in enumerate(rows.text_indices.tolist()):
        if text_index >= 0:
            rows_by_text[text_index].append(row)
    for row, text_index in enumerate(collection.text_indices.tolist()):
        if text_index >= 0:
            rows_by_text[len(rows.texts) + text_index].append(row)

    if shared_id_count := len({*review.ids} & {*collection_ids} - {""}):
        logger.warning(
            f"Rows whose id is also in the collection: {shared_id_count:,}. A row never matches "
            "its own id; if the ids are unrelated, pass --against-id-column without --id-column."
        )
    candidates = []
    for query_index, match_index, level in grouping.merges:
        score = grouping.scores[query_index, match_index]
        best_index, best_score = grouping.representatives.get(query_index, (None, score))
        for row in rows_by_text[query_index]:
            own_id = review.ids[row] if review.ids and collection_ids else ""
            matches = (
                i for i in rows_by_text[match_index] if not own_id or collection_ids[i] != own_id
            )
            if (match := next(matches, None)) is not None:
                is_best = best_index == match_index
                candidates.append((row, match, level, best_score if is_best else score, is_best))
    candidates.sort(key=lambda candidate: -candidate[2])

    used_rows = {match for _, match, *_ in candidates}
    if label_keys := {get_label_key(text) for *pair, _ in review.labels for text in pair}:
        used_rows |= {
            i for i, cell in enumerate(collection.cells) if get_label_key(cell) in label_keys
        }
    nodes = {row: node for node, row in enumerate(sorted(used_rows), len(review.texts))}
    ids = [*(review.ids or [""] * len(review.texts))]
    ids += [collection_ids[row] if collection_ids else "" for row in nodes]
    return review._replace(
        texts=[*review.texts, *(collection.cells[row] for row in nodes)],
        ids=ids if review.ids or collection_ids else (),
        collection_row_numbers=[collection_row_numbers[row] for row in nodes],
        merges=[(row, nodes[match], level) for row, match, level, _, _ in candidates],
        scored_pairs=[(row, nodes[match], score) for row, match, _, score, _ in candidates],
        representatives={
            row: (nodes[match], score) for row, match, _, score, is_best in candidates if is_best
        },
    )
