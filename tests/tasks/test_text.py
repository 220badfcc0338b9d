"""Text and addresses beside other columns, on simulated threat records."""

import runpy
import sys
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import telemend as tm
from telemend.data import text_encoders
from telemend.tasks import model_file

FLAWS = ["buffer overflow", "path traversal", "SQL injection", "use after free", "weak password", "race condition"]
FILLER = ["remote", "local", "attackers", "users", "may", "can", "crash", "read", "change", "files", "memory", "data"]
MINI = text_encoders.TRUSTED[0]


def simulated(rows, seed):
    rng = np.random.default_rng(seed)
    makers = ["".join(own) for own in np.random.default_rng(0).choice(list("bdgklmnaeiou"), (70, 7))]
    vendors, flaws = rng.choice(makers, rows, p=(odds := 1 / np.arange(2, 72)) / odds.sum()), rng.integers(6, size=rows)
    notes = [f"{a} has a {FLAWS[b]} so {' '.join(rng.choice(FILLER, 5))}" for a, b in zip(vendors, flaws, strict=True)]
    return pl.DataFrame(
        {
            "note": notes,
            "vendor": vendors,
            "cwe": [f"CWE-{own}" for own in flaws],
            "severity": flaws + rng.normal(0, 0.2, rows),
            "peer_ip": [f"10.1.{a}.{b}" for a, b in rng.integers(1, [3, 250], (rows, 2))],
            "sha256": [rng.bytes(32).hex() for _ in range(rows)],
        }
    )


def hiding(frame, *names):
    return frame.with_columns(frame[name].clear(len(frame)) for name in names)


TRAIN, LATER = simulated(800, 1), simulated(600, 2)


@cache
def detector():
    return tm.Detector(false_alarms=0.05).fit(tm.Table(TRAIN))


@cache
def filler():
    return tm.Filler().fit(tm.Table(TRAIN))


def test_the_budget_holds_and_strange_text_and_addresses_are_named():
    assert 0.01 < detector().detect(LATER).alarms.mean() < 0.09
    odd = LATER.head(3).with_columns(
        note=pl.Series(["Bitte überweisen Sie den Betrag bis Freitag auf unser Konto", *LATER["note"][1:3]]),
        peer_ip=pl.Series([LATER["peer_ip"][0], "[2606:4700::1]:443", LATER["peer_ip"][2]]),
        sha256=pl.Series([*LATER["sha256"][:2], "ab" * 16]),
    )
    found = detector().detect(odd)
    assert found.alarms.all()
    assert found.blame.columns == TRAIN.columns
    text, address, digest = found.explain(np.arange(3)).list.first()
    assert (text["name"], text["seen"], text["expected"]) == ("note", odd["note"][0], None)
    assert address["name"] == "peer_ip"
    assert address["expected"] in ("10.1.1.0/24", "10.1.2.0/24")
    assert (digest["name"], digest["expected"]) == ("sha256", "SHA-256")


def test_a_new_date_in_every_text_raises_no_alarms():
    first, later = (
        own.select("severity", note=pl.lit(day) + pl.col("note"))
        for own, day in [(TRAIN, "2026-03-09 host7 "), (LATER, "2027-11-21 host58 ")]
    )
    assert tm.Detector(false_alarms=0.05).fit(tm.Table(first)).detect(later).alarms.mean() < 0.09


def test_text_alone_is_enough_and_a_column_typed_id_is_never_read():
    alone = tm.Detector().fit(tm.Table(TRAIN.select("note")))
    assert alone.detect(pl.DataFrame({"note": ["磁盘空间不足", LATER["note"][0], None]})).scores.argmax() == 0
    without = tm.Detector().fit(tm.Table(TRAIN, types=dict.fromkeys(["note", "peer_ip", "sha256"], "id")))
    plain = tm.Detector().fit(tm.Table(TRAIN.select("vendor", "cwe", "severity")))
    assert (without.detect(LATER.drop("note")).scores == plain.detect(LATER.drop("note")).scores).all()


def test_fields_are_read_from_text_and_text_is_never_filled():
    gappy = hiding(LATER, "vendor", "cwe", "severity").with_columns(pl.when(pl.int_range(600) >= 100).then("note"))
    filled = filler().fill(gappy)
    assert filled.frame.columns == TRAIN.columns
    assert filled.frame["note"].equals(gappy["note"])
    assert filled.frame.drop("note").null_count().sum_horizontal().item() == 0
    for frame in (filled.frame, *filled.draw(1)):
        assert (frame["vendor"] == LATER["vendor"])[100:].mean() > 0.85
        assert (frame["severity"] - LATER["severity"]).abs()[100:].median() < 0.4
    assert filled.confidence["cwe"][100:].mean() > 0.9 > 0.6 > filled.confidence["cwe"][:100].mean()
    low, high = filled.interval(0.9)
    assert LATER["severity"].is_between(low["severity"], high["severity"])[100:].mean() > 0.8


