from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from tasks.mixed import holed, mixed, table

import telemend as tm
from telemend.data.simulated_flows import office
from telemend.tasks.budget import Budget
from telemend.tasks.table.behaviour import WINDOWS, Behaviour
from telemend.tasks.table.conformal import Conformal

MONDAY, TUESDAY = office(6000)
LABELS = TUESDAY.frame["label"].to_numpy()


@cache
def detector():
    return tm.Detector().fit(MONDAY)


def test_only_a_hosts_behaviour_reveals_a_sweep_and_password_guessing():
    rows = tm.Table(MONDAY.frame, types={"src_ip": "id", "dst_ip": "id"})  # the sweep's network would give it away
    found, alone = detector().detect(TUESDAY), tm.Detector().fit(rows).detect(TUESDAY.frame)
    for attack in ("sweep", "password guessing"):
        assert found.alarms[attack == LABELS].mean() > 0.9 > 0.3 > alone.alarms[attack == LABELS].mean()
    assert found.alarms[LABELS == "benign"].mean() < 0.025
    worst = found.worst(2)
    assert set(worst["entity"]) == {"10.0.8.17", "10.0.8.22"} <= set(found.per_entity.filter("alarm")["src_ip"])
    assert all(columns[0]["name"].startswith("host: ") for columns in worst["columns"].to_list())
    assert found.per_entity["alarm"].sum() <= 4
    assert_frame_equal(worst, found.incidents[:2])


def test_a_log_with_attacks_can_be_its_own_training_data():
    assert set(tm.Detector().fit(TUESDAY).detect(TUESDAY).worst(3)["entity"]) >= {"10.0.8.17", "10.0.8.22"}


def test_a_score_depends_on_no_later_row_and_not_on_the_rows_order():
    whole, order = detector().detect(TUESDAY).scores, np.random.default_rng(0).permutation(3000)
    assert detector().detect(TUESDAY.take(order)).scores == pytest.approx(whole[order], rel=1e-3)


def test_an_alarm_says_what_was_seen_and_expected_and_where(tmp_path):
    tm.write(TUESDAY, tmp_path / "day.csv")
    found = detector().detect(tm.read(tmp_path / "day.csv"))
    row = int(np.argmax(LABELS == "upload"))
    first = found.explain(np.array([row]))[0][0]
    assert first["name"] == "bytes_out"
    assert int(first["seen"]) == TUESDAY.frame["bytes_out"][row] > 1000 * int(first["expected"])
    assert found.frame["source"][row] == f"day.csv:{row + 2}"


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 1), st.integers(0, 3), st.booleans()), min_size=1))
def test_recent_behaviour_equals_a_plain_count(rows):
    frame = pl.DataFrame(rows, schema=["t", "host", "dst_ip", "failed"], orient="row")
    frame = frame.select("t", "host", "dst_ip", state=pl.when("failed").then(pl.lit("REJ")).otherwise(pl.lit("SF")))
    data = tm.Table(frame, time="t", time_unit="s", by="host", types={"state": "categorical"})
    counts = Behaviour.fit(data).columns(data)
    for index, (now, host, target, _) in enumerate(rows):
        expected = []
        for length in WINDOWS.values():
            near = [
                r for at, r in enumerate(rows) if r[1] == host and r[0] > now - length and (r[0], at) <= (now, index)
            ]
            targets = [own[2] for own in near]
            expected += [len(near), len(set(targets)), targets.count(target), sum(own[3] for own in near)]
        assert list(counts.row(index)) == expected


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 6), min_size=21, max_size=80), st.sampled_from([0.05, 0.2, 0.5]))
def test_exchangeable_scores_keep_the_budget_whatever_their_ties(scores, share):
    def alarms(index):
        others = np.sort(np.delete(scores, index)).astype(float)
        return scores[index] > Conformal(others, np.zeros(1), None).threshold(Budget.parse(share))

    assert sum(map(alarms, range(len(scores)))) <= share * len(scores)


@pytest.mark.parametrize("share", [0.01, 0.1])
def test_new_rows_and_training_rows_alarm_at_the_budget(share):
    fitted = tm.Detector(false_alarms=share).fit(table(mixed(5000)))
    for seed in (0, 1):
        assert fitted.detect(mixed(5000, seed)).alarms.mean() == pytest.approx(share, rel=0.6)


