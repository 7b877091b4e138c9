"""Times sentence-transformers' `semantic_search`, in that library's environment.

Usage: peer_search.py MODEL VECTORS.npy QUERIES.json

Prints each query's seconds as JSON, by similarity function. `dot_score` is the faster, since it
doesn't normalize the corpus again.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer, util

model_name, vectors_path, queries_path = sys.argv[1:]
model = SentenceTransformer(model_name, device="cpu")
corpus_vectors = torch.from_numpy(np.load(vectors_path))
model.encode("warm up")
seconds: dict[str, list[float]] = {"cos_sim": [], "dot_score": []}
for query in json.loads(Path(queries_path).read_bytes()):
    for name, durations in seconds.items():
        start_time = time.perf_counter()
        vector = model.encode(query, convert_to_tensor=True, normalize_embeddings=True)
        util.semantic_search(vector, corpus_vectors, top_k=5, score_function=getattr(util, name))
        durations.append(time.perf_counter() - start_time)
print(json.dumps(seconds))
