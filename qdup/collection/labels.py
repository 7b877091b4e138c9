"""The tables `labels` and `label_texts`.

A label refers to the digests of its texts. When the last item with a text is removed, that text is
erased, and its labels are inactive until the text is added again.
"""

from collections.abc import Iterable

from qdup.clustering.constraints import (
    DIFFERENT,
    Constraints,
    build_contradiction_error,
    get_label_key,
)
from qdup.collection.blobs import erase_blobs, hash_text, read_blob, unpack_blob, write_blob
from qdup.collection.database import Transaction
from qdup.console import logger

ACTIVE_LABELS_SQL = """
    SELECT digest_a, digest_b, label FROM labels
    WHERE digest_a IN (SELECT digest FROM label_texts)
        AND digest_b IN (SELECT digest FROM label_texts)
    ORDER BY position
"""
ERASED_DIGESTS_SQL = """
    SELECT digest_a FROM labels UNION SELECT digest_b FROM labels
    EXCEPT SELECT digest FROM label_texts
"""
DELETE_LABEL_SQL = "DELETE FROM labels WHERE digest_a = min(?1, ?2) AND digest_b = max(?1, ?2)"

type LabelChange = tuple[str, str, int | None]  # two texts and their label; None removes it


def get_label_digest(text: str) -> bytes:
    """Returns the digest by which labels refer to `text`."""
    return hash_text(get_label_key(text))


def read_constraints(transaction: Transaction) -> Constraints[bytes]:
    """Returns the active labels within `transaction`, keyed by label digests."""
    return _build_constraints(transaction.execute(ACTIVE_LABELS_SQL))


def read_labels(transaction: Transaction) -> list[tuple[str, str, int]]:
    """Returns the two texts and the value of each active label within `transaction`."""
    query = "SELECT digest, data FROM label_texts JOIN blobs ON blob_id = text_blob"
    texts = {digest: unpack_blob(data).decode() for digest, data in transaction.execute(query)}
    labels = transaction.execute(ACTIVE_LABELS_SQL)
    return [(texts[digest_a], texts[digest_b], label) for digest_a, digest_b, label in labels]


def update_labels(
    transaction: Transaction, changes: Iterable[LabelChange], source_name: str
) -> None:
    """Sets or removes labels. Each replaces any earlier label of its pair.

    Args:
        transaction: A write transaction.
        changes: The changes, in order.
        source_name: Their origin, for messages.

    Raises:
        ContradictionError: If the active labels would contradict each other.
    """
    erased_digests = set(transaction.fetch_column(ERASED_DIGESTS_SQL))
    inactive_count = 0
    for text_a, text_b, label in changes:
        if not (get_label_key(text_a) and get_label_key(text_b)):
            continue
        digests = get_label_digest(text_a), get_label_digest(text_b)
        if digests[0] == digests[1]:
            if label == DIFFERENT:
                raise build_contradiction_error([text_a], source_name)
            continue
        transaction.execute(DELETE_LABEL_SQL, digests)
        if label is not None:
            transaction.execute(
                "INSERT INTO labels VALUES (NULL, ?, ?, ?)", [*sorted(digests), label]
            )
            inactive_count += not erased_digests.isdisjoint(digests)
        for text, digest in zip((text_a, text_b), digests, strict=True):
            if digest not in erased_digests:  # importing a labels file again must not restore it
                synchronize_label_text(transaction, text)
    transaction.increment_setting("label_version")

    constraints = _build_constraints(
        transaction.execute("SELECT digest_a, digest_b, label FROM labels")
    )
    if constraints.find_contradiction():
        read_constraints(transaction).validate(
            lambda digest: read_blob(transaction, _find_text_blob(transaction, digest)).decode(),
            source_name,
        )
        deleted_count = _delete_contradicted_labels(transaction, dict(constraints.labels))
        logger.warning(
            f"Labels of removed items that contradict the new ones were deleted: {deleted_count:,}."
        )
    if inactive_count:
        logger.warning(
            f"Labels that stay inactive until a removed item's text is added: {inactive_count:,}."
        )


def synchronize_label_text(transaction: Transaction, text: str) -> None:
    """Stores `text` within `transaction` if a label refers to it, and otherwise erases it."""
    digest = get_label_digest(text)
    query = "SELECT 1 FROM labels WHERE digest_a = ?1 OR digest_b = ?1"
    if not transaction.fetch_value(query, digest):
        erase_label_text(transaction, digest)
    elif not _find_text_blob(transaction, digest):
        blob_id = write_blob(transaction, text.encode(errors="ignore"))
        transaction.execute("INSERT INTO label_texts VALUES (?, ?)", [digest, blob_id])
        transaction.increment_setting("label_version")


def erase_label_text(transaction: Transaction, digest: bytes) -> None:
    """Erases any text with `digest` within `transaction`, which deactivates its labels."""
    query = "DELETE FROM label_texts WHERE digest = ? RETURNING text_blob"
    for blob_id in transaction.fetch_column(query, digest):
        erase_blobs(transaction, blob_id)
        transaction.increment_setting("label_version")


def _delete_contradicted_labels(
    transaction: Transaction, labels: dict[tuple[bytes, bytes], int]
) -> int:
    """Deletes one inactive label of each contradiction, and returns their count.

    Any remaining label can then be reactivated.
    """
    initial_count = len(labels)
    while chain := Constraints(labels).find_contradiction():
        index = [bool(_find_text_blob(transaction, digest)) for digest in chain].index(False)
        digest_a, digest_b = sorted((chain[index - 1], chain[index]))
        transaction.execute(DELETE_LABEL_SQL, [digest_a, digest_b])
        del labels[digest_a, digest_b]
    return initial_count - len(labels)


def _find_text_blob(transaction: Transaction, digest: bytes) -> int:
    """Returns 0 if the text is erased."""
    query = "SELECT text_blob FROM label_texts WHERE digest = ?"
    return transaction.fetch_value(query, digest) or 0


def _build_constraints(rows: Iterable[tuple[bytes, bytes, int]]) -> Constraints[bytes]:
    return Constraints({(digest_a, digest_b): label for digest_a, digest_b, label in rows})
