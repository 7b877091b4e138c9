import csv
import gzip
import io
import json
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qdup import QdupError
from qdup.data.pairs import read_unlabelled_pairs
from qdup.data.questions import read_questions
from qdup.data.tasks import TASKS
from qdup.io.tables.export import write_table
from qdup.io.tables.reader import read_table

PAIR_COLUMNS = TASKS["quora"].get_expected_columns(has_label=False)
CANONICAL_CSV = 'question1,question2\nIs a café open?,"Is it, or isn’t it?"\nn/a,007\n'  # noqa: RUF001
EXPECTED_ROWS = list(csv.reader(io.StringIO(CANONICAL_CSV)))[1:]
RECORDS = [dict(zip(PAIR_COLUMNS, row, strict=True)) for row in EXPECTED_ROWS]
CANONICAL_TSV = "question1\tquestion2\n" + "".join(
    f"{text_a}\t{text_b}\n" for text_a, text_b in EXPECTED_ROWS
)
EXCEL_CSV = "\ufeffMy export;\r\n;\r\nQuestion 1 ;QUESTION2\r\n" + "".join(
    f"{text_a};{text_b}\r\n;\r\n" for text_a, text_b in EXPECTED_ROWS
)


def read_pair_rows(path):
    return read_unlabelled_pairs(path, TASKS["quora"])[0].to_numpy().tolist()


