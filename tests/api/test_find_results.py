"""`qdup.find` with ids, labels, several files, and a stored collection."""

import csv
import io
import json
import re

import pandas as pd
import pytest

import qdup
from qdup.cli import main

RESET = "How do I reset my password?"
RESET_PARAPHRASES = ["How can I reset my password?", "How do I reset my password"]
OUTLIER = "What is the way to reset my password?"
PARCEL, UNRELATED = "Where is my parcel?", "What is the boiling point of ethanol?"


def make_table(*texts, prefix="T"):
    return pd.DataFrame({"id": [f"{prefix}{n}" for n in range(1, len(texts) + 1)], "text": texts})


def make_labels(*labels):
    return pd.DataFrame(labels, columns=["question1", "question2", "label"])


def get_matched_ids(result):
    return result["duplicate_of_id"].fillna("").tolist()


def read_payload(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


def test_keep_selects_the_representative_and_the_unique_row(tmp_path):
    table = make_table(OUTLIER, PARCEL, RESET, *RESET_PARAPHRASES, None)
    options = {"id_column": "id", "unique": tmp_path / "unique.csv"}
    assert get_matched_ids(qdup.find(table, keep="first", **options)) == ["", "", *["T1"] * 3, ""]
    assert pd.read_csv(options["unique"])["id"].tolist() == ["T1", "T2", "T6"]
    representative_id = get_matched_ids(qdup.find(table, **options))[0]
    assert pd.read_csv(options["unique"])["id"].tolist() == ["T2", representative_id, "T6"]


def test_labels_bind_groups_and_leave_scores_to_the_matcher(tmp_path):
    table = make_table(RESET, *RESET_PARAPHRASES, PARCEL, UNRELATED, RESET.upper(), PARCEL)
    labels = make_labels(
        (RESET, RESET_PARAPHRASES[0], 0),
        (RESET.upper(), RESET, 0),
        (PARCEL.lower(), UNRELATED, 1),
    )
    result = qdup.find(table, labels=labels, keep="first", report=tmp_path / "page.html")
    groups = result["group"].tolist()
    assert groups[0] not in (groups[1], groups[5])
    assert groups[3] == groups[4] == groups[6]
    assert result["score"][4] == pytest.approx(qdup.compare(PARCEL, UNRELATED)["score"], abs=1e-4)
    assert read_payload(tmp_path / "page.html")["labels"][2] == [PARCEL, UNRELATED, 1]
    assert qdup.find(table, labels=labels, threshold=1)["group_size"][3] == 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "a,b,1\nb,c,1\nc,a,0",
            "'c' is Same as 'b', 'b' is Same as 'a', but 'c' is Different from",
        ),
        ("a,b,1\nb,a,0", "'b' is Same as 'a', but 'b' is Different from 'a'"),
        ("a,a,0", "'a' is labelled Different from itself"),
    ],
)
def test_contradictory_labels_are_named_before_encoding(write_file, encoded_texts, rows, message):
    path = write_file("labels.csv", f"question1,question2,label\n{rows}\n")
    with pytest.raises(qdup.QdupError, match=f"labels.csv: .*{message}"):
        qdup.find([RESET], labels=path)
    assert encoded_texts == []


def test_several_files_are_aligned_by_column_name(write_file, capsys):
    first = write_file("a.csv", f"id,question,note\n007,{RESET},=A1\n")
    second = write_file("b.csv", f"Question,ID\n{PARCEL},8\n{RESET_PARAPHRASES[0]},9\n")
    main(["find", str(first), str(second), "--id-column", "id"])
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header[:4] == ["id", "question", "note", "file"]
    assert [row[:4] for row in rows[:2]] == [
        ["007", RESET, "=A1", str(first)],
        ["8", PARCEL, "", str(second)],
    ]
    assert [row[header.index("duplicate_of_id")] for row in rows] == ["", "", "007"]
    with pytest.raises(SystemExit, match="would overwrite"):
        main(["find", str(first), str(second), "--unique", str(second)])


@pytest.fixture(params=["table", "stored"])
def make_collection(request, tmp_path):
    """A function that converts a table to the argument `against`."""

    def make_collection(table):
        if request.param == "table":
            return table
        qdup.Collection(tmp_path / "faq").add(table)
        return tmp_path / "faq"

    return make_collection


def test_row_never_matches_its_own_id(make_collection):
    table = make_table(RESET, PARCEL, RESET_PARAPHRASES[0], UNRELATED, UNRELATED)
    result = qdup.find(table, id_column="id", against=make_collection(table))
    assert get_matched_ids(result) == ["T3", "", "T1", "T5", "T4"]
    assert result["duplicate_of"].fillna(0).tolist() == [3, 0, 1, 5, 4]


def test_labels_bind_matches_and_report_has_every_new_row(make_collection, tmp_path):
    against = make_collection(make_table(RESET, OUTLIER, UNRELATED, "Who am I?", prefix="F"))
    table = make_table(RESET_PARAPHRASES[1], PARCEL, "Why do cats purr?", "")
    options = {"id_column": "id", "against": against, "report": tmp_path / "page.html"}
    assert get_matched_ids(qdup.find(table, **options)) == ["F1", "", "", ""]
    labels = make_labels((RESET, RESET_PARAPHRASES[1], 0), (PARCEL, UNRELATED, 1))
    assert get_matched_ids(qdup.find(table, labels=labels, **options)) == ["F2", "F3", "", ""]
    payload = read_payload(options["report"])
    assert payload["texts"][: payload["inputCount"]] == table["text"].tolist()


def test_stored_collection_supplies_its_labels_and_embeddings(tmp_path, encoded_texts):
    collection = qdup.Collection(tmp_path)
    assert get_matched_ids(qdup.find([RESET], against=collection)) == [""]
    collection.add(make_table(RESET, UNRELATED))
    collection.label([(PARCEL, UNRELATED, 1)])
    encoded_texts.clear()
    assert get_matched_ids(qdup.find([RESET_PARAPHRASES[0]], against=collection)) == ["T1"]
    assert encoded_texts == [RESET_PARAPHRASES[0].lower()]
    assert get_matched_ids(qdup.find([PARCEL, ""], against=collection)) == ["T2", ""]
    with pytest.raises(qdup.QdupError, match="has its own --model"):
        qdup.find([RESET], against=collection, mask_numbers=True)
