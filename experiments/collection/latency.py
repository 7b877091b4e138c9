"""Times a served collection of Quora questions, beside sentence-transformers. It requires Linux.

Usage: python -m experiments.collection.latency DIR [--data PATH] [--peer PYTHON]

The collection is built in DIR, and reused by later runs.
"""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import qdup
from experiments.bench.processes import QDUP_COMMAND, time_command
from experiments.bench.server_process import Client, Server, start_server
from qdup.cli import Parser, exit_on_user_error
from qdup.cli.output import print_json
from qdup.collection.blobs import read_blob
from qdup.collection.stored_collection import StoredCollection
from qdup.collection.texts import CollectionStore, read_search_vectors
from qdup.data.corpus import load_corpus
from qdup.data.tasks import TASKS
from qdup.errors import QdupError
from qdup.io.cache import get_cache_directory

QUERY_COUNT = 1000
WRITE_COUNT = 200
PEER_QUERY_COUNT = 200
COLD_RUN_COUNT = 5
TOP_K = 5
PEER_SCRIPT = Path(__file__).with_name("peer_search.py")


def summarize_latencies(seconds: Sequence[float]) -> dict[str, float]:
    """Returns the median and the 99th percentile of `seconds`, in milliseconds."""
    median, p99 = (1000 * np.percentile(seconds, [50, 99])).round(1).tolist()
    return {"median_ms": median, "p99_ms": p99}


def time_requests(client: Client, requests: Iterable[tuple[str, str, object]]) -> dict[str, float]:
    """Sends `requests`, each a method, a path and a body, in turn through `client`."""
    seconds = []
    for method, path, body in requests:
        start_time = time.perf_counter()
        status, response = client.send_request(method, path, body)
        seconds.append(time.perf_counter() - start_time)
        if status >= 300:
            raise QdupError(f"{method} {path} had status {status}: {response}")
    return summarize_latencies(seconds)


def read_peak_gigabytes(server: Server) -> float:
    """Returns the peak resident memory of `server`."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return round(int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e9, 2)


def measure_server(directory: Path, queries: Sequence[str]) -> dict[str, Any]:
    """Times searches for `queries`, and writes of them, on the collection `directory`."""
    new_items = {f"/items/new-{index}": text for index, text in enumerate(queries[:WRITE_COUNT])}
    requests_by_name: dict[str, list[tuple[str, str, object]]] = {
        "search": [("POST", "/search", {"text": text, "top_k": TOP_K}) for text in queries],
        "add": [("PUT", path, {"text": text}) for path, text in new_items.items()],
        "remove": [("DELETE", path, None) for path in new_items],
    }
    with start_server(directory) as server:
        client = Client(server)
        results = {name: time_requests(client, batch) for name, batch in requests_by_name.items()}
        return {**results, "server_peak_gigabytes": read_peak_gigabytes(server)}


def measure_cold_search(directory: Path, queries: Sequence[str]) -> float:
    """Returns the median seconds of `qdup search` on `directory`, for a few of `queries`."""
    commands = (
        [*QDUP_COMMAND, "search", directory, "--", query] for query in queries[:COLD_RUN_COUNT]
    )
    runs = [time_command({}, "qdup search", command, get_cache_directory()) for command in commands]
    return round(float(np.median([run["seconds"] for run in runs])), 2)


def measure_recall(collection: StoredCollection, queries: Sequence[str]) -> dict[str, float]:
    """Returns the fractions of the exact top 1 and top 5 of `queries` that `collection` finds."""
    with collection.read_index() as (transaction, index):
        all_ids = transaction.fetch_column("SELECT text_id FROM texts")
        text_ids, vectors = read_search_vectors(transaction, all_ids, index.space.dimension)
        texts = [*filter(None, {*map(index.reduce_text, queries)})]
        encoded = index.matcher.encode(texts, CollectionStore(transaction))
        hits = [
            np.isin(
                text_ids[np.argsort(-(vectors @ query))[:TOP_K]],
                index.find_neighbours(transaction, query, TOP_K)[0][:TOP_K],
            )
            for query in index.space.transform(encoded.vectors, texts)
        ]
    recalls = np.mean(hits, axis=0)
    return {"recall_at_1": round(recalls[0], 3), "recall_at_5": round(recalls.mean(), 3)}


def measure_peer(
    collection: StoredCollection, queries: Sequence[str], peer_python: str
) -> dict[str, Any]:
    """Times `peer_python` on `queries`, with the precomputed vectors of `collection`."""
    with collection.read_index() as (transaction, index), tempfile.TemporaryDirectory() as name:
        blob_ids = transaction.fetch_column("SELECT sentence_blob FROM texts")
        content = b"".join(read_blob(transaction, blob_id) for blob_id in blob_ids)
        vectors = np.frombuffer(content, np.float16).reshape(len(blob_ids), -1)
        np.save(vectors_path := Path(name, "vectors.npy"), vectors.astype(np.float32))
        (queries_path := Path(name, "queries.json")).write_text(json.dumps(queries))
        model_name = index.matcher.settings.encoder.name
        command = peer_python, PEER_SCRIPT, model_name, vectors_path, queries_path
        seconds = json.loads(subprocess.check_output(command))
    return {f"semantic_search, {name}": summarize_latencies(seconds[name]) for name in seconds}


def main(argv: Sequence[str] | None = None) -> None:
    """Prints the measurements as JSON. `argv` defaults to `sys.argv`."""
    parser = Parser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("--data", metavar="PATH|sample", help="Quora's pairs (default: download)")
    parser.add_argument("--size", type=int, default=200_000, help="default: 200000")
    parser.add_argument("--peer", metavar="PYTHON", help="has sentence-transformers")
    options = parser.parse_args(argv)
    with exit_on_user_error(), qdup.Collection(options.directory) as collection:
        pairs = load_corpus(options.data, TASKS["quora"]).pairs
        unique_questions = pd.concat([pairs["question1"], pairs["question2"]]).drop_duplicates()
        questions = unique_questions.sample(frac=1, random_state=0).tolist()
        query_count = min(QUERY_COUNT, len(questions) // 4)
        queries, texts = questions[:query_count], questions[query_count:][: options.size]
        start_time = time.perf_counter()
        results: dict[str, Any] = {"build": collection.add(dict(enumerate(texts)))}
        results["build"]["seconds"] = round(time.perf_counter() - start_time)
        collection.close()
        file_sizes = (path.stat().st_size for path in collection.directory.iterdir())
        results["disk_gigabytes"] = round(sum(file_sizes) / 1e9, 2)
        results |= measure_server(options.directory, queries)
        results["cold_search_seconds"] = measure_cold_search(options.directory.absolute(), queries)
        results |= measure_recall(collection.storage, queries)
        if options.peer:
            results |= measure_peer(collection.storage, queries[:PEER_QUERY_COUNT], options.peer)
    print_json(results)


if __name__ == "__main__":
    main()
