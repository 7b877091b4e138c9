"""A collection agrees with a dictionary of items and one of labels, after any operations."""

import itertools
import tempfile

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import qdup
from experiments.collection.integrity import find_inconsistencies

TEXTS = [
    "How do I reset my password?",
    "How can I reset my password?",
    "HOW CAN I RESET MY PASSWORD?",
    "Where is my parcel?",
    "What is the boiling point of ethanol?",
]
item_ids, texts = st.sampled_from("abcd"), st.sampled_from(TEXTS)


def compute_same_pairs(labels):
    """Returns the reflexive, symmetric and transitive closure of the pairs labelled 1."""
    same = {(text, text) for text in TEXTS}
    same |= {pair for key, label in labels.items() if label for pair in itertools.permutations(key)}
    for middle, start, end in itertools.product(TEXTS, repeat=3):
        if {(start, middle), (middle, end)} <= same:
            same.add((start, end))
    return same


def is_satisfiable(labels):
    same = compute_same_pairs(labels)
    return not any(tuple(key) in same for key, label in labels.items() if not label)


class CollectionMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.collection = qdup.Collection(self.directory.name)
        self.items, self.labels, self.erased_texts = {}, {}, set()

    def teardown(self):
        self.collection.close()
        self.directory.cleanup()

    def get_active_labels(self, labels):
        return {key: label for key, label in labels.items() if not key & self.erased_texts}

    def replace_items(self, items):
        self.erased_texts = (self.erased_texts | {*self.items.values()}) - {*items.values()}
        self.items = items

    @rule(items=st.dictionaries(item_ids, texts, min_size=1))
    def add_or_update(self, items):
        assert self.collection.add(items)["added"] == len(items.keys() - self.items.keys())
        self.replace_items(self.items | items)

    @precondition(lambda self: self.items)
    @rule(item_id=item_ids)
    def remove(self, item_id):
        if item_id not in self.items:
            with pytest.raises(qdup.QdupError, match="no item"):
                self.collection.remove(item_id)
            return
        self.collection.remove(item_id)
        self.replace_items({key: text for key, text in self.items.items() if key != item_id})

    @rule(pair=st.frozensets(texts, min_size=2, max_size=2), label=st.integers(0, 1))
    def label(self, pair, label):
        previous_erased_texts = self.erased_texts
        # An erased text stays erased while a label refers to it.
        self.erased_texts = self.erased_texts - pair.difference(*self.labels)
        labels = self.labels | {pair: label}
        if not is_satisfiable(self.get_active_labels(labels)):
            with pytest.raises(qdup.QdupError, match="contradict"):
                self.collection.label([(*pair, label)])
            self.erased_texts = previous_erased_texts
            return
        self.collection.label([(*pair, label)])
        if not is_satisfiable(labels):  # some inactive label is deleted, so remove them all
            for key in labels.keys() - self.get_active_labels(labels).keys():
                self.collection.unlabel(*key)
            labels = self.get_active_labels(labels)
        self.labels = labels

    @rule()
    def reopen(self):
        self.collection.close()
        self.collection = qdup.Collection(self.directory.name)

    @invariant()
    def groups_contain_items_and_satisfy_labels(self):
        labels = self.get_active_labels(self.labels)
        stored_labels = self.collection.storage.read_labels()
        assert {frozenset(pair): label for *pair, label in stored_labels} == labels
        grouped = self.collection.storage.compute_groups()
        assert [(item.id, item.record.text) for item in grouped.items] == [*self.items.items()]
        same = compute_same_pairs(labels)
        rows = [*zip(self.items.values(), grouped.group_numbers, strict=True)]
        for (text_a, group_a), (text_b, group_b) in itertools.combinations(rows, 2):
            if (text_a, text_b) in same:
                assert group_a == group_b
            elif labels.get(frozenset((text_a, text_b))) == 0:
                assert group_a != group_b
            elif not labels:
                assert (group_a == group_b) == ({text_a, text_b} <= {*TEXTS[:3]})

    @invariant()
    def search_finds_every_item_and_files_lack_erased_texts(self):
        [results] = self.collection.storage.search(["Is this unlabelled?"], 10)
        assert {result.id: result.text for result in results} == self.items
        assert find_inconsistencies(self.collection.storage) == []
        content = b"".join(path.read_bytes() for path in self.collection.directory.iterdir())
        assert not any(text.encode() in content for text in self.erased_texts)


TestCollectionMachine = CollectionMachine.TestCase
TestCollectionMachine.settings = settings(max_examples=6, stateful_step_count=15)
