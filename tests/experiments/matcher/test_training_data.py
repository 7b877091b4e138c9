"""The model-written questions, and rule-based augmentation."""

import pytest

from experiments.matcher.augmentation import PairAugmenter
from experiments.matcher.substitutions import generate_substitutions
from experiments.matcher.written_pairs import read_topics


def test_training_and_dev_questions_overlap_by_under_one_percent():
    training_texts, dev_texts = (
        {text for topic in topics for block in topic for text in block.duplicates}
        for topics in read_topics()
    )
    assert len(training_texts) > 3 * len(dev_texts) > 3000
    assert len(training_texts & dev_texts) < len(dev_texts) / 100


@pytest.mark.parametrize(
    ("method_name", "text", "expected"),
    [
        ("toggle_negation", "Why doesn't it start?", "Why does it start?"),
        ("swap_roles", "Do the cats chase the dogs?", "Do the dogs chase the cats?"),
        ("swap_roles", "Do the cats and the dogs fight?", None),
        ("move_clause", "Do I get a refund if I cancel?", "if I cancel, Do I get a refund?"),
    ],
)
def test_edit_returns_expected_text(method_name, text, expected):
    augmenter = PairAugmenter(["do the and"], topics=[], seed=0)
    assert getattr(augmenter, method_name)(text) == expected


def test_substitution_replaces_whole_words_only():
    pairs = generate_substitutions("synonyms", ["A postcode", "Two postcodes"], 20, seed=0)
    assert set(pairs) == {("a postcode", "a zip code"), ("a postcode", "a postal code")}
