from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.data.sequences import LOST
from telemend.data.templates import match, mine
from telemend.data.vocabulary import Vocabulary

PIECES = [
    *[
        "user",
        "for",
        "from",
        "to",
        "opened",
        "closed",
        "foo",
        "bar",
        "qux",
        "é",
        "語",
        "7",
        "a1",
        "/x",
        "a.b",
        "<*>",
        "<",
        '"',
        "'",
        "=",
        ":",
        ".",
        "-",
        "_",
        "(",
        ",",
        "msg=",
    ],
    " ",
    "\n",
]
LINES = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=7).flatmap(lambda own: st.sampled_from([" ".join(own), "".join(own)]))
    | st.text(max_size=12),
    min_size=1,
    max_size=25,
)


def templates(*lines):
    return mine(pl.Series(lines)).to_list()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(LINES, st.randoms(use_true_random=False))
def test_each_line_matches_its_own_template_in_any_order(lines, random):
    own = templates(*lines)
    names = pl.Series(own).unique()
    assert names.gather(match(pl.Series(lines), names)).to_list() == own
    assert match(names, names).tolist() == list(range(len(names)))
    shuffled = random.sample(lines + lines[:3], len(lines + lines[:3]))
    assert dict(zip(shuffled, templates(*shuffled), strict=True)) == dict(zip(lines, own, strict=True))


SECRETS = {
    "Accepted password for alice from 10.0.0.7 port 22 ssh2": "alice",
    "Invalid user mallory from 2001:db8::beef": "mallory beef",
    "session opened for user root by carol(uid=0)": "root carol",
    "dave : TTY=pts/0 ; PWD=/home/dave ; USER=postgres ; COMMAND=/bin/ls": "dave postgres",
    "(erin) CMD (backup)": "erin",
    "mail to frank.miller@example.org bounced": "frank example",
    "cannot resolve db.internal.corp, giving up": "internal",
    r"open C:\Users\grace\notes.txt failed": "grace notes",
    "no such file payroll.xlsx here": "payroll",
    "link down on de:ad:be:ef:ca:fe today": "be:ef",
    "commit deadbeefcafe was pushed": "deadbeef",
    'search for "heidi klum" took long': "heidi klum",
    "unknown table 'ivan_orders' in query": "ivan",
    "GET https://example.com/a?token=swordfish done": "swordfish",
    "retrying with password: hunter": "hunter",
    '{"user": "judy", "action": "login"}': "judy",
    "key SHA256:gOhh+jvEk/AQb3sPm+fJud= is new": "gOhh jvEk fJud",
    "Login failed for oscar": "oscar",
    "User Peggy logged in": "Peggy",
}


def test_a_line_seen_once_keeps_no_identifier():
    for (line, secrets), template in zip(SECRETS.items(), templates(*SECRETS), strict=True):
        assert not [word for word in secrets.split() if word in template], (line, template)


def test_words_that_vary_become_wildcards_and_outcomes_do_not():
    names = [a + b + c for a in "bcdfg" for b in ("ar", "ol", "um") for c in ("ix", "on")]
    lines = [f"greeted {name} at the {names[n // 2]} door" for n, name in enumerate(names)]
    assert set(templates(*lines)) == {"greeted <*> at the <*> door"}
    outcomes = [f"the nightly backup of the main database has {word}" for word in ("started", "finished", "failed")]
    assert templates(*outcomes) == outcomes
    states = [f"the status of the package is {word}" for word in ("half-installed", "half-configured")]
    assert templates(*states) == states
    assert len(set(templates("User created", "User deleted", "state=failed now", "state=running now"))) == 4


def test_an_ordinary_word_may_fill_a_wildcard_but_an_outcome_may_not():
    assert set(templates("login for bob from 10.0.0.1", "login for info from 10.0.0.1")) == {"login for <*> from <*>"}
    assert match(
        pl.Series(["backup status node", "backup status failed"]), pl.Series(["backup status <*>"])
    ).tolist() == [0, 1]


def test_a_stack_trace_is_known_by_its_first_line_and_exception():
    lines = [
        f"Request {n} failed\njava.io.{kind}: x\n\tat a.B.c(B.java:{n})" for n, kind in enumerate(["IOException"] * 2)
    ]
    assert set(templates(*lines)) == {"Request <*> failed | IOException"}


