"""`qdup.find` and its command."""

import csv
import io
import json

import openpyxl
import pandas as pd
import pytest

import qdup
from qdup.cli import main

RESET_QUESTION = "How do I reset my password?"
RESET_PARAPHRASE = "How can I reset my password?"
PARCEL_QUESTION = "Where is my parcel?"
PARCEL_PARAPHRASE = "Where's my parcel right now?"
UNRELATED_QUESTION = "What is the boiling point of ethanol?"


def test_result_preserves_rows_and_appends_group_columns(matcher):
    texts = [RESET_QUESTION, UNRELATED_QUESTION, None, RESET_PARAPHRASE, RESET_QUESTION.upper()]
    table = pd.DataFrame({"id": [5, 4, 3, 2, 1], "Question": texts}, index=list("vwxyz"))
    result = qdup.find(table, model=matcher)
    pd.testing.assert_frame_equal(result.iloc[:, :2], table)
    assert list(result)[2:] == ["group", "group_size", "duplicate_of", "score"]
    assert result["group"].tolist() == [1, 2, 3, 1, 1]
    assert result["group_size"].tolist() == [3, 1, 1, 3, 3]
    assert result["duplicate_of"].fillna(0).tolist() == [0, 0, 0, 1, 1]
    score = qdup.compare(RESET_QUESTION, RESET_PARAPHRASE, matcher)["score"]
    assert result["score"].fillna(0).tolist() == pytest.approx([0, 0, 0, score, 1], abs=1e-4)


def test_command_preserves_cells_and_prefixes_conflicting_column_names(write_file, capsys):
    path = write_file("in.csv", f"score;question\n007;{RESET_QUESTION}\n\n=A1;{RESET_PARAPHRASE}\n")
    main(["find", str(path)])
    stdout, stderr = capsys.readouterr()
    header, first_row, second_row = csv.reader(io.StringIO(stdout))
    assert header == ["score", "question", "group", "group_size", "duplicate_of", "qdup_score"]
    assert first_row == ["007", RESET_QUESTION, "1", "2", "", ""]
    assert second_row[:5] == ["=A1", RESET_PARAPHRASE, "1", "2", "1"]
    assert "1 of 2 rows" in stderr


def test_named_sheet_is_written_to_workbook_and_report(tmp_path, capsys):
    workbook = openpyxl.Workbook()
    workbook.active.append(["question"])
    workbook.active.append([UNRELATED_QUESTION])
    sheet = workbook.create_sheet("Tickets")
    for row in (
        ["subject", "body"],
        ["Password", RESET_QUESTION],
        ["Password", RESET_PARAPHRASE],
        ["Parcel", PARCEL_QUESTION],
    ):
        sheet.append(row)
    workbook.save(input_path := tmp_path / "in.xlsx")
    output_path, report_path = tmp_path / "out.xlsx", tmp_path / "page.html"
    input_options = "--sheet tickets --column subject --column body"
    main(f"find {input_path} {input_options} -o {output_path} --report {report_path}".split())
    assert capsys.readouterr().out == ""
    output_rows = openpyxl.load_workbook(output_path).active.values
    assert [row[2] for row in output_rows] == ["group", 1, 1, 2]
    assert RESET_PARAPHRASE in report_path.read_text()


def test_against_returns_collection_row_numbers(matcher, write_file):
    faq = write_file(
        "faq.csv",
        f"title\n{UNRELATED_QUESTION}\n{PARCEL_QUESTION}\n{RESET_QUESTION}\n{RESET_QUESTION}\n",
    )
    result = qdup.find(
        [RESET_PARAPHRASE, "Why is the sky blue?", "", RESET_QUESTION, PARCEL_PARAPHRASE],
        against=faq,
        model=matcher,
    )
    assert result["duplicate_of"].fillna(0).tolist() == [3, 0, 0, 3, 2]
    expected_matches = [RESET_QUESTION, "", "", RESET_QUESTION, PARCEL_QUESTION]
    assert result["match"].fillna("").tolist() == expected_matches
    assert result["group"].tolist() == [1, 2, 3, 1, 4]


