"""The review page as a file, in Chromium and Firefox."""

import random
import re

import numpy as np
import pytest

from qdup.clustering.constraints import Constraints
from qdup.io.tables.export import FORMULA_PATTERN
from qdup.reporting.review_page import ReviewData, write_review_page

chromium_only = pytest.mark.parametrize("browser_page", ["chromium"], indirect=True)

LABEL_HEADER = ["question1", "question2", "label"]


def make_review(texts, merges, scored_pairs=(), representatives=None, **fields):
    review = ReviewData("tickets.csv", texts, merges, 0.7, scored_pairs, representatives or {})
    return review._replace(**fields)


def make_pair_review(*texts, **fields):
    """Returns a review in which each two consecutive `texts` form a group."""
    merges = [(node, node + 1, 0.9) for node in range(0, len(texts), 2)]
    return make_review(texts, merges, **fields)


TEXTS = [
    "Is the café open?",
    "When does the cafe open?",
    "Nothing\u2019s like this one",
    "I forgot my password",
    "How do I reset my password?",
    "How can I reset my password?",
    "Where is my parcel?",
    "Where\u2019s my order?",
    "How do I reset my router?",
]
TICKET_REVIEW = make_review(
    TEXTS,
    [(4, 5, 0.98), (3, 5, 0.9), (6, 7, 0.75), (0, 1, 0.72), (5, 8, 0.55), (1, 3, 0.3)],
    [(5, 8, 0.6), (1, 3, 0.3)],
    {5: (4, 0.98), 3: (4, 0.85), 7: (6, 0.75), 1: (0, 0.8)},
    ids=[f"T{number}" for number in range(1, 10)],
)
TICKET_GROUPS = [[7, 8], [1, 2], [5, 4, 6]]


@pytest.fixture
def open_review(page, tmp_path):
    """A function that writes a review to one file, and opens it in `page`."""

    def open_review(review):
        write_review_page(tmp_path / "report.html", review)
        page.open((tmp_path / "report.html").as_uri())

    return open_review


def download_labels(page):
    header, *rows = page.download_csv("#saveButton", "labels.csv")
    assert header == LABEL_HEADER
    return rows


def load_label_file(page, path):
    page.evaluate("document.getElementById('notificationText').replaceChildren()")
    page.send_keys("#labelFileInput", str(path))
    return page.wait_until(lambda: page.get_text("#notificationText"))


@chromium_only
def test_groups_are_sorted_by_selected_order(page, open_review):
    open_review(TICKET_REVIEW)
    assert page.get_text("#summary") == "9 rows · 3 groups · 4 duplicates"
    assert page.get_cards() == TICKET_GROUPS
    assert page.get_texts(".member .score") == ["0.75", "0.80", "0.85", "0.98"]
    assert page.get_texts("[data-node='6'] .row-header bdi") == ["row 7", "id T7"]
    page.set_value("#sortOrder", "size")
    assert page.get_cards() == [[5, 4, 6], [1, 2], [7, 8]]
    page.set_value("#sortOrder", "file")
    assert page.get_cards() == [[1, 2], [5, 4, 6], [7, 8]]


def test_threshold_change_recomputes_groups_and_reports_difference(page, open_review):
    open_review(TICKET_REVIEW)
    page.set_value("#thresholdSlider", "0.3")
    assert page.get_cards() == [[5, 1, 2, 9, 4, 6], [7, 8]]
    assert page.get_texts(".member:has(.added) .row-header :first-child") == [
        f"row {number}" for number in (1, 2, 9)
    ]
    assert page.get_texts(".member .indirect") == [
        f"joined at {level}" for level in ("0.30", "0.30", "0.55")
    ]
    assert page.get_text("#thresholdEffect").endswith("0.7: 1 fewer group, 2 more duplicates.")
    assert page.get_text("#thresholdOption") == "--threshold 0.3"

    page.set_value("#thresholdInput", "")
    page.send_keys("#thresholdInput", "0.905")
    assert page.get_cards() == [[5, 6]]
    page.set_value("#thresholdInput", "7")
    assert page.get_text("#thresholdOption") == "--threshold 0.905"
    page.set_value("#thresholdInput", "0.1")
    assert "no pairs below 0.30" in page.get_text("#thresholdEffect")
    page.set_value("#thresholdInput", "1")
    assert "Lower the threshold to 0.98" in page.get_text("#emptyState")
    page.click("#resetButton")
    assert page.get_cards() == TICKET_GROUPS
    assert not page.is_visible("#rerunHint")


