"""Recognizes a message that only refers to something else, such as "Any update on this?"."""

import re

FILLER_WORDS = frozenset(
    """a about again all an and any anyone are at attached below bump bumping can check checking
    could customer email fyi follow following for forwarding from have hear hello help here hi i in
    into is issue it just look mail me message my need news on one our please pls problem re
    reminder reply response same see someone still take team thank thanks the there this to up
    update updates us waiting we with you
    asap broken escalate happening luck no not now request support ticket urgent work working
    yet""".split()  # noqa: SIM905
)


def is_filler(text: str) -> bool:
    """Returns whether `text` has no words but `FILLER_WORDS`."""
    return FILLER_WORDS.issuperset(re.findall(r"[^\W\d_]+", text.lower()))
