import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import telemend as tm
from telemend.evaluate import splitting
from telemend.evaluate.utility import utility


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr("telemend.measures.synthetic.TREES", 8)


def flows(seed, rows=500):
    """Linked columns with a heavy tail, negative values, nulls, infinities and categories."""
    rng = np.random.default_rng(seed)
    size, noise = rng.normal(size=rows), rng.normal(size=(5, rows))
    return pl.DataFrame(
        {
            "bytes": np.exp(8 + 3 * size).astype(int),
            "packets": rng.poisson(np.exp(2 + size)),
            "skew": np.where(noise[0] > 1.2, np.nan, -size + 0.2 * noise[1]),
            "rate": np.where(size < -1.5, np.inf, np.exp(size + 0.3 * noise[2])),
            "delay": noise[3],
            "jitter": noise[4],
            "proto": pl.Series(np.where(size > 0, "tcp", "udp")).scatter(np.flatnonzero(noise[0] < -1.5), None),
            "port": rng.choice([22, 80, 443], rows),
            "src_port": rng.integers(30_000, 60_000, rows),
            "uid": [f"C{seed}x{row}" for row in range(rows)],
        }
    ).fill_nan(None)


def faults(made, unseen=True, train=None):
    train = flows(0) if train is None else train
    found = tm.evaluate.synth(tm.Table(train), synthetic=made, unseen=flows(1, 250) if unseen else None)
    return set(found.quality.filter(~pl.col("verdict").is_in(["ok", "not judged"]))["measure"])


@pytest.mark.parametrize(("seed", "rows", "unseen"), [(2, 500, True), (3, 60, True), (4, 3000, True), (5, 500, False)])
def test_real_rows_pass_in_any_number(seed, rows, unseen):
    assert faults(flows(seed, rows), unseen) == set()


def test_fresh_rows_lie_nearest_to_training_rows_as_often_as_chance_has_it():
    found = tm.evaluate.synth(tm.Table(flows(0)), synthetic=flows(2), unseen=flows(1, 250))
    shares = found.quality.filter(measure="train_share")["synthetic", "real"].row(0)
    assert shares == pytest.approx((2 / 3, 2 / 3), abs=0.08)


def test_a_copier_is_caught_though_it_looks_real():
    assert faults(flows(0)) == {"novelty", "near_copies", "train_share", "copied: uid"}


@pytest.mark.parametrize("unseen", [True, False])
def test_copying_and_nudging_fools_novelty_and_is_still_caught(unseen):
    nudged = flows(0).drop("uid").with_columns(pl.col("bytes") + 1)
    assert faults(nudged, unseen) == {"near_copies", *["train_share"] * unseen}


def test_a_nudge_to_sparse_counts_is_caught_without_unseen_rows():
    rng = np.random.default_rng(0)
    train = rng.poisson(0.15, (300, 50))
    found = tm.evaluate.synth(train, synthetic=train + np.eye(50, dtype=int)[rng.integers(0, 50, 300)])
    assert "has copies" in found.verdicts[1]


def test_a_tenth_of_nudged_copies_among_fresh_rows_is_caught():
    assert "near_copies" in faults(pl.concat([flows(2, 450), flows(0)[:50].with_columns(pl.col("bytes") + 1)]))


def test_shuffled_columns_keep_their_distributions_and_lose_their_links():
    found = faults(pl.DataFrame(column.shuffle(seed) for seed, column in enumerate(flows(2))))
    assert {"rank_pcd", "tell_apart"} <= found
    assert not found & {"hellinger", "novelty", "near_copies"}


def test_mode_collapse_is_caught_with_and_without_repeats():
    assert "diversity" in faults(flows(2, 20).sample(500, with_replacement=True, seed=0))
    assert {"hellinger", "tell_apart"} <= faults(flows(2, 1000).filter(proto="tcp"))


def test_on_repetitive_data_repeats_pass_and_novel_rows_do_not():
    train, unseen, made = np.random.default_rng(0).poisson(0.2, (3, 600, 3))
    assert set(tm.evaluate.synth(train, synthetic=made, unseen=unseen).quality["verdict"]) == {"ok"}
    found = tm.evaluate.synth(train, synthetic=made + np.arange(600)[:, None], unseen=unseen)
    assert "invents rows" in found.verdicts[0]


def test_another_tools_column_order_dtypes_and_index_change_no_figure():
    train, made = (flows(seed).with_columns(up=pl.col("delay") > 0) for seed in (0, 2))
    other = made.with_columns(pl.col("port", "bytes").cast(float), pl.col("packets").cast(str), pl.col("up").cast(int))
    other = other.with_columns(pl.col("proto").cast(pl.Categorical), pl.col("skew").fill_null(np.nan))
    other = other.select(reversed(other.columns)).with_row_index("Unnamed: 0")
    plain, odd = (tm.evaluate.synth(tm.Table(train), synthetic=own) for own in (made, other))
    assert odd.quality.equals(plain.quality)
    assert "'Unnamed: 0'" in odd.notes[0]
    assert odd.quality.filter(measure="train_share")["verdict"].item() == "not judged"