def test_marks_regroup_and_apply_to_downloaded_rows(page, open_review):
    open_review(TICKET_REVIEW)
    page.click_label(4, 0)
    assert page.get_cards() == [[7, 8], [1, 2], [5, 6]]
    page.select_view("missed")
    assert page.get_cards() == [[6, 9], [2, 4]]
    page.click_label(9, 1)
    assert page.get_cards() == [[2, 4]]
    page.set_value("#thresholdInput", "0.74")
    header, *rows = page.download_csv("#downloadButton", "groups.csv")
    columns = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    assert columns["question"] == TEXTS
    assert columns["group"] == [*"123455665"]
    assert columns["group_size"] == [*"111133223"]
    assert columns["duplicate_of_id"] == ["", "", "", "", "", "T5", "", "T7", "T5"]


def test_marks_survive_rerun_and_can_be_listed_and_undone(page, open_review):
    open_review(TICKET_REVIEW)
    page.click_label(4, 1)
    page.click_label(8, 0)
    assert "password" not in page.evaluate("JSON.stringify(localStorage)")

    open_review(make_review(TEXTS[::-1], [(1, 2, 0.6)], threshold=0.5))
    assert page.get_cards() == [[5, 6]]
    assert download_labels(page) == [[TEXTS[4], TEXTS[3], "1"], [TEXTS[7], TEXTS[6], "0"]]
    page.select_view("marks")
    assert page.get_cards() == [[2, 3], [5, 6]]
    page.click(".member .label:last-child")
    open_review(TICKET_REVIEW)
    assert page.get_cards() == TICKET_GROUPS
    assert download_labels(page) == [[*TEXTS[3:5], "1"]]
    open_review(TICKET_REVIEW._replace(labels=[(*TEXTS[3:5], 0)]))
    assert download_labels(page) == [[*TEXTS[3:5], "0"]]


def test_label_file_loads_unless_invalid_or_contradictory(page, open_review, write_file):
    open_review(TICKET_REVIEW)
    content = (
        f"label;question1;question2\r\n0;{TEXTS[0]};{TEXTS[1]}\r\n"
        f'1;Where\'s  my order?;{TEXTS[2]}\r\n1;"\'=a;""b""\nc";elsewhere\r\n'
    )
    path = write_file("excel.csv", content.encode("cp1252"))
    assert load_label_file(page, path) == "Loaded 3 marks from excel.csv."
    expected_groups = [[7, 3, 8], [5, 4, 6]]
    assert page.get_cards() == expected_groups
    assert download_labels(page)[-1] == ['\'=a;"b"\nc', "elsewhere", "1"]

    header = ",".join(LABEL_HEADER)
    messages_by_content = {
        "a,b\n1,2": "header must name",
        f"{header}\na,b,maybe": 'row 2 has the label "maybe"',
        f"{header}\na,b,1\nb,a,0": "both Same and Different",
        f"{header}\n{TEXTS[6]},{TEXTS[7]},1\n{TEXTS[6]},{TEXTS[2]},0": "T3 ≠ row 7, id T7",
    }
    for content, message in messages_by_content.items():
        assert message in load_label_file(page, write_file("invalid.csv", content))
    assert page.get_cards() == expected_groups


@chromium_only
@pytest.mark.parametrize("collection_count", [0, 8])
def test_page_and_python_apply_constraints_identically(page, open_review, collection_count):
    generator = random.Random(collection_count)
    input_count, node_count = 40 - collection_count, 40
    texts = [f"text {generator.randrange(30)}" for _ in range(node_count)]
    levels = sorted((generator.uniform(0.5, 1) for _ in range(40)), reverse=True)
    merges = [(*generator.sample(range(node_count), 2), level) for level in levels]
    labels = {}
    for _ in range(20):
        new_labels = labels | {tuple(sorted(generator.sample(texts, 2))): generator.randrange(2)}
        labels = labels if Constraints(new_labels).find_contradiction() else new_labels
    review = make_review(texts, merges, labels=[(*pair, label) for pair, label in labels.items()])
    if collection_count:
        review = review._replace(collection_name="faq", collection_row_numbers=[*range(8)])
    open_review(review)
    groups = Constraints(labels).apply(texts, merges, 0.7, input_count)
    roots = [*map(groups.find_root, range(input_count))]
    header, *rows = page.download_csv("#downloadButton", "groups.csv")
    numbers = [row[header.index("group")] for row in rows]
    assert [*map(numbers.index, numbers)] == [*map(roots.index, roots)]


