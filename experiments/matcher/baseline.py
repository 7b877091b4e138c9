"""The baselines, sentence-transformers and SemHash, which run in a separate environment."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from qdup.errors import QdupError
from qdup.io.cache import load_or_compute_arrays

TELEMETRY_OPT_OUT_VARIABLES = "OPENVINO_TELEMETRY_OPTOUT=1", "NNCF_CI=1"
SEMHASH_MODEL = "minishlab/potion-base-8M"  # its default encoder
SEMHASH_THRESHOLD = 0.9  # its default
OUTPUT_FILE_NAME = "out.npy"
CANDIDATE_THRESHOLDS = np.arange(50, 100) / 100


class Baseline(NamedTuple):
    """Runs a peer in subprocesses. A failed subprocess raises `QdupError`.

    Attributes:
        python_executable: An interpreter that has the peers installed.
        model_name_or_path: The encoder's Hugging Face id or directory. `SEMHASH_MODEL` selects
            SemHash, and any other sentence-transformers.
    """

    python_executable: str
    model_name_or_path: str

    def compute_cosines(self, pairs: pd.DataFrame) -> np.ndarray:
        """Returns the cached cosine of `question1` and `question2` in each row of `pairs`."""
        cells = pairs[["question1", "question2"]].to_numpy(object).ravel()
        text_indices, texts = pd.factorize(cells)
        return np.vecdot(*self.embed_texts(texts.tolist())[text_indices.reshape(-1, 2).T])

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the cached, normalized embeddings of `texts`."""

        def compute_arrays() -> dict[str, np.ndarray]:
            if self.model_name_or_path == SEMHASH_MODEL:
                return {"embeddings": self._run_task("embed", SEMHASH_MODEL, texts)}
            with tempfile.TemporaryDirectory() as directory:
                _run_command(self.build_command(texts, Path(directory)))
                return {"embeddings": np.load(Path(directory, OUTPUT_FILE_NAME))}

        cache_key = [self.model_name_or_path, list(texts)]
        return load_or_compute_arrays("peer-2", cache_key, compute_arrays)["embeddings"]

    def select_threshold(self, dev_pairs: pd.DataFrame) -> float:
        """Returns the cosine threshold with the highest accuracy on the labelled `dev_pairs`."""
        cosines = self.compute_cosines(dev_pairs)

        def count_correct(threshold: float) -> int:
            return np.sum((cosines >= threshold) == dev_pairs["label"])

        return float(max(CANDIDATE_THRESHOLDS, key=count_correct))

    def cluster_texts(self, texts: Sequence[str], threshold: float) -> np.ndarray:
        """Returns the clusters of `texts`: by SemHash, or `community_detection`, at `threshold`."""
        if self.model_name_or_path == SEMHASH_MODEL:
            return self._run_task("deduplicate", threshold, texts)
        return self._run_task("communities", threshold, self.embed_texts(texts))

    def quantize_encoder(
        self, calibration_texts: Sequence[str], output_directory: Path
    ) -> Baseline:
        """Exports the encoder to OpenVINO int8, the library's fastest CPU backend.

        Args:
            calibration_texts: The texts from which activation ranges are estimated.
            output_directory: An existing directory for the calibration data and the model.

        Returns:
            A baseline that uses the exported model.
        """
        dataset_directory = output_directory / "calibration"
        model_directory = output_directory / "openvino"
        dataset_directory.mkdir()
        dataset = pd.DataFrame({"text": calibration_texts})
        dataset.to_json(dataset_directory / "train.jsonl", orient="records", lines=True)
        _run_command(
            self._build_script_command("baseline_quantize.py", dataset_directory, model_directory)
        )
        return self._replace(model_name_or_path=str(model_directory))

    def build_command(
        self, texts: Sequence[str], directory: Path, threshold: float | None = None
    ) -> list[object]:
        """Writes `texts` to a file, and builds the command that encodes or clusters them.

        Args:
            texts: The texts to encode.
            directory: An existing directory for the input file and `OUTPUT_FILE_NAME`.
            threshold: The cosine at which to cluster. None outputs the embeddings instead.
                SemHash always clusters, at its own default.

        Returns:
            The command's arguments.
        """
        texts_path = directory / "texts.json"
        texts_path.write_text(json.dumps(list(texts)))
        if self.model_name_or_path == SEMHASH_MODEL:
            return self._build_task_command("deduplicate", SEMHASH_THRESHOLD, texts_path)
        optional_arguments = [] if threshold is None else [threshold]
        return self._build_script_command(
            "baseline_encode.py", texts_path, directory / OUTPUT_FILE_NAME, *optional_arguments
        )

    def _build_script_command(self, script_name: str, *arguments: object) -> list[object]:
        interpreter = ["env", *TELEMETRY_OPT_OUT_VARIABLES, self.python_executable, "-P"]
        script_path = Path(__file__).with_name(script_name)
        return [*interpreter, script_path, self.model_name_or_path, *arguments]

    def _build_task_command(self, task: str, parameter: object, input_path: Path) -> list[object]:
        script_path = Path(__file__).with_name("peer_tasks.py")
        paths = input_path, input_path.with_name(OUTPUT_FILE_NAME)
        return [self.python_executable, "-P", script_path, task, parameter, *paths]

    def _run_task(
        self, task: str, parameter: object, inputs: Sequence[str] | np.ndarray
    ) -> np.ndarray:
        with tempfile.TemporaryDirectory() as directory:
            input_path, output_path = Path(directory, "in.npy"), Path(directory, OUTPUT_FILE_NAME)
            if isinstance(inputs, np.ndarray):
                np.save(input_path, inputs)
            else:
                (input_path := input_path.with_suffix(".json")).write_text(json.dumps([*inputs]))
            _run_command(self._build_task_command(task, parameter, input_path))
            return np.load(output_path)


def _run_command(arguments: list[object]) -> None:
    process = subprocess.run([*map(str, arguments)], capture_output=True, text=True)
    if process.returncode:
        raise QdupError(f"the peer failed: {process.stderr.strip()[-300:]}")
