"""Reads a run's saved test-set predictions."""

import pandas as pd

from qdup.inference.run import Run
from qdup.io.tables.export import parse_csv


def read_predictions(run: Run) -> pd.DataFrame:
    """Reads `test_predictions.csv`.

    Args:
        run: A finished run.

    Returns:
        The columns `question1`, `question2`, `label` and `prediction` (both label names),
        `confidence` (the predicted label's probability) and `is_correct`.

    Raises:
        QdupError: The file is missing or corrupt.
    """
    with run.directory.report_read_errors(run.directory.predictions) as path:
        table = parse_csv(path).iloc[:, :5]
        table.columns = ["question1", "question2", "label", "prediction", "confidence"]
        table["confidence"] = scores = table["confidence"].astype(float)
        if run.labels.are_binary:  # the file has class indices and P(class 1)
            table["confidence"] = scores.where(table["prediction"] == "1", 1 - scores)
            for column in "label", "prediction":
                table[column] = [run.labels.names[int(index)] for index in table[column]]
    return table.assign(is_correct=table["label"] == table["prediction"])
