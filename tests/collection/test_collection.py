"""`qdup.Collection` and its commands."""

import csv
import io
import json
import shutil
import sqlite3
import stat
from contextlib import closing

import pandas as pd
import pytest

import qdup
from qdup.cli import main
from qdup.collection.database import DATABASE_FILE_NAME, FORMAT_VERSION
from qdup.collection.groups import assign_group_numbers

RESET, RESET_PARAPHRASE = "How do I reset my password?", "How can I reset my password?"
PARCEL, PARCEL_PARAPHRASE = "Where is my parcel?", "Where's my parcel right now?"
UNRELATED = "What is the boiling point of ethanol?"
TEXTS = {"a": RESET, "b": PARCEL, "c": RESET_PARAPHRASE, "d": UNRELATED}


@pytest.fixture
def collection(tmp_path):
    with qdup.Collection(tmp_path / "faq") as collection:
        collection.add(TEXTS)
        yield collection


@pytest.fixture
def run_command(capsys):
    """A function that runs `qdup` in process, and returns its stdout."""

    def run_command(*arguments):
        main([*map(str, arguments)])
        return capsys.readouterr().out

    return run_command


def parse_csv(text):
    return list(csv.reader(io.StringIO(text)))


def get_group_numbers(collection):
    return collection.groups().set_index("id")["group"].to_dict()


def read_all_bytes(collection):
    return b"".join(path.read_bytes() for path in collection.directory.iterdir())


def test_commands_add_group_search_label_and_remove(run_command, write_file, tmp_path):
    directory = tmp_path / "new" / "faq"
    path = write_file("in.csv", f"ID,title,group\n007,{RESET},=A1\n8,{RESET_PARAPHRASE},\n9,,x\n")
    add_arguments = "collection", "add", directory, path, "--id-column", "id", "--column", "title"
    assert json.loads(run_command(*add_arguments)) == {"added": 3, "updated": 0, "unchanged": 0}
    assert json.loads(run_command(*add_arguments))["unchanged"] == 3
    assert parse_csv(run_command("collection", "groups", directory)) == [
        ["id", "qdup_group", "group_size", "title", "group"],
        ["007", "1", "2", RESET, "=A1"],
        ["8", "1", "2", RESET_PARAPHRASE, ""],
        ["9", "2", "1", "", "x"],
    ]

    header, *rows = parse_csv(run_command("search", directory, RESET_PARAPHRASE))
    assert header == ["query", "rank", "id", "text", "score"]
    assert [row[:4] for row in rows] == [
        ["1", "1", "8", RESET_PARAPHRASE],
        ["1", "2", "007", RESET],
    ]
    expected_score = qdup.compare(RESET, RESET_PARAPHRASE)["score"]
    assert [float(row[4]) for row in rows] == pytest.approx([1, expected_score], abs=1e-4)
    queries = write_file("queries.csv", f"n,question\n1,\n2,{RESET}\n")
    rows = parse_csv(run_command("search", directory, "--file", queries, "--top-k", 1))
    assert rows[1:] == [["2", "1", "007", RESET, "1.000000"]]

    labels = write_file("labels.csv", f"question1,question2,label\n{RESET},{RESET_PARAPHRASE},0\n")
    run_command("collection", "label", directory, labels)
    assert {*parse_csv(run_command("collection", "labels", directory))[1]} == {
        RESET,
        RESET_PARAPHRASE,
        "0",
    }
    assert json.loads(run_command("collection", "remove", directory, 9)) == {"removed": 1}
    rows = parse_csv(run_command("collection", "groups", directory))
    assert [row[:3] for row in rows[1:]] == [["007", "1", "1"], ["8", "3", "1"]]


def test_group_numbers_are_stable_and_never_reused(collection):
    assert get_group_numbers(collection) == {"a": 1, "b": 2, "c": 1, "d": 3}
    collection.remove("a", ["d"])
    collection.add({0: "Why is the sky blue?", "e": PARCEL_PARAPHRASE})
    assert get_group_numbers(collection) == {"b": 2, "c": 1, "0": 4, "e": 2}


