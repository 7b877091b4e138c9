"""An encoder's tokenizer: batches of token ids, and the characters that it can't represent."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence

from tokenizers import Tokenizer, Truncation

MAX_TOKENS = 128
MAX_CHARACTERS = 20 * MAX_TOKENS
TOKENIZER_CHUNK_SIZE = 256  # texts
CONTENT_CHARACTER = re.compile(r"[\w?]")
# WordPiece maps any word of over 100 characters to the unknown token.
POSSIBLY_UNKNOWN_SPAN = re.compile(r"\w{101,}|[^\x00-\x7f]")


class BatchTokenizer:
    """Wraps a Hugging Face tokenizer.

    Args:
        serialized: The contents of `tokenizer.json`.
        latin_only: Whether to treat the letters of other scripts as unknown.
        tokens_per_batch: The size at which a batch is complete.
        add_special_tokens: Whether to delimit each text with tokens such as `[CLS]`.
    """

    def __init__(
        self, serialized: str, latin_only: bool, tokens_per_batch: int, add_special_tokens: bool
    ) -> None:
        self._tokens_per_batch, self._add_special_tokens = tokens_per_batch, add_special_tokens
        self.tokenizer, self.latin_only = Tokenizer.from_str(serialized).compile(), latin_only
        self._unknown_ids = {self.tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
        self._is_unknown = functools.cache(self._is_unknown)  # type: ignore[method-assign]

    def extract_unknown_characters(self, text: str) -> str:
        """Returns the out-of-vocabulary characters of `text`; all if none is alphanumeric."""
        if not any(map(str.isalnum, text)):
            return text
        return "".join(filter(self._is_unknown, POSSIBLY_UNKNOWN_SPAN.findall(text)))

    def tokenize_texts(self, texts: Sequence[str]) -> list[list[int]]:
        """Converts texts to token ids.

        An unknown symbol, such as an emoji, is surrounded by spaces, because it would otherwise
        make the adjacent word unknown too. After the last word, it is removed.

        Args:
            texts: Normalized, lowercased texts.

        Returns:
            From 1 to `MAX_TOKENS` ids per text, including any special tokens.
        """

        def isolate_unknown_symbol(span: re.Match[str]) -> str:
            if span[0].isalnum() or not self._is_unknown(span[0]):
                return span[0]
            return f" {span[0]} " if CONTENT_CHARACTER.search(span.string, span.end()) else ""

        spaced_texts = [
            POSSIBLY_UNKNOWN_SPAN.sub(isolate_unknown_symbol, text[:MAX_CHARACTERS])
            for text in texts
        ]
        encodings = self.tokenizer.encode_batch(
            spaced_texts,
            add_special_tokens=self._add_special_tokens,
            padding=None,
            truncation=Truncation(MAX_TOKENS),
        )
        return [encoding.ids or [0] for encoding in encodings]

    def batch_by_length(self, texts: Sequence[str]) -> Iterator[dict[int, list[int]]]:
        """Yields batches that map an index into `texts` to that text's token ids."""
        batches_by_length: dict[int, dict[int, list[int]]] = {}
        for start in range(0, len(texts), TOKENIZER_CHUNK_SIZE):
            chunk = texts[start : start + TOKENIZER_CHUNK_SIZE]
            for text_index, token_ids in enumerate(self.tokenize_texts(chunk), start):
                batch = batches_by_length.setdefault(len(token_ids), {})
                batch[text_index] = token_ids
                if len(batch) * len(token_ids) >= self._tokens_per_batch:
                    yield batches_by_length.pop(len(token_ids))
        yield from batches_by_length.values()

    def _is_unknown(self, span: str) -> bool:
        is_letter = len(span) == 1 and span.isalpha()
        if self.latin_only and is_letter and "LATIN" not in unicodedata.name(span, ""):
            return True
        return not self._unknown_ids.isdisjoint(self.tokenizer.encode(span, padding=None).ids)
