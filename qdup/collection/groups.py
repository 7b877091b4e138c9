"""Applies the labels to the stored dendrogram, and gives the groups numbers that are stable."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from qdup.clustering.constraints import Constraints, Merge
from qdup.collection.database import Database, Transaction
from qdup.collection.items import Item, iterate_items


class GroupedItems(NamedTuple):
    """A snapshot of the groups. A node is an index into `items`.

    Attributes:
        items: All items, in order of insertion.
        group_numbers: Each item's group.
        merges: The dendrogram over nodes by descending level, before any label is applied.
        threshold: The level at which it was cut.
        numbering_version: The setting of that name in the snapshot.
    """

    items: list[Item]
    group_numbers: list[int]
    merges: list[Merge]
    threshold: float
    numbering_version: int


def read_groups(
    transaction: Transaction, constraints: Constraints[bytes], threshold: float
) -> GroupedItems:
    """Computes the groups and their numbers.

    Args:
        transaction: Any transaction.
        constraints: The labels within `transaction`.
        threshold: The level at which to cut the dendrogram.

    Returns:
        The groups, whose numbers `write_group_numbers` must store before they are shown.
    """
    items = list(iterate_items(transaction))
    nodes = get_first_nodes(items)
    merges = [
        (nodes[item.text_id], node, 1.0)
        for node, item in enumerate(items)
        if item.text_id and nodes[item.text_id] != node
    ]
    query = (
        "SELECT text_a, text_b, level FROM edges WHERE level ORDER BY level DESC, text_a, text_b"
    )
    merges += [(nodes[a], nodes[b], level) for a, b, level in transaction.execute(query)]
    groups = constraints.apply([item.label_digest for item in items], merges, threshold)
    group_numbers = assign_group_numbers(
        [*map(groups.find_root, range(len(items)))],
        [item.group_number for item in items],
        transaction.get_setting("last_group_number", 0),
    )
    version = transaction.get_setting("numbering_version", 0)
    return GroupedItems(items, group_numbers, merges, threshold, version)


def write_group_numbers(database: Database, grouped: GroupedItems) -> bool:
    """Stores the numbers that changed.

    Args:
        database: The collection.
        grouped: A result of `read_groups`.

    Returns:
        False, without storing them, if another process has stored numbers since that snapshot.
    """
    changes = [
        (number, item.id)
        for item, number in zip(grouped.items, grouped.group_numbers, strict=True)
        if number != item.group_number
    ]
    if not changes:
        return True
    with database.write() as transaction:
        if transaction.get_setting("numbering_version", 0) != grouped.numbering_version:
            return False
        transaction.executemany("UPDATE items SET group_number = ? WHERE id = ?", changes)
        last_number = max(transaction.get_setting("last_group_number", 0), *grouped.group_numbers)
        transaction.set_settings(
            last_group_number=last_number, numbering_version=grouped.numbering_version + 1
        )
    return True


def assign_group_numbers(
    groups: Sequence[Hashable], previous_numbers: Sequence[int | None], last_number: int
) -> list[int]:
    """Matches groups to their previous numbers, greedily by descending overlap.

    So the larger part of a split group keeps its number, and merged groups take that of the larger.
    Ties favour the earlier item.

    Args:
        groups: Each item's group.
        previous_numbers: Each item's previous number, or None if it is new.
        last_number: The highest number ever assigned. Other groups get the following ones.

    Returns:
        Each item's number.
    """
    numbers: dict[Hashable, int] = {}
    used_numbers = set()
    for (group, number), _ in Counter(zip(groups, previous_numbers, strict=True)).most_common():
        if number is not None and group not in numbers and number not in used_numbers:
            numbers[group] = number
            used_numbers.add(number)
    new_groups = [group for group in dict.fromkeys(groups) if group not in numbers]
    numbers |= {group: number for number, group in enumerate(new_groups, last_number + 1)}
    return [numbers[group] for group in groups]


def get_first_nodes(items: Sequence[Item]) -> dict[int | None, int]:
    """Maps each `text_id` to the index of the first of `items` that has it."""
    return {item.text_id: node for node, item in reversed([*enumerate(items)])}
