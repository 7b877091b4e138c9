"""Pairs that differ by one entry of a model-written lexicon: a synonym, or a contrasting word."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from experiments.matcher.augmentation import WORD

LEXICON_DIRECTORY = Path(__file__).with_name("lexicon")
MAX_PHRASE_WORDS = 5
MAX_CONTEXT_WORDS = 20  # in a longer text, one word hardly affects the cosine


def generate_substitutions(
    lexicon_name: str, texts: Sequence[str], pairs_per_line: int, seed: int
) -> Iterator[tuple[str, str]]:
    """Substitutes phrases in real contexts, equally often for rare and for frequent phrases.

    Args:
        lexicon_name: "synonyms" or "contrasts".
        texts: The contexts.
        pairs_per_line: The maximum number of pairs for each line of the lexicon.
        seed: The random seed.

    Yields:
        A lowercased text, and its copy with one phrase replaced by another of its line.
    """
    lines = (LEXICON_DIRECTORY / f"{lexicon_name}.txt").read_text("utf-8").splitlines()[1:]
    phrase_sets, rng = [line.split(", ") for line in lines], random.Random(seed)
    all_phrases = {phrase for phrases in phrase_sets for phrase in phrases}
    occurrences = defaultdict(list)
    for text in map(str.lower, texts):
        if len(words := list(WORD.finditer(text))) <= MAX_CONTEXT_WORDS:
            for index, first_word in enumerate(words):
                for last_word in words[index : index + MAX_PHRASE_WORDS]:
                    if (phrase := text[first_word.start() : last_word.end()]) in all_phrases:
                        occurrences[phrase].append((text, first_word.start(), last_word.end()))
    for phrases in phrase_sets:
        attested_phrases, pairs = [phrase for phrase in phrases if phrase in occurrences], []
        for phrase in rng.choices(attested_phrases, k=pairs_per_line) if attested_phrases else []:
            text, start, end = rng.choice(occurrences[phrase])
            if substitutes := [other for other in phrases if f" {other} " not in f" {text} "]:
                pairs.append((text, text[:start] + rng.choice(substitutes) + text[end:]))
        yield from (pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1])