def test_against_page_shows_new_and_unmatched_questions(page, open_review):
    merges = [(0, 4, 0.9), (1, 4, 0.8), (1, 5, 0.75), (2, 5, 0.4)]
    open_review(
        make_review(
            [*"abcdef"], merges, merges, collection_name="faq.csv", collection_row_numbers=[7, 9]
        )
    )
    assert page.get_text("#summary") == "4 new questions · 2 already in faq.csv · 2 with no match"
    assert page.get_cards() == [[5, 2, 1]]
    assert page.get_texts(".representative .row-header bdi") == ["faq.csv", "row 7"]
    assert page.get_texts(".row:has(.new) .text") == ["b", "a"]
    page.click_label(2, 0)
    assert page.get_cards() == [[5, 1], [6, 2]]
    page.select_view("unmatched")
    assert page.get_cards() == [[3, 6], [4]]
    rows = page.download_csv("#downloadButton", "groups.csv")
    assert [row[-2:] for row in rows[1:]] == [["7", "e"], ["9", "f"], ["", ""], ["", ""]]


def test_keyboard_shortcuts_mark_and_undo(page, open_review):
    open_review(TICKET_REVIEW)
    page.press_keys("jdsjkd")
    assert page.get_cards() == [[1, 2], [5, 6]]
    assert page.get_texts("[aria-pressed=true]") == ["Same"]
    page.press_keys("u/sd")
    assert page.evaluate("document.activeElement.value") == "sd"
    assert download_labels(page) == [[*TEXTS[6:8], "0"], [*TEXTS[:2], "1"]]


def test_search_ignores_case_accents_and_quotes_and_highlights_hits(page, open_review):
    open_review(TICKET_REVIEW)
    expected_results = {  # the first card, and the highlighted text
        "CAFE is": ([[1, 2]], ["Is", "café"]),
        "whén": ([[1, 2]], ["When"]),
        "where's": ([[7, 8]], ["Where\u2019s"]),
        "row 8": ([[7, 8]], []),
        "t2": ([[1, 2]], []),
        ".*": ([], []),
    }
    for query, expected in expected_results.items():
        page.set_value("#searchInput", query)
        assert (page.get_cards(), page.get_texts(".hit")) == expected
    assert "No group matches" in page.get_text("#emptyState")


def test_diff_shows_inserted_moved_and_deleted_words(page, open_review):
    cases = [  # representative, member, inserted words, moved words, deleted words
        ("How do I pay by card?", "how CAN I pay", ["CAN"], [], ["do", "by card"]),
        ("Fly from Oslo to Rome", "Fly from Rome to Oslo", [], ["Rome", "Oslo"], []),
        ("Don't stop, U.S.!", "dont stop US", [], [], []),
        ("Is it $3.5?", "Is it €35?", ["€35"], [], ["$3.5"]),
        ("我喜欢北京", "我喜欢上海", ["上海"], [], ["北京"]),
    ]
    open_review(make_pair_review(*(text for case in cases for text in case[:2])))
    for index, case in enumerate(cases):
        selectors = ".changed", ".moved", ".deleted-words bdi"
        row = f"[data-node='{2 * index + 1}']"
        assert [page.get_texts(f"{row} {selector}") for selector in selectors] == list(case[2:])


@chromium_only
def test_labels_download_when_local_storage_fails(page, open_review):
    open_review(make_pair_review("a", "b"))
    page.evaluate("void (Storage.prototype.setItem = () => { throw new Error('full') })")
    page.click_label(2, 1)
    assert page.is_visible("#storageWarning")
    assert download_labels(page) == [["a", "b", "1"]]