def test_a_count_of_incidents_needs_times():
    quiet = office(6000, seed=0)[1]
    found = tm.Detector(false_alarms="50/day").fit(MONDAY).detect(quiet.take(np.flatnonzero(LABELS == "benign")))
    assert found.incident_count <= 30  # in a third of a day
    with pytest.raises(tm.InputError, match="needs real times"):
        tm.Detector(false_alarms="1/day").fit(table(mixed()))


def test_columns_that_come_go_or_change_type():
    with pytest.warns(tm.TelemendWarning) as caught:
        found = detector().detect(TUESDAY.frame.drop("seconds").with_columns(extra=1.5))
    assert [("seconds" in str(own.message), "extra" in str(own.message)) for own in caught] == [(1, 0), (0, 1)]
    assert found.blame["extra"].sum() == 0
    as_floats = detector().detect(TUESDAY.frame.cast({"dst_port": pl.Float64, "packets": pl.Float64}))
    assert (as_floats.scores == detector().detect(TUESDAY).scores).all()
    with pytest.raises(tm.InputError, match="held numbers"):
        detector().detect(TUESDAY.frame.cast({"packets": pl.String}))
    with pytest.raises(tm.InputError, match="name the host and time"):
        detector().detect(TUESDAY.frame.drop("src_ip"))
    assert detector().detect(TUESDAY.frame[:0]).incidents.is_empty()


def test_filling_leaves_recorded_cells_exact_and_marks_its_guesses():
    frame = holed(mixed().with_columns(big=pl.col("packets") + 2**62, label=pl.col("kind") == "bulk"))
    filled = tm.Filler().fit(table(frame)).fill(frame)
    for whole in (filled.frame, *filled.interval(0.5), *filled.draw(2)):
        assert whole.null_count().sum_horizontal().item() == 0
        assert_frame_equal(whole.select(pl.when(own.is_not_null()).then(own.name) for own in frame), frame)
    assert_frame_equal(filled.generated, frame.select(pl.all().is_null()))
    right = (filled.frame["kind"] == mixed()["kind"]).filter(frame["kind"].is_null())
    assert filled.confidence["kind"].filter(frame["kind"].is_null()).mean() == pytest.approx(right.mean(), abs=0.06)


def test_a_rows_drawn_cells_agree_with_each_other():
    blank = mixed(300).with_columns(pl.when(False).then(pl.all()))
    drawn = tm.Filler().fit(table(mixed())).fill(blank).draw(1)[0]
    assert drawn.select(pl.corr("offset", "bytes", method="spearman")).item() > 0.85


def test_evaluations_put_baselines_beside_the_model():
    judged = tm.evaluate.detect(TUESDAY, detector=detector())
    assert judged["anomalies"].to_list() == ["all", "all", "sweep", "password guessing", "upload"]
    assert judged["auroc"][0] > 0.95 > 0.6 > judged["auroc"][1]
    errors = {name: (error, baseline) for name, _, error, baseline, _ in tm.evaluate.fill(table(mixed())).rows()}
    assert errors["offset"][0] < errors["offset"][1] / 2
    assert errors["noise"][0] == pytest.approx(errors["noise"][1], rel=0.15)


def test_refusals_name_their_cause():
    with pytest.raises(tm.InputError, match="no order"):
        tm.Filler().fit(tm.Table(mixed(), types={"kind": "ordinal"}))
    with pytest.raises(tm.InputError, match="no column holds"):
        tm.Filler().fit(tm.Table(mixed().select("flow_id")))
    with pytest.raises(tm.InputError, match="use hvae"):
        detector().likelihood(MONDAY)


@pytest.mark.parametrize("holes", [0, 0.15])
def test_one_far_number_in_a_wide_row_is_found_and_blamed(holes):
    rng, planted = np.random.default_rng(0), np.arange(40)
    usual, later = np.where(rng.random((2, 2000, 40)) < holes, np.nan, rng.standard_normal((2, 2000, 40)))
    later[planted, planted] = rng.choice([-8, 8], 40)
    found = tm.Detector().fit(tm.Table(usual)).detect(later)
    assert found.alarms[:40].mean() > 0.9 > 0.025 > found.alarms[40:].mean()
    assert (found.blame.to_numpy()[:40].argmax(axis=1) == planted).all()


def test_a_row_of_a_small_cluster_is_set_against_the_whole_table():
    frame = pl.DataFrame({"files": [4] * 20 + [0] * 980, "service": ["ftp"] * 20 + ["http"] * 980})
    leading = tm.Detector().fit(tm.Table(frame)).detect(frame).explain(np.array([0]))[0]
    assert {(own["seen"], own["expected"]) for own in leading} <= {("4", "0"), ("ftp", "http")}


