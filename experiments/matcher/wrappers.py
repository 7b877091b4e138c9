"""Wraps clean questions in model-written boilerplate, as help desks and trackers export them."""

import html
import random
from collections.abc import Sequence

NAMES = "Dana", "Tomasz", "Priya", "Oluwaseun", "Mei", "Henrik"
ROLES = "Office Manager", "Senior Buyer, Purchasing", "Field Engineer", "Head of Finance"
EARLIER_MESSAGES = (
    "Your statement for last month is ready to download.",
    "We have changed our terms. You don't need to do anything.",
    "Thanks for your feedback on our new branch.\nWe have passed it to the manager.",
)
ANSI_RED, ANSI_RESET = "\x1b[31m", "\x1b[0m"
WRAPPERS = {
    "signature": (
        "Hello,\n\n{text}\n\nKind regards,\n{name}\n{role}\nExample Ltd | +44 20 7946 0{number}",
        "{text}\n\n-- \n{name}\n{role}\nhttps://example.com",
        "Hi team, {text} Thanks, {name}\n\nSent from my iPhone",
    ),
    "quoted reply": (
        "{text}\n\nOn Mon, 6 May 2024 at 10:15, Support <help@example.com> wrote:\n{quoted}",
        "RE: {text}\n\n-----Original Message-----\nFrom: Support\nSent: Monday\nTo: {name}\n"
        "Subject: Your account\n\n{earlier}",
    ),
    "issue form": (
        "### Prerequisites\n\n- [X] I have read the FAQ\n\n### What is the problem?\n\n{text}\n\n"
        "### Version\n\n3.{number}\n\n### Other remarks\n\n_No response_",
        "**Describe the problem**\n{text}\n\n**Environment**\n - OS: Android 14\n - Version: "
        "2.{number}\n\n<!-- Add screenshots below. -->",
    ),
    "HTML": (
        '<div dir="ltr"><p style="margin:0">{escaped}</p><p>&nbsp;</p></div>',
        "<html><body><span>Hi,</span><br><br>{escaped}<br><br>Thanks,<br>{name}</body></html>",
    ),
    "notice": (
        "[EXTERNAL] This message was sent from outside your organisation. Take care with links.\n\n"
        "{text}",
        "{text}\n\nThe contents of this e-mail are confidential and may be privileged. If you are "
        "not the intended recipient, delete it. Example Ltd is registered in England, "
        "no. {number}.",
    ),
    "log": (
        "{text}\n\n2024-05-06 10:15:01 INFO session {number} opened\n"
        f"2024-05-06 10:15:02 {ANSI_RED}DEBUG{ANSI_RESET} cache warm in {{number}} ms",
    ),
    "own template": (
        "Call summary {number} | Taken at the contact centre. The caller passed the security "
        "check. Caller's words: {text}\nSomebody will ring back within one working day.",
    ),
}


def wrap_questions(questions: Sequence[str], kind: str) -> list[str]:
    """Returns each of `questions` in a seeded random wrapper of `kind`, a key of `WRAPPERS`."""
    rng = random.Random(0)
    return [
        rng.choice(WRAPPERS[kind]).format(
            text=question,
            escaped=html.escape(question),
            name=rng.choice(NAMES),
            role=rng.choice(ROLES),
            number=rng.randrange(100, 1000),
            earlier=(earlier := rng.choice(EARLIER_MESSAGES)),
            quoted="\n".join(f"> {line}" for line in earlier.splitlines()),
        )
        for question in questions
    ]