def test_a_level_too_rare_for_a_code_can_be_read():
    rare = TRAIN.head(2).with_columns(vendor=pl.lit("Zyxwv"), note=pl.lit("Zyxwv Quux has a flaw"))
    frame = pl.concat([TRAIN.select("note", "vendor"), rare.select("note", "vendor")])
    fitted = tm.Filler().fit(tm.Table(frame))
    assert fitted.learner_.codec.codes(rare["vendor"])[0] == fitted.learner_.codec.coded["vendor"]
    assert fitted.fill(hiding(frame.tail(1), "vendor")).frame["vendor"].item() == "Zyxwv"


def test_text_is_a_source_in_the_latent_space():
    fitted = tm.Filler(tm.models.HVAE(iterations=200)).fit(tm.Table(TRAIN.select("note", "cwe")))
    assert set(fitted.learner_.codec.encode(LATER).sources) == {"note", "(fields)"}
    gappy = hiding(LATER.select("note", "cwe"), "cwe")
    assert (fitted.fill(gappy).frame["cwe"] == LATER["cwe"]).mean() > 0.8
    assert (LATER["cwe"][fitted.similar(gappy, 0)["row"]] == LATER["cwe"][0]).mean() > 0.7


def test_similar_rows():
    found = detector().similar(LATER, 5, 3)
    assert found.columns == ["row", "distance", *LATER.columns]
    assert found["distance"].is_sorted()
    assert 5 not in found["row"]
    assert (found["cwe"] == LATER["cwe"][5]).all()
    assert (detector().similar(LATER, {"note": "a race condition"})["cwe"] == "CWE-5").all()
    for to, count, words in [(600, 1, "from 0 to 599"), ({"x": 1}, 1, "none of"), ({"severity": "a"}, 1, "convert")]:
        with pytest.raises(tm.InputError, match=words):
            detector().similar(LATER, to, count)


def test_a_model_file_gives_the_same_and_keeps_no_text_address_or_hash(tmp_path):
    gappy = hiding(LATER, "vendor")
    for task, result in [
        (detector(), lambda own: own.detect(gappy).frame),
        (filler(), lambda own: own.fill(gappy).frame),
    ]:
        task.save(path := tmp_path / task.job)
        assert result(tm.load(path)).equals(result(task))
        kept = path.read_bytes() + model_file.read(path)["parts"]["learner_"]["codec"]["levels"].write_csv().encode()
        assert not [
            own for own in (*FLAWS, "attackers", *TRAIN["peer_ip"], *TRAIN["sha256"][:50]) if own.encode() in kept
        ]


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(tm.InputError, match=r"pip install '\.\[text\]'"):
        tm.Detector(text_encoder="any").fit(tm.Table(TRAIN))
    with pytest.raises(tm.InputError, match="with a text column"):
        tm.Filler(text_encoder=MINI).fit(tm.Table(TRAIN.drop("note")))


def test_a_file_cannot_choose_an_unknown_encoder(monkeypatch, tmp_path):
    opened = []

    class Lengths:
        def encode(self, texts, **_):
            return np.array([[np.sin(len(text)), np.cos(len(text))] for text in texts])

    monkeypatch.setattr(text_encoders, "_opened", lambda name: opened.append(name) or (Lengths(), {}))
    fitted = tm.Detector(false_alarms=0.1, text_encoder="someone/model").fit(tm.Table(TRAIN.head(200)))
    fitted.save(path := tmp_path / "model")
    scores = fitted.detect(LATER).scores
    opened.clear()
    with pytest.raises(tm.InputError, match="if you trust it"):
        tm.load(path).detect(LATER)
    assert not opened
    assert (tm.load(path, text_encoder="someone/model").detect(LATER).scores == scores).all()


def test_a_sentence_encoder_knows_other_words_for_one_thing(tmp_path):
    pytest.importorskip("sentence_transformers")
    tm.Filler(text_encoder=MINI).fit(tm.Table(TRAIN.select("note", "cwe").head(200))).save(tmp_path / "model")
    asked = pl.DataFrame({"note": ["guessable login credentials", "malicious database queries"], "cwe": [None, None]})
    assert tm.load(tmp_path / "model").fill(asked).frame["cwe"].to_list() == ["CWE-4", "CWE-2"]


@pytest.mark.filterwarnings("ignore")  # of so few rows
def test_the_example(tmp_path, capsys):
    TRAIN.head(160).select(
        cveID=pl.format("CVE-2020-{}", pl.int_range(160)),
        dateAdded=pl.int_range(160).cast(pl.Date),
        vendorProject="vendor",
        product="vendor",
        vulnerabilityName=pl.col("note").str.head(25),
        shortDescription="note",
        cwes="cwe",
    ).write_parquet(path := tmp_path / "simulated.parquet")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/threats.py"))
    with pl.Config():
        example["main"]([str(path), "--like", "CVE-2020-7", "--folds", "2"])
    lines = [line for line in capsys.readouterr().out.splitlines() if "most frequent" in line or "hashed" in line]
    frequent, ours = (float(line.split("┆")[1]) for line in lines[:2])
    assert ours > 0.9 > 0.4 > frequent