def build_zip(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file_name, text in members.items():
            archive.writestr(file_name, text)
    return buffer.getvalue()


CONTENT_BY_FILE_NAME = {
    "canonical.csv": CANONICAL_CSV,
    "excel.csv": EXCEL_CSV,
    "tabs.csv": CANONICAL_TSV,
    "mac.csv": CANONICAL_CSV.replace("\n", "\r"),
    "windows.csv": CANONICAL_CSV.encode("cp1252"),
    "unicode.txt": CANONICAL_TSV.encode("utf-16"),
    "fenced.csv": f"```csv\n{CANONICAL_CSV}```\n",
    "directive.csv": "sep=,\n" + CANONICAL_CSV,
    "spaced.csv": CANONICAL_CSV.replace("1,", "1, ").replace("?,", "?, ").replace("a,0", "a, 0"),
    "lines.jsonl": "\ufeff\n" + "".join(json.dumps(record) + "\r\n" for record in RECORDS),
    "list.json": json.dumps(RECORDS, indent=2),
    "compressed.TSV.GZ": gzip.compress(CANONICAL_TSV.encode(), mtime=0),
    "kaggle.csv.zip": build_zip(**{"train.csv": CANONICAL_CSV, "__MACOSX/._train.csv": "x"}),
}


@pytest.mark.parametrize("file_name", CONTENT_BY_FILE_NAME)
def test_file_variant_is_read_like_the_canonical_file(write_file, file_name):
    assert read_pair_rows(write_file(file_name, CONTENT_BY_FILE_NAME[file_name])) == EXPECTED_ROWS


def test_utf8_is_not_detected_as_another_encoding(write_file):
    path = write_file("a.jsonl", '{"q1": "摆溅擦袱摆溅擦", "q2": "a"}\n' * 2)
    assert read_pair_rows(path) == [["摆溅擦袱摆溅擦", "a"]] * 2


def test_quoted_tsv_cells_may_contain_newlines_and_quotes(write_file):
    path = write_file("q.tsv", 'question1\tquestion2\n"Why\nnot?"\t"Is ""a"" b?"\nc\td\n')
    assert read_pair_rows(path) == [["Why\nnot?", 'Is "a" b?'], ["c", "d"]]
    assert read_table(path, PAIR_COLUMNS).index.tolist() == [2, 4]


def test_quoted_line_break_in_a_middle_column_does_not_split_the_row(write_file):
    path = write_file("q.tsv", 'question1\tquestion2\tlabel\na\t"Why\nnot?"\t1\n')
    assert read_pair_rows(path) == [["a", "Why\nnot?", "1"]]


@pytest.mark.parametrize("last_cell", ["c", 'is it 5"', '"c" or d'])
def test_unbalanced_quote_does_not_merge_tsv_rows(write_file, last_cell):
    path = write_file("q.tsv", f'question1\tquestion2\n"open\ta\nb\tb\n{last_cell}\td\n')
    assert read_pair_rows(path) == [['"open', "a"], ["b", "b"], [last_cell, "d"]]


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("a.csv", 'question1,question2\na,b\n"open,b\nc,d\n', "line 3: a cell starts with a quote"),
        ("a.csv", "question1,question2\na, b,c\n", "line 2: has 3 cells, but the header has 2"),
        ("a.csv", "title,question1\na,b\n", "no question2 column among 'title'"),
        ("a.csv", "question1,question2,Question 2\n", "two columns match question2"),
        ("a.jsonl", '{"q1": "a", "q2": "b"}\n{"q1": "a"', "line 2: is not a JSON object"),
        ("a.jsonl", '{"q1": "a", "q2": "b"}\n[1]', "line 2: is not a JSON object"),
        ("a.json", '[\n{"q1": "a", "q2": "b"},\n{q1}]', "line 3: is not a JSON object"),
        ("a.csv", "\n\n", "is empty"),
        ("a.csv", "", "is empty"),
        ("a.xlsx", bytes(range(256)) * 9, "save it as CSV"),
        ("a.csv.gz", gzip.compress(CANONICAL_CSV.encode(), mtime=0)[:-12], "can't be decompressed"),
        ("a.zip", b"no zip", "can't be decompressed"),
        ("a.zip", build_zip(a=CANONICAL_CSV, b=CANONICAL_CSV), r"contains 2 files \(a, b\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_error_names_the_file_and_the_cause(write_file, file_name, content, expected_message):
    with pytest.raises(QdupError, match=f"{file_name}.*{expected_message}"):
        read_pair_rows(write_file(file_name, content))


CELL_TEXTS = st.text(st.sampled_from('ab ,;|"\n\r\x07é中😀'), max_size=8)


@given(st.lists(st.lists(CELL_TEXTS, min_size=2, max_size=2), max_size=6), st.sampled_from(",;\t"))
def test_csv_module_output_round_trips(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "output.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([list(PAIR_COLUMNS), *rows])
    assert read_pair_rows(path) == [row for row in rows if "".join(row).strip()]


QUESTION_TEXTS = CELL_TEXTS.map(lambda text: f"Why {text} so?")


@given(
    st.lists(QUESTION_TEXTS, min_size=1, max_size=5),
    st.permutations(["id", "Question", "hours"]),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([[], [["Help desk export"], []], [[], ["", "", ""]]]),
)
def test_questions_round_trip_in_any_dialect(
    tmp_path_factory, texts, column_names, delimiter, line_terminator, encoding, preamble_rows
):
    table = pd.DataFrame({"id": "007", "Question": texts, "hours": "1,5"})[column_names]
    path = tmp_path_factory.getbasetemp() / "variant.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=line_terminator)
        writer.writerows([*preamble_rows, column_names, *table.to_numpy()])
    pd.testing.assert_frame_equal(read_questions(path).table, table)


@given(
    st.lists(QUESTION_TEXTS, min_size=1, max_size=5), st.sampled_from([".csv", ".jsonl", ".xlsx"])
)
def test_write_table_output_round_trips(tmp_path_factory, texts, suffix):
    path = tmp_path_factory.getbasetemp() / f"output{suffix}"
    write_table(pd.DataFrame({"question": texts, "id": range(len(texts))}), path)
    assert read_questions(path).texts == texts


BYTE_FRAGMENTS = [
    b"question1",
    b"question2",
    b"Why so?",
    b"1",
    b"\xff",
    b"\xef\xbb\xbf",
    b"sep=",
    b"```",
]
BYTE_FRAGMENTS += [bytes([byte]) for byte in b',;\t"\n\r\0 {}[]:']


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(BYTE_FRAGMENTS), max_size=14), st.sampled_from(["csv", "txt", "json"])
)
def test_arbitrary_bytes_are_parsed_or_rejected_with_the_file_name(
    tmp_path_factory, fragments, suffix
):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_bytes(b"".join(fragments))
    for read_rows in read_pair_rows, lambda path: read_questions(path).texts:
        try:
            is_valid_outcome = len(read_rows(path)) <= len(fragments)
        except QdupError as error:
            is_valid_outcome = str(error).startswith(str(path)) and "\n" not in str(error)
        assert is_valid_outcome


def test_long_cell_is_read_without_the_global_field_size_limit(write_file, monkeypatch):
    """Another thread may set or read that limit at any time."""
    monkeypatch.setattr(csv, "field_size_limit", lambda *_: pytest.fail("global limit accessed"))
    long_cell = "a" * 150_000
    assert read_pair_rows(write_file("a.csv", f"q1,q2\n{long_cell},b\n")) == [[long_cell, "b"]]
    monkeypatch.undo()
    assert csv.field_size_limit() < len(long_cell)
