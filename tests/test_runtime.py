"""TensorFlow's start-up errors reach the user, and a successful start prints nothing."""

import ctypes
import json
import os
import sys
from types import SimpleNamespace

import pytest
import tensorflow as tf

import qdup
from qdup import QdupError
from qdup.runtime import startup
from qdup.runtime.cluster import get_worker

START_SCRIPT = "from qdup.runtime.startup import start_tensorflow; start_tensorflow()"
start_uncached = startup.start_tensorflow.__wrapped__


@pytest.fixture
def install_driver(monkeypatch, tmp_path):
    """Simulates a machine without a usable GPU. Its driver is missing until this is called."""
    drivers = []

    def load_library(name):
        if not drivers:
            raise OSError(f"{name}: cannot open shared object file")
        return drivers[0]

    def get_error_name(_, pointer):
        pointer.contents.value = b"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "3")
    monkeypatch.setattr(ctypes, "CDLL", load_library)
    monkeypatch.setattr(startup, "NVIDIA_DEVICE", tmp_path / "nvidiactl")
    startup._log_cpu_fallback.cache_clear()
    return lambda status: drivers.append(
        SimpleNamespace(cuInit=lambda _: status, cuGetErrorName=get_error_name)
    )


@pytest.mark.parametrize("flags", ["--xla_mistyped=1", "--xla_backend_optimization_level=high"])
def test_invalid_xla_flags_are_reported_in_one_line(run_python, flags):
    process = run_python("-c", START_SCRIPT, XLA_FLAGS=flags, TF_CPP_MIN_LOG_LEVEL="3")
    assert process.returncode
    (line,) = process.stderr.splitlines()
    assert line.startswith("qdup: TensorFlow failed to start: ")
    assert line.endswith(f"correct or unset XLA_FLAGS={flags!r}")


def test_a_crash_during_import_is_reported_with_the_last_log_line(run_python, write_file, tmp_path):
    write_file("tensorflow.py", "import os; os.write(2, b'first\\nbad opcode\\n'); os._exit(132)")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); {START_SCRIPT}"
    process = run_python("-c", code, TF_CPP_MIN_LOG_LEVEL="3")
    assert process.returncode == 132
    (line,) = process.stderr.splitlines()
    assert "terminated (last log line: bad opcode)" in line


def test_an_import_error_is_one_line_and_stderr_is_restored(monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(QdupError, match=r"^TensorFlow failed to start: ModuleNotFoundError: .*$"):
        start_uncached()
    os.write(2, b"restored")
    assert capfd.readouterr().err == "restored"


@pytest.mark.usefixtures("install_driver")
@pytest.mark.parametrize(("log_level", "expected"), [("3", ""), ("0", "oneDNN is on\n")])
def test_the_startup_log_is_shown_only_on_request(monkeypatch, capfd, log_level, expected):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", log_level)
    monkeypatch.setattr(tf, "function", lambda *_, **__: lambda: os.write(2, b"oneDNN is on\n"))
    start_uncached()
    assert capfd.readouterr().err == expected


@pytest.mark.parametrize(
    ("status", "expected"),
    [(803, "status 803 (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)"), (0, "tensorflow[and-cuda]")],
)
def test_broken_cuda_is_reported_in_one_line(install_driver, capfd, status, expected):
    install_driver(status)
    startup.start_backend()
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("Running on the CPU: ")
    assert expected in line


@pytest.mark.usefixtures("install_driver")
def test_a_gpu_without_a_driver_library_is_reported(write_file, capfd):
    write_file("nvidiactl", "")
    startup.start_backend()
    assert "driver failed to load (libcuda.so.1: cannot open" in capfd.readouterr().err


@pytest.mark.parametrize("visible_devices", ["", "-1"])
def test_a_hidden_gpu_is_not_reported(install_driver, monkeypatch, capfd, visible_devices):
    install_driver(100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    startup.start_backend()
    assert not capfd.readouterr().err


def test_a_working_gpu_is_not_reported(install_driver, monkeypatch, capfd):
    install_driver(0)
    monkeypatch.setattr("qdup.runtime.devices.has_gpu", lambda: True)
    startup.start_backend()
    assert not capfd.readouterr().err


def test_device_gpu_fails_with_the_cause_and_creates_no_run(install_driver, pairs_file, tmp_path):
    install_driver(803)
    with pytest.raises(QdupError, match=r"^device is gpu, but no GPU is usable: cuInit .* 803"):
        qdup.train("quora/bow", pairs_file, "random", out=tmp_path / "run", device="gpu")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("tf_config", "expected"),
    [
        (
            {"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 0}},
            (2, True),
        ),
        (
            {"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 1}},
            (2, False),
        ),
        (
            {
                "cluster": {"chief": ["a:1"], "worker": ["b:1"]},
                "task": {"type": "worker", "index": 0},
            },
            (2, False),
        ),
    ],
)
def test_the_role_is_read_from_tf_config(monkeypatch, tf_config, expected):
    monkeypatch.setenv("TF_CONFIG", json.dumps(tf_config))
    assert get_worker() == expected


@pytest.mark.parametrize("text", ["{", "[]", '{"cluster": {}, "task": {"type": "ps", "index": 0}}'])
def test_an_invalid_tf_config_is_one_line(monkeypatch, text):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(QdupError, match=r"^TF_CONFIG is invalid; set it to JSON"):
        get_worker()