def test_larger_part_of_split_or_merged_group_keeps_its_number():
    assert assign_group_numbers("xyyzzzw", [1, 1, 1, 2, 3, 3, None], 5) == [6, 1, 1, 3, 3, 3, 7]


def test_paraphrase_outranks_near_miss(collection):
    near_miss, paraphrase = "How do I disable dark mode?", "How can I turn on the dark mode?"
    collection.add({"near miss": near_miss, "paraphrase": paraphrase})
    assert collection.search("How do I enable dark mode?", 1)["id"].tolist() == ["paraphrase"]


def test_only_new_texts_are_encoded(collection, encoded_texts):
    counts = qdup.Collection(collection.directory).add(TEXTS | {"d": PARCEL_PARAPHRASE, "e": RESET})
    assert counts == {"added": 1, "updated": 1, "unchanged": 3}
    assert collection.search(PARCEL_PARAPHRASE, 2)["id"].tolist() == ["d", "b"]
    assert encoded_texts == [PARCEL_PARAPHRASE.lower()]


def test_labels_bind_search_and_groups_and_survive_removal(collection):
    collection.label([(RESET, RESET_PARAPHRASE, 0), (UNRELATED, RESET, 1)])
    results = collection.search(RESET)
    assert results["id"].tolist() == ["a", "d", "b"]
    assert results["score"][1] == 1
    assert get_group_numbers(collection) == {"a": 1, "b": 2, "c": 3, "d": 1}
    collection.remove("c")
    assert len(collection.labels()) == 1
    collection.add({"e": f" {RESET_PARAPHRASE}\n"})
    assert get_group_numbers(collection)["e"] == 4
    collection.unlabel(RESET_PARAPHRASE, RESET)
    assert get_group_numbers(collection)["e"] == 1


def test_contradictory_labels_are_named_and_not_stored(collection):
    collection.label([(RESET, PARCEL, 1), (PARCEL, UNRELATED, 1)])
    with pytest.raises(qdup.QdupError, match="contradict") as error_info:
        collection.label([("x", "y", 1), (UNRELATED, RESET, 0)])
    assert all(repr(text) in str(error_info.value) for text in (RESET, PARCEL, UNRELATED))
    assert len(collection.labels()) == 2


def test_removed_and_replaced_texts_are_erased_while_open(collection):
    table = pd.DataFrame({"id": [1, 2], "text": ["My PIN is zebra", "My key is quokka"]})
    collection.add(table.assign(email=["okapi@example.com", "kept@example.com"]), column="text")
    collection.label([("My PIN is zebra", RESET, 0)])
    with closing(sqlite3.connect(collection.directory / DATABASE_FILE_NAME)) as connection:
        query = """
            SELECT data FROM items JOIN texts USING (text_id) JOIN blobs
            ON blob_id IN (sentence_blob, tokens_blob, search_blob) WHERE id IN ('1', '2')
        """
        vector_fragments = [data[400:464] for [data] in connection.execute(query)]
    secrets = [b"zebra", b"quokka", b"okapi", *vector_fragments]
    assert all(secret in read_all_bytes(collection) for secret in secrets)
    collection.remove(1)
    collection.add({2: "Nothing to see"})
    assert not any(secret in read_all_bytes(collection) for secret in secrets)
    assert collection.groups().iloc[-1][["text", "email"]].tolist() == [
        "Nothing to see",
        "kept@example.com",
    ]


def test_text_from_outside_a_csv_file_is_escaped(collection, run_command):
    collection.add({"=1+1": "@SUM(1)"})
    for command in (
        ("collection", "groups", collection.directory),
        ("search", collection.directory, "x"),
    ):
        assert {"'=1+1", "'@SUM(1)"} <= {*sum(parse_csv(run_command(*command)), [])}  # noqa: RUF017


def test_only_the_owner_can_read_the_files(collection):
    paths = [collection.directory, *collection.directory.iterdir()]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)


