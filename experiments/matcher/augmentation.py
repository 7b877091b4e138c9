"""Rule-based data augmentation: pairs that differ by one small edit, which are rare in Quora.

The rules name only function words, salutations and remarks. Contrasting content words are
extracted from the model-written near misses.
"""

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pandas as pd

from experiments.matcher.written_pairs import PAIR_COLUMNS, LabelledPair, Topic

type EditFunction = Callable[[str], str | None]

WORD = re.compile(r"\w+(?:['’]\w+)?")  # noqa: RUF001
AUXILIARY_VERB = r"\b(is|are|was|were|do|does|did|can|could|should|would|will|has|have)\b"
SUBJECT_PRONOUN = r"(I|you|we|people|it|they)\b"
NEGATIVE_CONTRACTION = r"(?<=[sedo])(?<!wo)n't\b"
ASYMMETRIC_CONNECTIVES = "to|into|than|from|on|in|for|with|over|before|after|of|by"
SYMMETRIC_CONNECTIVES = "and|or|vs|versus"
NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
NUMBER_WORD = rf"\b({'|'.join(NUMBER_WORDS)})\b"
SALUTATION_TEMPLATES = (
    "Hi, {}",
    "Hello. {} Thank you",
    "{} Thanks!",
    "{} Please help",
    "Quick question: {}",
    "{}?",
)
# Model-written. None of them changes what is asked.
ADVERBIALS = """
this morning, today, yesterday, last night, right now, at the moment, again, lately, for some
reason, since yesterday, this afternoon, this week, earlier today, all of a sudden, exactly,
please, if possible, by any chance, as soon as possible, anyway, actually, in general, these days,
just now, once more, somehow, tonight, at all, currently, in the first place, out of curiosity
"""
REMARKS = """
It's quite urgent; Any ideas; I have searched everywhere; I'm new to this; Sorry if this is
obvious; This is really frustrating; I couldn't find it in the help pages; I've tried everything;
Any help is appreciated; I need to know by tomorrow; A colleague asked me; It worked fine before; I
have been a customer for years; I already asked once; Just curious; Let me know; I'm stuck; This is
my first post; Sorry for my English; I have no idea what to do; It is driving me mad; I restarted
twice already; Nobody has answered me yet; Has anyone else seen this; I'd like a quick reply; Hope
you are well; I was just wondering; My friend has the same question; I can send a screenshot; It
started a few days ago; I'm not very technical; Please look into it; Can you help; Apologies for
the bother
"""
IDENTIFIER_TEMPLATES = "{} (order {})", "{} Reference {}", "{} The code is {}.", "{} #{}"
STOP_WORD_COUNT = 120
MAX_ROLE_DISTANCE = 5  # words
PARAPHRASE_PROBABILITY = 0.3
PUNCTUATION_REMOVAL_PROBABILITY = 0.4
REMARK_PROBABILITY = 0.12  # of a remark beside another edit, which it must not hide


