"""Trains the head of a bundled matcher, and writes it into the package."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from experiments.matcher.augmentation import PairAugmenter
from experiments.matcher.embeddings import embed_pair_tokens
from experiments.matcher.forum_pairs import generate_forum_pairs
from experiments.matcher.substitutions import generate_substitutions
from experiments.matcher.written_pairs import PAIR_COLUMNS, generate_written_pairs, read_topics
from qdup.cli import Parser, exit_on_user_error
from qdup.console import logger
from qdup.data.corpus import Corpus, load_corpus
from qdup.data.tasks import TASKS
from qdup.io.hub_files import FAST_ENCODER_NAME
from qdup.matching.encoder import Encoder, EncoderSpec
from qdup.matching.matcher_directory import BUNDLED_MATCHERS_DIRECTORY, MatcherSettings
from qdup.runtime.startup import start_tensorflow


class Recipe(NamedTuple):
    """The encoder and the dataset sizes of a bundled matcher.

    Attributes:
        encoder: The sentence encoder.
        max_quora_pairs: The limit on Quora pairs. The token vectors of 100,000 occupy 2 GB.
        pairs_per_edit: The augmented Quora pairs per kind of edit. Written topics add 60% more.
        pairs_per_lexicon_line: The pairs per set of synonyms or of contrasting words.
        head_width: The head's `k`.
        prior: The cosine's slope and midpoint. None fits them.
        anisotropy_offset: As in `MatcherSettings`.
    """

    encoder: EncoderSpec
    max_quora_pairs: int
    pairs_per_edit: int
    pairs_per_lexicon_line: int
    head_width: int = 64
    prior: tuple[float, float] | None = None
    anisotropy_offset: float = 0.0


AUGMENTED_QUORA_PAIRS = 30_000  # the first pairs supply the texts to edit
WRITTEN_CONTEXT_WEIGHT = 4  # relative to a Quora question, as the context of a substitution
RECIPES = {
    "english": Recipe(
        EncoderSpec(
            "sentence-transformers/all-MiniLM-L6-v2",
            "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
            latin_only=True,
        ),
        max_quora_pairs=123_000,  # all 283,002 gain on Quora, and lose on other fields
        pairs_per_edit=1600,
        pairs_per_lexicon_line=24,
    ),
    "fast": Recipe(
        EncoderSpec(
            FAST_ENCODER_NAME,
            "f65d0f325faadc1e121c319e2faa41170d3fa07d8c89abd48ca5358d9a223de2",
            latin_only=True,
        ),
        max_quora_pairs=300_000,
        pairs_per_edit=1600,
        pairs_per_lexicon_line=24,
        head_width=32,
        # The fitted prior is so flat that `find` would score six times as many pairs.
        prior=(15.0, 0.88),
        anisotropy_offset=0.06,
    ),
    "multilingual": Recipe(
        EncoderSpec(
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
            latin_only=False,
        ),
        max_quora_pairs=30_000,
        pairs_per_edit=700,
        pairs_per_lexicon_line=8,
    ),
}


def build_training_pairs(
    recipe: Recipe, corpus: Corpus, encoder: Encoder, forum_directory: Path | None = None
) -> pd.DataFrame:
    """Combines Quora's training pairs, the model-written pairs, and augmentations of both.

    Args:
        recipe: The dataset sizes.
        corpus: The Quora corpus.
        encoder: The encoder with which hard negatives are mined.
        forum_directory: The argument of `read_forum`. None omits the forum's duplicates.

    Returns:
        The columns `question1`, `question2`, `label`, `kind` and `source`, which is "quora",
        "written", "edited", "substituted" or "forum".
    """
    quora = corpus.pairs.iloc[corpus.train[: recipe.max_quora_pairs]]
    topics, _ = read_topics()
    seeds = quora.head(AUGMENTED_QUORA_PAIRS)
    augmenter = PairAugmenter(seeds["question1"], topics, seed=0)
    # A question without a labelled duplicate is paired with itself.
    duplicates = seeds["question2"].where(seeds["label"] == 1, seeds["question1"])
    quora_duplicates = list(zip(seeds["question1"], duplicates, strict=True))
    written_duplicates = [
        (text, block.duplicates[index - 1])
        for topic in topics
        for block in topic
        for index, text in enumerate(block.duplicates)
    ]
    augmented_pairs = [
        augmenter.generate_pairs(quora_duplicates, recipe.pairs_per_edit),
        augmenter.generate_pairs(written_duplicates, recipe.pairs_per_edit * 3 // 5),
    ]
    written_texts = [text for text, _ in written_duplicates]
    contexts = [*seeds["question1"], *written_texts * WRITTEN_CONTEXT_WEIGHT]
    substituted_pairs = [
        (*pair, label, name)
        for label, name in enumerate(["contrasts", "synonyms"])
        for pair in generate_substitutions(name, contexts, recipe.pairs_per_lexicon_line, seed=0)
    ]
    pairs_by_source = {
        "quora": quora,
        "written": generate_written_pairs(topics, encoder),
        "edited": pd.concat(augmented_pairs),
        "substituted": pd.DataFrame(substituted_pairs, columns=PAIR_COLUMNS),
    }
    if forum_directory:
        pairs_by_source["forum"] = generate_forum_pairs(forum_directory)
    return pd.concat(pairs_by_source, names=["source"]).reset_index("source").reset_index(drop=True)


def train_matcher(
    name: str,
    data_source: str | None,
    output_directory: Path,
    forum_directory: Path | None,
    max_pairs: int | None = None,
) -> None:
    """Trains and exports a head.

    Args:
        name: A key of `RECIPES`.
        data_source: The path of Quora's pairs, or "sample". None downloads them.
        output_directory: The directory in which the subdirectory `name` is written.
        forum_directory: The argument of `read_forum`. None omits the forum's duplicates.
        max_pairs: Replaces the recipe's `max_quora_pairs`, unless it is None.
    """
    recipe, corpus = RECIPES[name], load_corpus(data_source, TASKS["quora"])
    recipe = recipe._replace(max_quora_pairs=max_pairs or recipe.max_quora_pairs)
    encoder = Encoder(recipe.encoder)
    pairs = build_training_pairs(recipe, corpus, encoder, forum_directory)
    pair_counts = Counter(pairs["source"])
    logger.info(f"Training the {name} head. Pairs by source: {dict(pair_counts)}.")
    tokens, embedding_table = embed_pair_tokens(encoder, pairs)

    start_tensorflow()
    from experiments.matcher.fitting import CONFIG, export_matcher, train_head

    config = CONFIG.replace(k=recipe.head_width)
    head, slope, midpoint = train_head(pairs, tokens, embedding_table, config, recipe.prior)
    trained_on = {"data": corpus.name, **pair_counts}
    settings = MatcherSettings(
        recipe.encoder, slope, midpoint, 0.5, [], trained_on, None, recipe.anisotropy_offset
    )
    export_matcher(head, settings, output_directory / name)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the command with the arguments `argv`, which default to `sys.argv`."""
    parser = Parser(prog="python -m experiments.matcher.recipe", description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("--data", metavar="PATH", help="Quora's pairs (default: download them)")
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=BUNDLED_MATCHERS_DIRECTORY,
        help="the output directory (default: that of the bundled matchers)",
    )
    parser.add_argument(
        "--forum", metavar="DIR", type=Path, help="Ask Ubuntu's questions and duplicate links"
    )
    parser.add_argument("--pairs", metavar="N", type=int, help="use at most N of Quora's pairs")
    options = parser.parse_args(argv)
    if options.data == "sample" and options.out == BUNDLED_MATCHERS_DIRECTORY:
        parser.error("--data sample must not overwrite a bundled matcher; pass --out")
    with exit_on_user_error():
        train_matcher(options.name, options.data, options.out, options.forum, options.pairs)


if __name__ == "__main__":
    main()