def test_unseen_lines_and_lost_events_have_their_own_codes():
    vocabulary = Vocabulary.fit(pl.Series(["job 1 is done", "job 2 is done", "disk 3 is full"]))
    assert vocabulary.mined
    lines = pl.Series(["job 1 is done", None, "disk 3 is full", "disk 4 is full"])
    assert Vocabulary.fit(lines).codes(lines).tolist() == [1, LOST, 0, 0]
    assert vocabulary.codes(pl.Series(["job 77 is done", None, "job 1 is late", ""])).tolist() == [0, LOST, 2, 2]


@pytest.mark.parametrize(
    "names", [pl.Series(["E1", "E2", "page view"]), pl.Series(["HTTP 404 error"], dtype=pl.Enum(["HTTP 404 error"]))]
)
def test_names_stay_as_they_are(names):
    assert Vocabulary.fit(names).names.to_list() == names.to_list()


def test_a_saved_filler_rebuilds_a_log_and_keeps_no_parameter(tmp_path):
    steps = ["opened session {} now", "queue is empty", "closed session {} now"]
    frame = pl.DataFrame({"event": [steps[n % 3].format(f"secret{n}") for n in range(1500)]})
    events = tm.Events(frame).hiding(np.isin(np.arange(1500), [300, 301]))
    tm.Filler().fit(events).save(tmp_path / "model")
    filler = tm.load(tmp_path / "model")
    assert filler.fill(events).frame["event"][299:302].to_list() == [
        frame["event"][299],
        steps[0].format("<*>"),
        steps[1],
    ]
    assert b"secret" not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(("column", "filled"), [("event", "HTTP 500 error"), ("message", "HTTP <*> error")])
def test_a_filler_keeps_long_names_that_recur(column, filled):
    frame = pl.DataFrame({column: ["HTTP 404 error", "HTTP 500 error", "try it again"] * 400})
    events = tm.Events(frame, event=column).hiding(np.arange(1200) == 301)
    assert tm.Filler("context").fit(events).fill(events).frame[column][301] == filled


@pytest.mark.parametrize(("name", "floor"), [("HDFS", 0.9975), ("BGL", 0.9685)])
def test_real_logs_are_grouped_as_well_as_by_drain(name, floor):
    path = Path(__file__).parents[3] / f"shared/data/events/logs/{name}_2k.log"
    if not path.exists():
        pytest.skip("needs the shared data")
    lines, truth = tm.read(path).frame["message"], pl.read_csv(f"{path}_structured.csv")
    assert lines.to_list() == truth["Content"].to_list()
    both = pl.len().over("code", "EventId")
    right = (pl.len().over("code") == both) & (pl.len().over("EventId") == both)
    assert truth.with_columns(code=Vocabulary.fit(lines).codes(lines)).select(right.mean()).item() >= floor


WORDS = "user Owner tenant username secret Bearer port from for failed abcdef html htmlx Quux quux zorp Zorple zORp 7"
WORDY = st.lists(st.tuples(st.sampled_from(WORDS.split()), st.sampled_from("    .:=-/")), min_size=1, max_size=4)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(WORDY.map(lambda own: "".join(map("".join, own))), min_size=20, max_size=40))
def test_a_sample_and_alike_lines_change_no_match(lines):
    swaps = [("zorp", "user"), ("quux", "blat"), ("htmlx", "owner"), ("tenant", "tenbnt"), ("abcdef", "abcdeg")]
    lines = pl.Series(lines + [line.replace(*swap) for swap in swaps for line in lines])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("telemend.data.templates.SAMPLE", 12)
        own = mine(lines)
        names = own.unique().sort()
        some = match(lines, names[::2])
    assert names.gather(match(lines, names)).to_list() == own.to_list()
    assert match(lines, names[::2]).tolist() == some.tolist()


def test_a_rare_line_among_many_distinct_ones_gets_its_template():
    names = np.random.default_rng(0).integers(ord("g"), ord("z"), (60_000, 7), np.uint8).view("S7")[:, 0].astype(str)
    lines = [f"Backup of volume {name} done" for name in names] + ["Backup of volume failed done", "Fan has stopped"]
    assert set(templates(*lines)) == {"Backup of volume <*> done", *lines[-2:]}
