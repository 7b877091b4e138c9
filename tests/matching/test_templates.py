"""A collection's templates are stripped, and its frequent questions and errors are not."""

import pytest

from qdup.matching.templates import Templates

QUESTIONS = ["where is my new card?", "how do i close my account?", "the app shows a blank page."]


def strip_templates(texts):
    return [*map(Templates.fit(texts).strip, texts)]


@pytest.mark.parametrize(
    "template",
    [
        "logged by the night shift as number {index}. we reply within two working days. {text}",
        "caller says: {text}",
        "{text}\nposted from the kiosk",
        "what do you need?\n{text}\nhave you read the guide?\nyes, every page of the guide",
    ],
)
def test_shared_template_is_stripped(template):
    texts = [template.format(index=index, text=text) for index, text in enumerate(QUESTIONS)]
    assert strip_templates(texts) == QUESTIONS


@pytest.mark.parametrize(
    "shared_text",
    [
        "how can i change the delivery address of an order that i placed last week?",
        "the installer stops with the fatal error that the package signature is bad.",
        "the printer is offline.",
    ],
)
def test_frequent_question_or_error_is_preserved(shared_text):
    remarks = "it is rather urgent.", "i am travelling today.", "my colleague asked too."
    texts = [f"{shared_text} {remark}" for remark in remarks]
    assert strip_templates(texts) == texts
