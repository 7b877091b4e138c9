import json
from dataclasses import replace

import pytest
from matplotlib.image import imread

from experiments.sweep import search
from experiments.sweep.command import main
from tests.experiments.sweep.stubs import build_stub_trainer


@pytest.fixture
def arguments(pairs_file, write_file, tmp_path):
    vectors_path = write_file("tiny.txt", "How 1 2 3\n")
    return [
        *f"quora/bow --data {pairs_file} --vectors random --also-vectors {vectors_path}".split(),
        *f"--k 8 --epochs 3 --runs {tmp_path} --json {tmp_path}/sweep.json".split(),
    ]


@pytest.mark.usefixtures("stub_trainer")
def test_sweep_prunes_ranks_plots_and_resumes(arguments, tmp_path, capsys):
    main([*arguments, "--trials", "7"])
    assert capsys.readouterr().err.count("Trial ") == 7
    assert not list(tmp_path.rglob("metrics.json"))  # the search never scores test pairs

    main([*arguments, "--trials", "8"])
    output = capsys.readouterr()
    assert output.err.count("Trial ") == 1
    assert "tiny.txt" in output.out
    assert "pruned at 2" in output.out
    trials = json.loads((tmp_path / "sweep.json").read_text())["trials"]
    for trial in trials:
        expected = [1 - trial["point"]["keep_prob"]] * (2 if trial["pruned"] else 3)
        assert trial["dev_accuracies"] == pytest.approx(expected, abs=0.02)
    ranked_numbers = [int(line.split("|")[1]) for line in output.out.splitlines()[2:10]]
    keep_probs = [trials[number - 1]["point"]["keep_prob"] for number in ranked_numbers]
    assert keep_probs == sorted(keep_probs)
    assert imread(tmp_path / "sweep-quora-bow.png").ndim == 3
    assert (tmp_path / "sweeps.db").exists()
    trial_names = sorted(
        path.parent.name for path in tmp_path.glob("sweeps/quora-bow-grid-*/*/dev")
    )
    assert len(trial_names) == 8
    assert trial_names[0] == "01+keep_prob=0.2+l2=0.001+tune_embeddings=True+vectors=0"

    main([*arguments, "--trials", "1", "--share", "0.5"])  # other data creates another study
    assert capsys.readouterr().err.count("Trial ") == 1


def test_tuned_run_reproduces_the_best_trial(arguments, tmp_path, monkeypatch, capsys):
    build_real_trainer = search.build_trial_trainer

    def build_trainer(job, inputs):
        """Stubs the default point with an accuracy of 0, so that the second point is the best."""
        if job.source.name == "random":
            return build_stub_trainer(replace(job, config=job.config.replace(keep_prob=1)), inputs)
        return build_real_trainer(job, inputs)

    monkeypatch.setattr(search, "build_trial_trainer", build_trainer)
    main([*arguments, "--trials", "2", "--no-tune-embeddings", "--test"])
    stdout = capsys.readouterr().out
    assert "Default" in stdout
    assert "Tuned" in stdout
    results = json.loads((tmp_path / "sweep.json").read_text())
    (default_run, tuned_run), best_trial = results["runs"], results["trials"][1]
    assert (default_run["vectors"], tuned_run["vectors"]) == ("random", "tiny.txt")
    assert tuned_run["config"]["keep_prob"] == best_trial["point"]["keep_prob"]
    assert [entry["dev_accuracy"] for entry in tuned_run["history"]] == best_trial["dev_accuracies"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--trials 0", "--trials is 0"),
        ("--storage sweeps.db", "needs a URL"),
        ("--l2 0 --keep-prob 1 --tune-embeddings", "every setting"),
    ],
)
def test_invalid_option_is_reported_in_one_line(options, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        main(["quora/bow", "--data", "sample", "--runs", str(tmp_path), *options.split()])
