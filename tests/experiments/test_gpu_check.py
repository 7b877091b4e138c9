"""`make gpu-check`: the comparison and the report. Its training runs are in-process here."""

import numpy as np
import pytest

from experiments.gpu_check import command
from experiments.gpu_check.training import PROBE_STEP_COUNT, train_probe


@pytest.fixture(scope="module")
def probes():
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in "QDUP_BACKEND", "JAX_PLATFORMS":  # restores what `train_probe` sets
            monkeypatch.setenv(name, "")
        return [train_probe("quora/bow", is_reference) for is_reference in (False, True)]


def test_the_keras_step_agrees_with_the_cpu_step(probes):
    assert len(probes[0].losses) == PROBE_STEP_COUNT
    assert max(command.compare_probes(*probes).values()) < 1e-4


@pytest.mark.parametrize(("factor", "expected_status"), [(1, 0), (1.1, 1), (np.nan, 1)])
def test_a_wrong_gradient_fails_the_check(probes, monkeypatch, capsys, factor, expected_status):
    actual = probes[0]._replace(gradient_norms=probes[0].gradient_norms * factor)
    differences = command.compare_probes(actual, probes[1])
    results = {
        "environment": actual.environment,
        "reference_environment": probes[1].environment,
        "rows": {"quora/bow": {"differences": differences, "pairs_per_second": 1234.0}},
        "torch_lstm_pairs_per_second": None,
    }
    monkeypatch.setattr(command, "check_rows", lambda *_: results)
    with pytest.raises(SystemExit) as exit_info:
        command.main(["quora/bow"])
    assert exit_info.value.code == expected_status
    assert f"{'NO' if expected_status else 'yes'} |   1,234 |" in capsys.readouterr().out
