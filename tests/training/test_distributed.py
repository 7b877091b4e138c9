"""Two logical devices, and two workers on loopback, against one device."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.training import distributed_run

TIMEOUT_SECONDS = 300


@pytest.fixture(scope="module")
def expected_state(tmp_path_factory):
    directory = tmp_path_factory.mktemp("single")
    distributed_run.train_and_save_state(directory, "single")
    state = dict(np.load(directory / "single.npz"))
    assert state["optimizer/0"] == 20
    return state


def assert_state_close(path, expected_state):
    actual_state = np.load(path)
    assert list(actual_state) == list(expected_state)
    for name, expected in expected_state.items():
        assert_allclose(actual_state[name], expected, atol=1e-4, rtol=1e-5, err_msg=name)


def run_workers(directory, modes):
    """Runs one worker per mode, and returns each one's exit status and stderr."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in modes]
        addresses = [f"127.0.0.1:{server.getsockname()[1]}" for server in sockets]
    with ExitStack() as stack:
        processes = []
        for index, mode in enumerate(modes):
            config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
            command = [sys.executable, distributed_run.__file__, directory, f"worker{index}", mode]
            environment = os.environ | {"TF_CONFIG": json.dumps(config)}
            process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        logs = [process.communicate(timeout=TIMEOUT_SECONDS)[1] for process in processes]
        return [process.returncode for process in processes], logs


def test_two_logical_devices_give_the_weights_of_one(run_python, tmp_path, expected_state):
    process = run_python(distributed_run.__file__, tmp_path, "mirrored", "mirrored")
    assert process.returncode == 0, process.stderr
    assert_state_close(tmp_path / "mirrored.npz", expected_state)


def test_two_workers_resume_after_a_kill_with_the_weights_of_one(tmp_path, expected_state):
    statuses, (chief_log, _) = run_workers(tmp_path, ["train", "crash"])
    assert statuses == [1, -signal.SIGKILL], chief_log
    assert chief_log.splitlines()[-1].startswith("qdup: another worker in TF_CONFIG stopped")
    assert "Traceback" not in chief_log

    statuses, logs = run_workers(tmp_path, ["train", "train"])
    assert statuses == [0, 0], logs
    for index, log in enumerate(logs):
        assert "Resuming after epoch 1." in log
        assert_state_close(tmp_path / f"worker{index}.npz", expected_state)
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["device"].endswith("on each of 2 workers")