def test_one_real_address_is_a_leak_and_row_numbers_are_not():
    train = flows(0).with_columns(id=pl.int_range(500), src_ip=pl.format("10.0.0.{}", pl.int_range(500) % 9))
    made = flows(2).with_columns(id=pl.int_range(500), src_ip=pl.format("10.0.0.{}", pl.int_range(500) + 8))
    assert faults(made, unseen=False, train=train) == {"copied: src_ip"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"synthetic": flows(2).drop("rate")}, "lacks 'rate'"),
        ({"synthetic": flows(2).with_columns(bytes=pl.lit("many"))}, "'many'"),
        ({"synthetic": flows(2).clear()}, "no rows"),
        ({"unseen": flows(2, 2)}, "5 unseen"),
        ({"classifier": "forrest"}, "did you mean 'forest'"),
        ({"classifier": StandardScaler()}, "a classifier is"),
        ({"seeds": 1}, "from 2 to 100"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.evaluate.synth(tm.Table(flows(0)), **options)


@cache
def attacks(seed, rare=12, rows=600):
    """Attacks fill a ring that normal rows never enter. Neither their bounding box nor chords keep to it."""
    cells = np.random.default_rng(seed).random((9 * rows, 2))
    inside = abs(np.hypot(*(cells - 0.5).T) - 0.35) < 0.05
    cells = np.r_[cells[~inside][:rows], cells[inside][:rare]]
    labels = np.repeat(["normal", "attack"], [len(cells) - rare, rare])
    return pl.DataFrame(cells, ["x", "y"]).with_columns(label=labels)


def useful(made, classifier=None, rare=12):
    options = {"unseen": attacks(1, 150), "classifier": classifier or KNeighborsClassifier(1), "seeds": 3}
    return tm.evaluate.synth(tm.Table(attacks(0, rare)), synthetic=made, **options)


def test_true_attacks_help_and_beat_the_cheap_methods():
    found = useful(attacks(2, 400).filter(label="attack"))
    assert found.usefulness.startswith("Synthetic data helps")
    assert "It beats" in found.usefulness
    assert "threshold" not in found.usefulness
    assert found.utility["method"].to_list() == ["Original", "Random", "RUS", "ROS", "SMOTE", "Synthetic"]
    assert "no rows of 'normal'" in found.notes[0]
    json.dumps(found.to_dict(), allow_nan=False)


def test_copies_do_not_help_and_wrong_rows_hurt():
    assert "does not clearly help (F1 +0.000" in useful(attacks(0)).usefulness
    wrong = attacks(2).filter(label="normal").with_columns(label=pl.lit("attack"))
    assert useful(wrong, rare=100).usefulness.startswith("Synthetic data hurts")


def test_a_rare_class_that_is_missing_or_wrong_shows_though_the_rest_is_right():
    real, normal = tm.Table(attacks(0, 50)), attacks(2).filter(label="normal")
    assert "lacks a class (label=attack)" in tm.evaluate.synth(real, synthetic=normal).verdicts[0]
    wrong = pl.concat([normal, attacks(3)[:50].with_columns(pl.col("x") / 3, label=pl.lit("attack"))])
    assert (
        tm.evaluate.synth(real, synthetic=wrong)
        .quality.filter(rows="label=attack", measure="hellinger")["verdict"]
        .item()
        != "ok"
    )


def test_a_gain_that_only_moves_the_threshold_is_called_so():
    found = useful(pl.concat([attacks(0)] * 50).filter(label="attack"), GaussianNB())
    assert found.usefulness.startswith("Synthetic data helps")
    assert "a lower threshold" in found.usefulness


def test_weights_reach_the_last_step_of_a_pipeline():
    f1 = dict(useful(attacks(2), make_pipeline(StandardScaler(), GaussianNB())).utility["method", "f1"].rows())
    assert f1["Class weights"] == pytest.approx(f1["ROS"], abs=0.03)
    assert f1["Class weights"] > f1["Original"] + 0.03


def test_a_level_that_only_the_rare_class_has_reaches_the_classifier():
    row = pl.int_range(1000, eager=True)
    frame = pl.DataFrame({"port": (row % 60).scatter(range(10), 4444), "label": row < 10})
    found = tm.evaluate.synth(
        tm.Table(frame), synthetic=frame, unseen=frame, classifier=KNeighborsClassifier(1), seeds=2
    )
    assert found.utility["f1"][0] == 1


def test_a_generator_never_sees_a_test_row():
    table, seen = tm.Table(attacks(0, 40)), {}
    splits = {seed: splitting.split(splitting.strata(table), seed) for seed in (0, 1)}
    utility(table, {"spy": lambda train, seed: seen.setdefault(seed, train.frame)}, GaussianNB(), splits)
    for seed, (_, held) in splits.items():
        assert set(seen[seed]["x"]) == set(table.frame["x"]) - set(table.frame["x"][held])
    assert not seen[0].equals(seen[1])


def test_our_own_generator_is_judged_on_mixed_types_and_classes_of_any_size():
    labels = ["dos" if size > 12 else "normal" for size in flows(0, 300)["packets"]]
    labels[:5] = ["worm", "scan", "scan", "scan", None]
    table = tm.Table(flows(0, 300).with_columns(label=pl.Series(labels)))
    found = tm.evaluate.synth(table, classifier="logistic", seeds=2)
    assert found.quality["rows"].unique(maintain_order=True).to_list() == ["all", "label=dos"]
    assert "No identifier or text was copied." in found.verdicts
    assert len(found.utility.drop_nulls()) == 7
    assert found.utility["accuracy"][0] > 0.85


def test_made_up_names_are_no_fault_and_real_ones_are():
    rng = np.random.default_rng(0)
    real = pl.DataFrame(
        {
            "size": rng.normal(size=600),
            "user": rng.choice(["ann", "raj"], 600),
            "peer": rng.choice(["-", "10.0.0.1", "10.0.0.2"], 600),
        }
    )
    own = tm.evaluate.synth(tm.Table(real)).quality
    assert set(own["verdict"]) == {"ok"}
    other = tm.evaluate.synth(tm.Table(real[:300]), synthetic=real[300:])
    assert other.verdicts[-1] == "Identifiers or text were copied: 'user', 'peer'."