def test_no_label_reaches_detection():
    frame = mixed().with_columns(truth=0, event_label=pl.lit("-"), attack_cat=pl.lit("none"))
    assert not {"event_label", "attack_cat"} & set(table(frame).features)
    with pytest.raises(tm.InputError, match="learned 'truth' as a feature"):
        tm.Detector().fit(table(frame)).detect(table(frame, label="truth"))


def test_later_data_must_name_the_same_host_column():
    with pytest.raises(tm.InputError, match="by='src_ip'"):
        detector().detect(tm.Table(TUESDAY.frame, time=TUESDAY.time, by="dst_ip"))


@pytest.mark.parametrize("first", [pl.Boolean, pl.Int8, pl.Float32, pl.String])
def test_a_category_is_known_in_any_dtype(first):
    frame = mixed().with_columns(kind=(pl.col("kind") == "bulk").cast(first))
    fitted = tm.Detector().fit(table(frame))
    scores = fitted.detect(frame).scores
    for later in (pl.Boolean, pl.UInt64, pl.Float64, pl.String):
        assert (fitted.detect(mixed().with_columns(kind=(pl.col("kind") == "bulk").cast(later))).scores == scores).all()
    with pytest.raises(tm.InputError, match="held categories"):
        fitted.detect(frame.with_columns(kind=[1]))


def test_a_category_whose_levels_are_all_new_is_blamed():
    found = tm.Detector().fit(table(mixed())).detect(mixed(seed=1).with_columns(kind="flow_id"))
    assert (found.frame["leading_column"] == "kind").mean() > 0.9


def test_rows_with_more_holes_than_training_had_get_wider_intervals_and_draws():
    truth, filler = mixed(1500, seed=1), tm.Filler().fit(table(mixed(1500)))
    gappy = holed(truth, 0.8)
    low, high = (own["offset"] for own in filler.fill(gappy).interval(0.9))
    assert 0.85 < ((low <= truth["offset"]) & (truth["offset"] <= high)).filter(gappy["offset"].is_null()).mean() < 0.96
    drawn = filler.fill(holed(truth, 1)).draw(1)[0]
    assert drawn["offset"].std() == pytest.approx(truth["offset"].std(), rel=0.15)


def test_a_budget_set_after_fitting_warns_if_it_cannot_be_kept():
    fitted = tm.Detector().fit(table(mixed())).set_params(false_alarms=0.0001)
    with pytest.warns(tm.TelemendWarning, match="about one in 161"):
        fitted.detect(mixed())


@pytest.mark.parametrize("first", [pl.Boolean, pl.Float32, pl.String])
def test_a_category_is_filled_as_the_later_file_writes_it(first):
    truth = mixed(300).with_columns(kind=pl.col("kind") == "bulk")
    filler = tm.Filler().fit(table(truth.cast({"kind": first})))
    for later in (pl.Boolean, pl.Int8, pl.Float64, pl.String):
        whole = truth.cast({"kind": later})
        filled = filler.fill(holed(whole)).frame["kind"]
        assert set(filled) == set(whole["kind"])
        assert (filled == whole["kind"]).mean() > 0.95


def test_the_budget_holds_on_new_groups_whose_rows_resemble_each_other():
    def experiments(seed):
        rng = np.random.default_rng(seed)
        values = rng.standard_normal((150, 6)).repeat(10, axis=0) + 0.02 * rng.standard_normal((1500, 6))
        return pl.DataFrame(values, orient="row").with_columns(run=np.arange(1500) // 10 + 1000 * seed)

    shares = []
    for frame, by in ((experiments(0), "run"), (experiments(0).drop("run"), None)):
        fitted = tm.Detector(false_alarms=0.1).fit(tm.Table(frame, by=by))
        shares.append(fitted.detect(experiments(1).select(frame.columns)).alarms.mean())
    assert shares[0] < 0.25 < 0.4 < shares[1]


def test_training_rows_keep_the_budget_beside_a_column_of_rare_levels():
    ports = np.random.default_rng(0).integers(300, size=800)
    data = table(mixed().with_columns(src_port=ports))
    assert tm.Detector(false_alarms=0.05).fit(data).detect(data).alarms.mean() < 0.1