class PairAugmenter:
    """Edits questions at random. Each edit method returns None if it doesn't apply to its `text`.

    Args:
        texts: A corpus whose `STOP_WORD_COUNT` most frequent words are treated as stop words.
        topics: The topics whose near misses supply contrasting words.
        seed: The random seed.
    """

    def __init__(self, texts: Iterable[str], topics: list[Topic], seed: int) -> None:
        self.rng = random.Random(seed)
        word_counts = Counter(word for text in texts for word in _split_words(text))
        self.stop_words = {word for word, _ in word_counts.most_common(STOP_WORD_COUNT)}
        self.contrasting_words = _extract_substitutions(
            (block.rank_duplicates(near_miss)[0], near_miss)
            for topic in topics
            for block in topic
            for near_miss in block.near_misses
        )

    def generate_pairs(
        self, duplicate_pairs: list[tuple[str, str]], pairs_per_edit: int
    ) -> pd.DataFrame:
        """Pairs edited questions with their originals, or with duplicates of their originals.

        Args:
            duplicate_pairs: Each has a question to edit and a duplicate of it.
            pairs_per_edit: The maximum number of pairs for each kind of edit.

        Returns:
            A table with `PAIR_COLUMNS`. The label is 1 if the edit preserves the meaning.
        """
        edits: dict[str, tuple[EditFunction, int]] = {
            "number": (self.change_number, 0),
            "negation": (self.toggle_negation, 0),
            "swap": (partial(self.swap_operands, connectives=ASYMMETRIC_CONNECTIVES), 0),
            "roles": (self.swap_roles, 0),
            "contrast": (self.substitute_contrasting_word, 0),
            "reorder": (partial(self.swap_operands, connectives=SYMMETRIC_CONNECTIVES), 1),
            "clauses": (self.move_clause, 1),
            "typo": (self.add_typo, 1),
            "salutation": (self.add_salutation, 1),
            "spelling": (self.change_spelling, 1),
            "adverbial": (self.add_adverbial, 1),
            "remark": (self.add_remark, 1),
        }
        pairs: list[LabelledPair] = []
        for kind, (edit_function, label) in edits.items():
            shuffled_pairs = self.rng.sample(duplicate_pairs, len(duplicate_pairs))
            edited_pairs = self._apply_edit(shuffled_pairs, edit_function)
            for text, edited_text in itertools.islice(edited_pairs, pairs_per_edit):
                if self.rng.random() < REMARK_PROBABILITY:
                    edited_text = self.rng.choice([self.add_adverbial, self.add_remark])(
                        edited_text
                    )
                pairs.append((text, edited_text, label, kind))
        for text, _ in self.rng.sample(
            duplicate_pairs, min(len(duplicate_pairs), pairs_per_edit // 3)
        ):
            pairs.append((*self.add_different_identifiers(text), 0, "identifier"))
        return pd.DataFrame(pairs, columns=PAIR_COLUMNS)

    def change_number(self, text: str) -> str | None:
        """Returns `text` with a different value for one numeral or number word."""

        def perturb_numeral(match: re.Match[str]) -> str:
            number = int(match[0])
            return str(abs(self.rng.choice([number + 1, number - 1, number + 5, number * 2])))

        edited_text = self._replace_random_match(text, r"\d{1,6}", perturb_numeral)
        return edited_text or self._replace_random_match(
            text, NUMBER_WORD, lambda _: self.rng.choice(NUMBER_WORDS)
        )

    def toggle_negation(self, text: str) -> str | None:
        """Returns `text` with one negation removed or, if it has none, added."""
        if re.search(r"n['’]t\b|\b(not|never|no|cannot)\b", text, re.IGNORECASE):  # noqa: RUF001
            pattern = rf" (not|never)\b|{NEGATIVE_CONTRACTION}"
            return self._replace_random_match(text, pattern, lambda _: "")
        # A sentence-initial verb isn't contracted, because "Isn't it?" is equivalent to "Is it?".
        medial_verb = rf"(?<=\w ){AUXILIARY_VERB}"
        pattern, replacement = self.rng.choice(
            [
                (rf"{medial_verb}(?<!will)", lambda match: match[0].removesuffix("n") + "n't"),
                (rf"{medial_verb}(?= \w+(ed|ing)\b)", lambda match: f"{match[0]} not"),
                (rf"{AUXILIARY_VERB} {SUBJECT_PRONOUN}", lambda match: f"{match[0]} not"),
                (rf"{AUXILIARY_VERB} {SUBJECT_PRONOUN}", lambda match: f"{match[0]} never"),
                (r"\bwith\b", lambda _: "without"),
            ]
        )
        return self._replace_random_match(text, pattern, replacement)

    def swap_operands(self, text: str, connectives: str) -> str | None:
        """Returns `text` with two words swapped around one of the `|`-separated `connectives`."""

        def swap_content_words(match: re.Match[str]) -> str:
            left_word, connective, right_word = match.groups()
            if {left_word.lower(), right_word.lower()} & self.stop_words:
                return match[0]
            return f"{right_word}{connective}{left_word}"

        # Unless the right word ends its phrase, the result is usually ungrammatical.
        phrase_end = rf"(?=[?.,]|$| (?:{ASYMMETRIC_CONNECTIVES}|when|if|is|are)\b)"
        pattern = rf"\b(\w+)( (?:{connectives}) (?:an? |the |my )?)(\w+){phrase_end}"
        return self._replace_random_match(text, pattern, swap_content_words)

    def swap_roles(self, text: str) -> str | None:
        """Returns `text` with two uncoordinated content words swapped, each after a stop word."""
        words = list(WORD.finditer(text))
        is_stop_word = [word[0].lower() in self.stop_words for word in words]
        content_indices = [
            index
            for index in range(1, len(words))
            if is_stop_word[index - 1] and not is_stop_word[index]
        ]
        separator = rf"\b({SYMMETRIC_CONNECTIVES})\b|[,.?/&]"
        word_pairs = [
            (words[left_index], words[right_index])
            for left_index, right_index in itertools.combinations(content_indices, 2)
            if right_index - left_index <= MAX_ROLE_DISTANCE
            and not re.search(separator, text[words[left_index].end() : words[right_index].start()])
        ]
        if not word_pairs:
            return None
        left, right = self.rng.choice(word_pairs)
        infix = text[left.end() : right.start()]
        return text[: left.start()] + right[0] + infix + left[0] + text[right.end() :]

    def move_clause(self, text: str) -> str | None:
        """Returns `text` with its final adverbial clause moved to the start."""
        pattern = r"([^,.?]{15,}) ((?:if|when|while|after|before|without|in|on) [^,.?]+)([?.]?)"
        match = re.fullmatch(pattern, text)
        return match and match.expand(r"\2, \1\3")

    def substitute_contrasting_word(self, text: str) -> str | None:
        """Returns `text` with one content word replaced by one of its `contrasting_words`."""
        words = [
            word
            for word in _split_words(text)
            if word in self.contrasting_words and word not in self.stop_words
        ]
        if not words:
            return None
        word = self.rng.choice(words)
        return self._replace_random_match(
            text, rf"\b{word}\b", lambda _: self.rng.choice(self.contrasting_words[word])
        )

    def add_typo(self, text: str) -> str | None:
        """Returns `text` without punctuation, with two letters transposed, or with one deleted."""
        if self.rng.random() < PUNCTUATION_REMOVAL_PROBABILITY:
            return re.sub(r"[?.!,']", "", text)
        template = self.rng.choice([r"\1\3\2\4", r"\1\2\4"])
        pattern = r"\b([a-z]{2,4})([a-z])([a-z])([a-z]{2,})"
        return self._replace_random_match(text, pattern, lambda match: match.expand(template))

    def add_salutation(self, text: str) -> str:
        """Returns `text` in one of `SALUTATION_TEMPLATES`."""
        return self.rng.choice(SALUTATION_TEMPLATES).format(text)

    def add_adverbial(self, text: str) -> str:
        """Returns `text` with one of `ADVERBIALS` before its final punctuation."""
        adverbial, stem = self.rng.choice(_split_list(ADVERBIALS, ",")), text.rstrip("?.! ")
        return f"{stem} {adverbial}{text[len(stem) :]}"

    def add_remark(self, text: str) -> str:
        """Returns `text` with one or two of `REMARKS` before or after it."""
        remarks = self.rng.sample(_split_list(REMARKS, ";"), 2)
        template = self.rng.choice(["{0} {1}.", "{0} {1}.", "{1}. {0}", "{1}. {0} {2}."])
        return template.format(text, *remarks)

    def add_different_identifiers(self, text: str) -> tuple[str, str]:
        """Returns `text` twice, with long numbers that differ in one digit."""
        number = self.rng.randrange(1000, 10 ** self.rng.randint(4, 9))
        other_number = number + 10 ** self.rng.randrange(3) * self.rng.randint(1, 9)
        template = self.rng.choice(IDENTIFIER_TEMPLATES)
        return template.format(text, number), template.format(text, other_number)

    def change_spelling(self, text: str) -> str | None:
        """Returns `text` with a number respelled, a contraction expanded or an article deleted."""
        pattern, replacement = self.rng.choice(
            [
                (r"(?<= )([2-9]|1[012])(?= [a-z])", lambda match: NUMBER_WORDS[int(match[0]) - 2]),
                (NUMBER_WORD, lambda match: str(NUMBER_WORDS.index(match[0].lower()) + 2)),
                (NEGATIVE_CONTRACTION, lambda _: " not"),
                (r"\bcan't\b", lambda _: "cannot"),
                (r"(?<= )(the|an?|my) ", lambda _: ""),
            ]
        )
        return self._replace_random_match(text, pattern, replacement)

    def _apply_edit(
        self, duplicate_pairs: list[tuple[str, str]], edit_function: EditFunction
    ) -> Iterator[tuple[str, str]]:
        for text, duplicate in duplicate_pairs:
            if (edited_text := edit_function(text)) and edited_text.lower() != text.lower():
                # The label also holds for the duplicate if it contains every removed word.
                removed_words = set(_split_words(text)) - set(_split_words(edited_text))
                is_transferable = removed_words <= set(_split_words(duplicate))
                uses_duplicate = is_transferable and self.rng.random() < PARAPHRASE_PROBABILITY
                yield duplicate if uses_duplicate else text, edited_text

    def _replace_random_match(
        self, text: str, pattern: str, replacement: Callable[[re.Match[str]], str]
    ) -> str | None:
        if not (matches := list(re.finditer(pattern, text, re.IGNORECASE))):
            return None
        match = self.rng.choice(matches)
        return text[: match.start()] + replacement(match) + text[match.end() :]


def _split_list(items: str, separator: str) -> list[str]:
    return [" ".join(item.split()) for item in items.split(separator)]


def _split_words(text: str) -> list[str]:
    return WORD.findall(text.lower())


def _extract_substitutions(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Maps each word to its substitutes in the `pairs` that differ in exactly one word."""
    substitutions = defaultdict(list)
    for pair in pairs:
        words_a, words_b = map(_split_words, pair)
        if len(words_a) != len(words_b):
            continue
        aligned_words = zip(words_a, words_b, strict=True)
        differences = [(word_a, word_b) for word_a, word_b in aligned_words if word_a != word_b]
        if len(differences) == 1 and "".join(differences[0]).isalpha():
            [(word_a, word_b)] = differences
            substitutions[word_a].append(word_b)
            substitutions[word_b].append(word_a)
    return substitutions