def test_collection_index_is_reused_and_updated(
    matcher, write_file, encoded_texts, monkeypatch, tmp_path
):
    def find_matches(*collection):
        encoded_texts.clear()
        faq = write_file("faq.txt", "\n".join(collection))
        return qdup.find([RESET_PARAPHRASE], against=faq, model=matcher)["match"].dropna().tolist()

    monkeypatch.setenv("QDUP_CACHE", str(tmp_path))
    for _ in range(2):
        assert find_matches(RESET_QUESTION, UNRELATED_QUESTION) == [RESET_QUESTION]
    assert encoded_texts == [RESET_PARAPHRASE.lower()]
    assert find_matches(PARCEL_QUESTION, UNRELATED_QUESTION) == []
    assert encoded_texts == [RESET_PARAPHRASE.lower(), PARCEL_QUESTION.lower()]
    matcher.index_path.write_bytes(b"corrupt" * 1000)
    assert find_matches(UNRELATED_QUESTION, RESET_QUESTION) == [RESET_QUESTION]


def test_run_scores_are_averaged_over_both_orders(run, pairs):
    questions = pairs["question1"].head(60).tolist()
    result = qdup.find(questions, model=run, threshold=0.01).query("score < 1")
    texts_a = result["question"].tolist()
    texts_b = [questions[row_number - 1] for row_number in result["duplicate_of"]]
    both_orders = pd.DataFrame({"question1": texts_a + texts_b, "question2": texts_b + texts_a})
    expected = qdup.score(both_orders, run)["score"].to_numpy().reshape(2, -1).mean(axis=0)
    assert texts_a
    assert result["score"].tolist() == pytest.approx(expected, abs=1e-3)


def test_run_without_duplicate_labels_is_rejected(snli_run):
    with pytest.raises(qdup.QdupError, match="doesn't classify duplicates"):
        qdup.find([RESET_QUESTION], model=snli_run)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o {path}", "would overwrite"),
        ("--report {path}.txt", "unknown format"),
        ("--threshold 80", "above 0 and at most 1"),
        ("--column body", "no column 'body'"),
        ("--against {path}.missing", "no such file"),
        ("--model german", "pass english, fast, multilingual"),
    ],
)
def test_invalid_options_are_rejected_before_encoding(write_file, encoded_texts, options, message):
    path = write_file("in.csv", content := f"question\n{RESET_QUESTION}\n")
    with pytest.raises(SystemExit, match=message):
        main(["find", str(path), *options.format(path=path).split()])
    assert (path.read_text(), encoded_texts) == (content, [])


def test_cached_encoder_imports_neither_hub_client_nor_tensorflow(matcher, run_python):
    qdup.compare("a", "b", matcher)
    process = run_python(
        "-X", "importtime", "-m", "qdup", "compare", RESET_QUESTION, RESET_PARAPHRASE
    )
    assert json.loads(process.stdout)["prediction"] == 1
    assert not any(name in process.stderr for name in ("tensorflow", "keras", "huggingface_hub"))


def test_collection_error_names_against_option(matcher):
    faq = pd.DataFrame({"subject": [RESET_QUESTION], "body": [UNRELATED_QUESTION]})
    with pytest.raises(qdup.QdupError, match="one with --against-column"):
        qdup.find([RESET_QUESTION], against=faq, model=matcher)


def test_too_many_rows_are_rejected(matcher):
    with pytest.raises(qdup.QdupError, match="limit of 2,000,000 rows"):
        qdup.find(pd.Series([""] * 2_000_001), model=matcher)


def test_templates_affect_groups_but_not_scores(matcher):
    footer = "\nRaised through the branch kiosk. Our opening hours are listed on the front door."
    questions = RESET_QUESTION, UNRELATED_QUESTION, "Can I pay with a voucher?"
    texts = [*(question + footer for question in questions), RESET_PARAPHRASE]
    result = qdup.find(texts, model=matcher)
    assert result["group"].tolist() == [1, 2, 3, 1]
    expected = qdup.compare(texts[0], texts[3], matcher)["score"]
    assert result["score"].iloc[3] == pytest.approx(expected, abs=1e-4)


def test_order_numbers_match_only_if_masked(find_groups):
    questions = ["Where is order 48213907?", "Where is order 48213917?"]
    assert find_groups(questions) == [1, 2]
    assert find_groups(questions, mask_numbers=True) == [1, 1]
