"""Runs one task of a peer library, in that library's environment.

Usage: peer_tasks.py TASK PARAMETER INPUT OUTPUT.npy

`communities` clusters the embeddings in INPUT.npy, at the threshold PARAMETER. `embed` encodes
INPUT.json with the Model2Vec model PARAMETER. `deduplicate` runs SemHash on INPUT.json with its
default encoder, at the threshold PARAMETER.
"""

import json
import sys
from pathlib import Path

import numpy as np

task, parameter, input_path, output_path = sys.argv[1:]
if task == "communities":
    from sentence_transformers import util

    embeddings = np.load(input_path)
    output = np.arange(len(embeddings))
    for members in util.community_detection(embeddings, float(parameter), min_community_size=2):
        output[members] = members[0]
elif task == "embed":
    from model2vec import StaticModel

    texts = json.loads(Path(input_path).read_bytes())
    output = StaticModel.from_pretrained(parameter).encode(texts, normalize=True)
else:
    from semhash import SemHash

    texts = json.loads(Path(input_path).read_bytes())
    first_indices = {text: index for index, text in reversed([*enumerate(texts)])}
    for record in SemHash.from_records(texts).self_deduplicate(float(parameter)).filtered:
        if record.duplicates and not record.exact:
            first_indices[record.record] = first_indices[record.duplicates[0][0]]
    output = np.array([first_indices[text] for text in texts])
np.save(output_path, output)