def test_text_is_escaped_in_page_and_downloads(page, open_review):
    texts = [
        "<b>bold</b> &amp; <img src=x>",
        "</script><script>document.body.remove()</script>",
        "<!-- <script> $data ${script} {{x}} $& \\u003c",
        'a "quote", a\r\nbreak, \x00\x1b\u2028 and \u202e',
        "=1+1",
        " @home",
        "-1.5",
        "مرحبا 😀",
    ]
    title = "</title><b>$style</b>.csv"
    open_review(make_pair_review(*texts, title=title, ids=texts))
    assert page.get_texts(".text") == texts
    assert page.driver.title == page.get_text("h1") == f"Duplicates in {title}"
    assert page.get_texts(".text:dir(rtl)") == texts[-1:]
    page.press_keys("jssss")
    page.set_value("#searchInput", "<")
    assert page.get_texts("b, img") == []
    escaped_texts = [re.sub(FORMULA_PATTERN, r"'\1", text) for text in texts]
    assert [cell for row in download_labels(page) for cell in row[:2]] == escaped_texts
    rows = page.download_csv("#downloadButton", "groups.csv")[1:]
    assert [row[1] for row in rows] == [row[2] for row in rows] == escaped_texts

    open_review(make_pair_review("half \ud83d", "half", title="\udcff.csv"))
    assert page.evaluate(r"document.querySelector('.text').textContent === 'half \ud83d'")


def test_large_group_is_collapsed_and_usable_at_320_pixels(page, open_review):
    long_text = " ".join(f"word{index}" for index in range(2000))
    texts = [f"first {long_text} end", f"{long_text} finish"]
    texts += [f"copy {index}." for index in range(3000)]
    merges = [(0, 1, 0.9), *((node, node + 1, 0.8) for node in range(2, 3001))]
    page.set_viewport(320, 568)
    open_review(make_review(texts, merges, ids=["x" * 80] * len(texts)))
    assert max(map(len, page.get_texts(".text"))) < 400
    assert page.get_text(".member .expand") == "Show all, with 1 more marked word"
    page.click(".member .expand")
    assert page.get_texts(".member .text")[-1] == texts[1]
    assert page.get_texts(".member mark")[-1] == "finish"
    assert page.get_texts("article > .expand")[0] == "Show 100 more of 2,994"
    page.click("article > .expand")
    page.press_keys("j" * 10 + "s")
    assert len(page.get_cards()[0]) == 106

    assert page.evaluate("document.documentElement.scrollWidth <= 320 && scrollY > 568")
    for selector in "#saveButton", ".representative .text", ".member:focus .text":
        assert page.evaluate(
            """(element => {
                const { x, y, width, height } = element.getBoundingClientRect();
                return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
            })(document.querySelector(arguments[0]))""",
            selector,
        ), f"{selector} is not visible"
    page.set_value("#searchInput", "copy 2999")
    assert page.get_texts(".search-match .text") == ["copy 2999."]


@chromium_only
def test_pagination_bounds_element_count(page, open_review):
    open_review(make_pair_review(*(f"Q {node // 2}, wording {node % 2}" for node in range(20_000))))
    assert page.get_text("#summary") == "20,000 rows · 10,000 groups · 10,000 duplicates"
    page.click("#nextButton")
    assert page.get_cards()[0] == [61, 62]
    assert page.evaluate("document.querySelectorAll('*').length") < 1000
    page.set_value("#pageInput", "999")
    assert page.get_cards()[-1] == [19_999, 20_000]
    page.set_value("#searchInput", "7777")
    assert page.get_cards() == [[15_555, 15_556]]


@chromium_only
def test_empty_report_suggests_lower_threshold(page, open_review):
    open_review(make_review(["a", "b"], []))
    assert page.get_text("#summary") == "2 rows · 0 groups · 0 duplicates"
    assert "lower --threshold" in page.get_text("#emptyState")
    assert not page.is_visible("#thresholdSlider")


def test_page_forbids_network_access(tmp_path):
    merges = [(np.int64(0), np.int32(1), np.float32(0.9))]
    write_review_page(tmp_path / "report.html", TICKET_REVIEW._replace(merges=merges))
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "default-src 'none'" in html
    assert "connect-src 'none'" in html
    assert not re.search(r"https?:|unsafe-", html)


def test_failed_write_leaves_no_temporary_file(tmp_path):
    (tmp_path / "directory").mkdir()
    with pytest.raises(IsADirectoryError):
        write_review_page(tmp_path / "directory", TICKET_REVIEW)
    assert [path.name for path in tmp_path.iterdir()] == ["directory"]
