import pytest

import qdup
from experiments import wikiqa


def test_table_has_each_rows_map_and_mrr(mock_trainer, monkeypatch, capsys):
    train_mock_run = qdup.train
    ranking_metrics = {"dev_map": 0.75, "dev_mrr": 0.76, "test_map": 0.7, "test_mrr": 0.71}
    ranking_metrics["test_answerable_questions"] = 243
    monkeypatch.setattr(
        qdup, "train", lambda row, **options: train_mock_run(row, **options) | ranking_metrics
    )
    wikiqa.main([])
    output = " ".join(capsys.readouterr().out.split())
    for model_name in "relation", "enhanced":
        assert f"| {model_name} | 0.750 | 0.760 | 0.700 | 0.710 | 2 |" in output
    assert "243 on test" in output


def test_data_without_binary_labels_is_a_one_line_error(mock_trainer):
    with pytest.raises(SystemExit, match=r"^qdup: pairs\.csv: has no MAP"):
        wikiqa.main([])
