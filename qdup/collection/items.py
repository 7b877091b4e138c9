"""The table `items`: each id's text and other cells."""

import json
from collections.abc import Iterator
from typing import NamedTuple, Self

from qdup.collection.blobs import erase_blobs, unpack_blob, write_blob
from qdup.collection.database import Transaction
from qdup.collection.labels import erase_label_text, get_label_digest, synchronize_label_text

MAX_ID_LENGTH = 500  # characters
TEXT_ID_CONDITION = "text_id IN (SELECT value FROM json_each(?))"  # takes a JSON list
ITEMS_SQL = """
    SELECT id, data, label_digest, group_number, text_id
    FROM items JOIN blobs ON blob_id = record_blob
    WHERE {condition} ORDER BY position
"""
UPSERT_SQL = """
    INSERT INTO items (id, record_blob, label_digest, text_id) VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT DO UPDATE SET record_blob = ?2, label_digest = ?3, text_id = ?4
"""


class Record(NamedTuple):
    """What the user supplied for an item. The field names are part of the stored format.

    Attributes:
        text: The raw text.
        cells: The row, by column name.
        text_columns: The columns from which `text` was joined.
        is_from_csv: Whether `cells` were read from a CSV file, and so need no escaping in one.
    """

    text: str
    cells: dict[str, str]
    text_columns: list[str]
    is_from_csv: bool = False

    def replace_text(self, text: str) -> Self:
        """Returns a copy that has `text` in its first text column, and nothing in the others."""
        cells = self.cells | dict.fromkeys(self.text_columns, "") | {self.text_columns[0]: text}
        return self._replace(text=text, cells=cells, is_from_csv=False)


class Item(NamedTuple):
    """A row of `items`, with its record."""

    id: str
    record: Record
    label_digest: bytes
    group_number: int | None
    text_id: int | None


def iterate_items(
    transaction: Transaction, condition: str = "TRUE", *parameters: object
) -> Iterator[Item]:
    """Reads items in order of insertion.

    Args:
        transaction: Any transaction.
        condition: A constant SQL expression that selects rows.
        *parameters: The values of its placeholders.

    Yields:
        The items.
    """
    # An unfinished cursor would retain the snapshot after the transaction.
    rows = transaction.execute(ITEMS_SQL.format(condition=condition), parameters).fetchall()
    for item_id, data, *columns in rows:
        yield Item(item_id, Record(**json.loads(unpack_blob(data))), *columns)


def find_record(transaction: Transaction, item_id: str) -> Record | None:
    """Returns the record of `item_id` within `transaction`, or None."""
    records = [item.record for item in iterate_items(transaction, "id = ?", item_id)]
    return records[0] if records else None


def write_item(
    transaction: Transaction, item_id: str, record: Record, text_id: int | None
) -> int | None:
    """Inserts an item, or replaces its record. It keeps its position and its group number.

    Args:
        transaction: A write transaction.
        item_id: The user's id.
        record: The new record.
        text_id: The row of `texts` for the record's text.

    Returns:
        The previous `text_id`, which may now be unused.
    """
    query = "SELECT record_blob, label_digest, text_id FROM items WHERE id = ?"
    previous_row = transaction.execute(query, [item_id]).fetchone()
    blob_id = write_blob(transaction, json.dumps(record._asdict()).encode())
    transaction.execute(UPSERT_SQL, [item_id, blob_id, get_label_digest(record.text), text_id])
    synchronize_label_text(transaction, record.text)
    return _erase_record(transaction, *previous_row) if previous_row else None


def delete_item(transaction: Transaction, item_id: str) -> int | None:
    """Erases the existing `item_id` within `transaction`, and returns its `text_id`."""
    query = "DELETE FROM items WHERE id = ? RETURNING record_blob, label_digest, text_id"
    [row] = transaction.execute(query, [item_id]).fetchall()
    return _erase_record(transaction, *row)


def _erase_record(
    transaction: Transaction, blob_id: int, label_digest: bytes, text_id: int | None
) -> int | None:
    erase_blobs(transaction, blob_id)
    if not transaction.fetch_value("SELECT 1 FROM items WHERE label_digest = ?", label_digest):
        erase_label_text(transaction, label_digest)
    return text_id