def test_settings_persist_and_another_matcher_encodes_again(collection, matcher, tmp_path):
    numbers = get_group_numbers(collection)
    settings = matcher.settings._replace(cosine_midpoint=matcher.settings.cosine_midpoint + 0.01)
    matcher.files._replace(settings=settings).write(tmp_path / "adapted")
    assert (
        get_group_numbers(qdup.Collection(collection.directory, model=tmp_path / "adapted"))
        == numbers
    )
    expected = qdup.compare(RESET, RESET_PARAPHRASE, tmp_path / "adapted")["score"]
    assert collection.search(RESET)["score"][1] == pytest.approx(expected, abs=1e-6)

    shutil.rmtree(tmp_path / "adapted")
    with pytest.raises(qdup.QdupError, match="select another"):
        qdup.Collection(collection.directory).search(RESET)
    qdup.Collection(collection.directory, model="english", threshold=1, mask_numbers=True).add(
        {"x": "Where is order 1234?", "y": "Where is order 99871?"}
    )
    assert collection.groups()["group_size"].tolist() == [1, 1, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("collection add {new} {path} --id-column key", "no column 'key'"),
        ("collection add {new} {path}", "row 2: has the id '1', as row 1 does"),
        ("collection add {new} {path} --id-column blank", "row 1: the id is blank"),
        ("collection add {new} {path} --threshold 2", "at most 1"),
        ("collection add {path.parent} {path}", "exists and is not a collection"),
        ("collection groups {new}", "is not a collection"),
        ("collection remove {faq} a zz", "no item with the id 'zz'; nothing was removed"),
        ("collection label {faq} {path}", "no question1 column"),
        ("search {faq}", "either a text or --file"),
        ("search {faq} x --top-k 0", "from 1 to 1,000"),
        ("search {faq} --file {path} -o {path}", "would overwrite"),
    ],
)
def test_invalid_input_changes_nothing(tmp_path, write_file, shared_collection, arguments, message):
    path = write_file("in.csv", f"id,blank,question\n1,,{RESET}\n1,,{PARCEL}\n")
    paths = {"new": tmp_path / "new", "faq": shared_collection.directory, "path": path}
    with pytest.raises(SystemExit, match=message):
        main(arguments.format(**paths).split())
    assert [*tmp_path.iterdir()] == [path]
    assert len(shared_collection) == len(TEXTS)


@pytest.fixture(scope="module")
def shared_collection(tmp_path_factory):
    collection = qdup.Collection(tmp_path_factory.mktemp("faq"))
    collection.add(TEXTS)
    return collection


def test_newer_and_corrupt_files_are_rejected_unchanged(collection):
    collection.close()
    path = collection.directory / DATABASE_FILE_NAME
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    for content, message in (path.read_bytes(), "newer qdup"), (b"x" * 5000, "from a backup"):
        path.write_bytes(content)
        with pytest.raises(qdup.QdupError, match=message):
            qdup.Collection(collection.directory).add({"e": RESET})
        assert path.read_bytes() == content


def test_empty_collection_has_no_results(tmp_path):
    collection = qdup.Collection(tmp_path)
    assert collection.search(RESET).empty
    assert [*collection.groups()] == ["id", "group", "group_size"]
    assert collection.label([]) == {"labelled": 0}


def test_importing_labels_again_does_not_restore_an_erased_text(tmp_path, capsys):
    labels = [("My passport is tapir123", "Where is my order?", 0)]
    with qdup.Collection(tmp_path) as collection:
        collection.add({"q": labels[0][0], "p": labels[0][1]})
        collection.label(labels)
        collection.remove("q")
        collection.label(labels)
        assert collection.labels().empty
    assert "stay inactive until a removed item's text is added: 1." in capsys.readouterr().err
    assert not any(b"tapir" in path.read_bytes() for path in tmp_path.iterdir())


def test_the_unlabel_command_removes_a_label(tmp_path):
    with qdup.Collection(tmp_path) as collection:
        collection.label([("Where is my parcel?", "Where is my order?", 1)])
    main(["collection", "unlabel", str(tmp_path), "Where is my order?", "Where is my parcel?"])
    with qdup.Collection(tmp_path) as collection:
        assert collection.labels().empty
