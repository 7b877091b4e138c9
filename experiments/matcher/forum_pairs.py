"""Reads real duplicates from a forum: Ask Ubuntu's, as marked by its users (Lei et al., 2016)."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

HELD_OUT_STRIDE = 6  # every sixth connected component of the links is not trained on
LONG_PAIR_COUNT = 1200
MAX_BODY_WORDS = 45


def read_forum(directory: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Reads `askubuntu_questions.tsv.gz` and `askubuntu_links.tsv.gz` in `directory`.

    Args:
        directory: Has the questions (`id`, `text`, `body`) and links (`earlier_id`, `later_id`).

    Returns:
        The questions, with the column `is_held_out`, and the links as row indices, (links, 2).
    """
    questions, links = (
        pd.read_csv(directory / f"askubuntu_{name}.tsv.gz", sep="\t", keep_default_na=False)
        for name in ("questions", "links")
    )
    row_indices = pd.Index(questions["id"]).get_indexer(links.to_numpy().ravel()).reshape(-1, 2)
    graph = coo_array((np.ones(len(links)), tuple(row_indices.T)), (len(questions),) * 2)
    _, components = connected_components(graph, directed=False)
    return questions.assign(is_held_out=components % HELD_OUT_STRIDE == 1), row_indices


def generate_forum_pairs(directory: Path) -> pd.DataFrame:
    """Returns the training links of `read_forum(directory)`: titles, and some with their bodies."""
    questions, links = read_forum(directory)
    links = links[~questions["is_held_out"].to_numpy()[links[:, 0]]]
    titles = questions["text"].to_numpy()
    bodies = questions["body"].str.split().str[:MAX_BODY_WORDS].str.join(" ").to_numpy()
    texts = np.concat([titles[links], (titles + "\n" + bodies)[links[:LONG_PAIR_COUNT]]])
    return pd.DataFrame(texts, columns=["question1", "question2"]).assign(label=1, kind="forum")
