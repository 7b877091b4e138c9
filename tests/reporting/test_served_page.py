"""The review page as `qdup serve` provides it, and the forum recipe, in Chromium and Firefox."""

import runpy
from pathlib import Path

import pytest

import qdup
from tests.servers import serve_app, serve_collection

TEXTS = {
    "<i>1</i>": "How do I reset my <img src=x> password?",
    "2": "How can I reset my <img src=x> password?",
    "3": "Where is my parcel?",
}


@pytest.fixture
def collection(tmp_path):
    with qdup.Collection(tmp_path / "faq") as collection:
        collection.add(TEXTS)
        yield collection


def test_served_page_searches_and_saves_marks_to_the_collection(page, collection):
    with serve_collection(collection, "secret") as url:
        page.open(url, "#tokenForm")
        page.send_keys("#tokenInput", "secret")
        page.click("#tokenForm button")
        page.wait_until(lambda: page.get_cards() == [[1, 2]])
        page.send_keys("#queryInput", "reset my password")
        page.wait_until(lambda: page.get_texts("#queryResults .text")[2:] == [TEXTS["3"]])
        assert sorted(page.get_texts("#queryResults bdi")) == [f"id {key}" for key in sorted(TEXTS)]
        assert page.get_texts("i, img") == []

        page.click_label(2, 0)
        page.wait_until(lambda: page.get_cards() == [])
        expected_rows = collection.groups()[["id", "group"]].astype(str).to_numpy().tolist()
        rows = page.download_csv("#downloadButton", "groups.csv")[1:]
        assert [[row[0], row[2]] for row in rows] == expected_rows
        assert len({row[2] for row in rows}) == 3

        page.open(url)
        page.select_view("marks")
        page.click(".member .label:last-child")
        page.wait_until(lambda: page.get_cards() == [])
        assert collection.labels().empty

    page.select_view("groups")
    page.click_label(2, 0)
    page.wait_until(lambda: page.get_text("#notificationText").startswith("Not marked"))
    assert page.get_cards() == [[1, 2]]


def test_forum_recipe_lists_similar_questions(page, collection, monkeypatch):
    forum = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "recipes" / "forum.py"))
    with serve_collection(collection, "secret") as url, serve_app(forum["app"]) as forum_url:
        monkeypatch.setenv("QDUP_URL", url)
        monkeypatch.setenv("QDUP_TOKEN", "secret")
        page.open(forum_url, "#title")
        page.send_keys("#title", "how to reset my password")
        page.wait_until(lambda: {*page.get_texts("#similar a")} == {TEXTS["<i>1</i>"], TEXTS["2"]})
