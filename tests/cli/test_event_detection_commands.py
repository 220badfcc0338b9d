"""The commands that detect, on a log."""

import json

import polars as pl
import pytest

from telemend.data.simulated_logs import FAULTS, order_logs

ROLES = "--shape events --event message --by order --time time"


@pytest.fixture
def today(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    order_logs(600).frame.write_csv("week.csv")
    frame = order_logs(300, faults=len(FAULTS), seed=1).frame
    frame = frame.with_columns(pl.col("message").str.replace("refused", "<script>refused</script>"))
    frame.write_csv("today.csv")
    return frame


def test_alarms_lead_to_their_source_lines(run, today, tmp_path):
    run(f"fit detect week.csv {ROLES} -o model")
    printed = run(f"detect today.csv {ROLES} --load model -o scores.csv --report page.html --json").out
    lines, found = (tmp_path / "today.csv").read_text().splitlines(), json.loads(printed)
    assert set(today.filter(pl.col("label") != "normal")["order"]) <= {
        own["order"] for own in found["entities_alarmed"]
    }
    for incident in found["incidents"]:
        for line in incident["lines"]:
            source = lines[int(line["source"].removeprefix("today.csv:")) - 1]
            assert line["text"] in source
            assert incident["entity"] in source
    scores = pl.read_csv("scores.csv")
    assert (len(scores), scores["alarm"].sum()) == (len(today), found["alarms"])
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;refused" in page
    assert "<script>refused" not in page


def test_a_log_is_its_own_training_data(run, today):
    assert "today.csv:" in run(f"detect today.csv {ROLES}").out
    figures = json.loads(run(f"evaluate detect today.csv {ROLES} --label label --json").out)
    assert figures[0]["auroc"] > 0.95
