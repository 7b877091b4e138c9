"""Work that is spread over processes gives the results of one process, in order."""

from qdup import parallel
from qdup.matching.preprocessing import preprocess_text, preprocess_texts


def test_processes_preserve_results_and_order(monkeypatch):
    monkeypatch.setattr(parallel, "MIN_ITEMS_PER_PROCESS", 5)
    monkeypatch.setattr(parallel, "ITEMS_PER_TASK", 3)
    texts = [f"RE: Is order 12{index} {'very ' * index}late?" for index in range(11)]
    expected = [preprocess_text(text, mask_numbers=True) for text in texts]
    assert [*preprocess_texts(texts, mask_numbers=True)] == expected
