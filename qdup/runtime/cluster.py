"""Reads this process's role in a multi-worker run from TF_CONFIG, without importing TensorFlow."""

import json
import os
from typing import NamedTuple

from qdup.errors import QdupError


class Worker(NamedTuple):
    """This process.

    Attributes:
        worker_count: The number of processes that train together.
        is_chief: Whether this process writes the run directory.
    """

    worker_count: int = 1
    is_chief: bool = True


def get_worker() -> Worker:
    """Returns this process's role. Raises `QdupError` if TF_CONFIG is invalid."""
    if not (text := os.environ.get("TF_CONFIG")):
        return Worker()
    try:
        tf_config = json.loads(text)
        cluster, task = tf_config["cluster"], tf_config["task"]
        tasks = [
            (task_type, index)
            for task_type in ("chief", "worker")
            for index in range(len(cluster.get(task_type, [])))
        ]
        return Worker(len(tasks), tasks.index((task["type"], int(task["index"]))) == 0)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise QdupError(
            'TF_CONFIG is invalid; set it to JSON such as {"cluster": {"worker": ["host1:2222", '
            '"host2:2222"]}, "task": {"type": "worker", "index": 0}}, or unset it'
        ) from error
