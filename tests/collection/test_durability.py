"""Short runs of experiments/collection/stress.py, and erasure from a table that has grown."""

import random
import re
import resource

import pytest

import qdup
from experiments.collection import stress
from qdup.collection.blobs import erase_blobs, read_blob, write_blob
from qdup.collection.database import Database


def test_kill_among_concurrent_clients_loses_no_acknowledged_write(tmp_path, monkeypatch):
    monkeypatch.setattr(stress, "INITIAL_ITEM_COUNT", 20)
    result = stress.check_kills(tmp_path / "collection", kill_count=1, max_seconds=1)
    assert result["responses"]["put 204"]
    assert result["problems"] == []


def test_failed_write_changes_nothing_and_search_still_works(tmp_path):
    collection = qdup.Collection(tmp_path)
    collection.add({1: "Where is my parcel?"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(qdup.QdupError, match="free disk space"):
            collection.add({1: "Why is the sky blue?", 2: "How do I pay?"})
        texts = collection.search("sky")["text"].tolist()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert texts == ["Where is my parcel?"]
    assert collection.add({2: "How do I pay?"})["added"] == 1


def test_erased_blobs_leave_no_copy_and_their_space_is_reused(tmp_path):
    database, generator = Database(tmp_path), random.Random(0)
    contents, erased_markers = {}, set()
    for round_index in range(10):
        with database.write() as transaction:
            for index in range(300):
                content = b"<%d.%d>" % (round_index, index) * int(2 ** generator.uniform(0, 12))
                contents[write_blob(transaction, content)] = content
            for blob_id in generator.sample(sorted(contents), 200):
                erase_blobs(transaction, blob_id)
                erased_markers.add(contents.pop(blob_id).partition(b">")[0] + b">")
    data = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert erased_markers.isdisjoint(re.findall(rb"<\d+\.\d+>", data))
    with database.read() as transaction:
        assert all(read_blob(transaction, key) == content for key, content in contents.items())
        assert transaction.fetch_value("SELECT count(*) FROM blobs") < 2000
