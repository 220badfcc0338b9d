import gzip
import json
import os
import tarfile
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.formats.sessions import are_sequences

SAID = "Disk 7 is full: stop"
HEADS = [
    (
        "<34>Mar  5 06:07:08 web sshd[12]: ",
        {"host": "web", "program": "sshd", "pid": 12, "level": "crit", "facility": 4},
    ),
    ("Mar 05 06:07:08 web su(pam_unix)[12]: ", {"program": "su(pam_unix)"}),
    ("Mar  5 06:07:08 mac com.apple.xpc[1] (a.b[2]): ", {"program": "com.apple.xpc", "pid": 1}),
    ("2024-03-05T07:07:08.000000+01:00 web kernel: ", {"host": "web", "program": "kernel"}),
    ('<165>1 2024-03-05T06:07:08Z web app - ID7 [a@1 b="c\\]"] \ufeff', {"msgid": "ID7", "data": '[a@1 b="c\\]"]'}),
    ("240305 060708 148 INFO dfs.Node$Part: ", {"logger": "dfs.Node$Part", "pid": 148}),
    ("KERN 1709618828 2024.03.05 R0 2024-03-05-06.07.08.000001 R0 RAS KERNEL FATAL ", {"label": 1, "alert": "KERN"}),
    ("- 1709618828 2024.03.05 dn2 Mar 5 06:07:08 dn2/dn2 crond[29]: ", {"label": 0, "program": "crond"}),
    ("12 node-2 unix.hw state_change.down 1709618828 1 ", {"host": "node-2"}),
    ("03-05 06:07:08.000  17  23 D Window: ", {"tid": 23, "logger": "Window"}),
    ("20240305-6:7:8:0|Step|300|", {"logger": "Step"}),
    ("[03.05 06:07:08] app.exe - ", {"program": "app.exe"}),
    ("E0305 06:07:08.000000      17 main.go:12] ", {"level": "E"}),
    ("[Tue Mar 05 06:07:08 2024] [error] ", {"level": "error"}),
    ("2024-03-05 06:07:08,000 INFO [IPC 5 on 6] org.x.App: ", {"thread": "IPC 5 on 6", "logger": "org.x.App"}),
    ("2024-03-05 06:07:08,000 - WARN  [Peer[id=1]/0:Vote@7] - ", {"thread": "Peer[id=1]/0:Vote@7"}),
    ("2024-03-05 06:07:08, Info                  CBS    ", {"logger": "CBS"}),
    ("api.log.1 2024-03-05 06:07:08.000 25 INFO nova.api ", {"pid": 25, "logger": "nova.api"}),
    ("2024-03-05 06:07:08,000 - app - ERROR - ", {"logger": "app", "level": "ERROR"}),
    ("2024-03-05 06:07:08.000 [main] DEBUG c.e.App - ", {"thread": "main", "logger": "c.e.App"}),
    ("2024-03-05 06:07:08.000  INFO 12 --- [  main] c.e.App    : ", {"pid": 12, "logger": "c.e.App"}),
    ("2024/03/05 06:07:08 [error] ", {"level": "error"}),
    ("ERROR [main] 2024-03-05 06:07:08,000 ", {"thread": "main"}),
    ("2024-03-05 06:07:08,000 ", {}),
]


@pytest.mark.parametrize(("head", "fields"), HEADS)
def test_headers_become_columns(read, head, fields):
    events = read(f"{head}{SAID}\r\n{head}all is well again now, it seems\r\n", "app.txt")
    row = events.frame.row(0, named=True)
    assert (events.event, row["message"], len(events)) == ("message", SAID, 2)
    assert f"{row['time']:%m-%d %H:%M:%S}" == "03-05 06:07:08"
    assert {name: row[name] for name in fields} == fields


def test_two_digit_years_come_first_in_spark_logs(read):
    assert read("17/06/09 20:10:40 INFO a.B: it began\n", "a.log").frame["time"][0] == datetime(2017, 6, 9, 20, 10, 40)


def test_access_logs_and_logfmt(read):
    events = read('10.0.0.1 - bob [05/Mar/2024:06:07:08 +0100] "GET /a HTTP/1.1" 404 12 "-" "curl"\n', "access.log")
    assert events.frame.select("message", "status", pl.col("time").dt.hour()).row(0) == ("GET /a HTTP/1.1", 404, 5)
    events = read('ts=2024-03-05T06:07:08Z level=info msg="it is t=1" n=2\n', "app.log")
    assert events.frame.select("message", "level").row(0) == ("it is t=1 n=2", "info")


def test_a_stack_trace_is_one_event(read):
    trace = "It failed\njava.io.IOException: no\n" + "\tat a.B.c(B.java:1)\n" * 9 + "Caused by: x"
    events = read(
        gzip.compress(f"banner\n2024-03-05 06:07:08 ERROR {trace}\n2024-03-05 06:07:09 INFO ok\n".encode()), "a.gz"
    )
    assert events.frame["message"].to_list() == ["banner", trace, "ok"]
    assert events.origin.lines["line"].to_list() == [1, 2, 14]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.datetimes(datetime(2019, 10, 1), datetime(2020, 3, 1)), st.lists(st.integers(0, 90), min_size=1, max_size=8))
def test_dates_without_a_year_stay_in_order(tmp_path_factory, start, days):
    times = [start.replace(microsecond=0) + timedelta(sum(days[: n + 1])) for n in range(len(days))]
    path = tmp_path_factory.mktemp("logs") / "syslog"
    path.write_text("".join(f"{time:%b %e %H:%M:%S} web app: hello there\n" for time in times))
    os.utime(path, (0, times[-1].replace(tzinfo=UTC).timestamp()))
    assert tm.read(path).frame["time"].to_list() == times


def test_rotated_files_are_all_read_oldest_first(save, tmp_path):
    save(gzip.compress(b"Dec 30 00:00:00 web app: a\n"), "syslog.2.gz")
    save("Dec 31 00:00:00 web app: b\nJan  1 00:00:00 web app: c\n", "syslog.1")
    save("Jan  9 00:00:00 web app: d\n", "syslog")
    save("", "empty.log")
    for file in tmp_path.iterdir():
        os.utime(file, (0, datetime(2025, 1, 3, tzinfo=UTC).timestamp()))
    frame = tm.read(tmp_path).frame
    assert frame["message"].to_list() == list("abcd")
    assert frame["time"].max() - frame["time"].min() == timedelta(10)


def test_the_journal(read):
    common = {"__CURSOR": "s=1", "__REALTIME_TIMESTAMP": "1709618828000000", "PRIORITY": "3", "_PID": "7"}
    records = [common | {"MESSAGE": said, "CODE": ["a", "b"]} for said in ("hi", [104, 111], None)]
    text = "\n".join(map(json.dumps, records))
    frame = read(text, "journal.json").frame
    assert frame["message"].to_list() == ["hi", "ho", ""]
    assert frame.select("time", "level", "pid").row(0) == (datetime(2024, 3, 5, 6, 7, 8, tzinfo=UTC), "err", 7)
    with pytest.raises(tm.InputError, match="line 3"):
        read(text[:-5], "journal.json")


def test_what_a_crash_leaves_in_a_log(read):
    events = read(b"Mar  5 06:07:08 web app: a\x81\n\0\0\0Mar  5 06:07:09 web app: b\n", "syslog")
    assert events.frame["message"].to_list() == ["a\ufffd", "b"]


def test_a_key_may_change_its_kind_in_a_log(read):
    records = [{"level": "info", "msg": "hi", "err": err} for err in ({"a": 1}, "no")]
    assert read("\n".join(map(json.dumps, records)), "a.jsonl").frame["err"].to_list() == ['{"a": 1}', "no"]


def test_json_lines(read):
    records = [{"ts": 1709618828.5 + n, "level": "info", "msg": "hi", "req": {"id": n % 2}} for n in range(4)]
    events = read("\n".join(map(json.dumps, records)), "app.jsonl", by="req.id")
    assert (events.event, events.time, events.time_unit, events.by) == ("msg", "ts", "s", "req.id")
    assert events.frame["msg"].to_list() == ["hi"] * 4


@pytest.mark.parametrize(
    "text",
    [
        "time level cpu\n" + "".join(f"2024-03-05T06:07:0{n} INFO {n}\n" for n in range(9)),
        "".join(f"2024-03-05T06:07:0{n}\tweb one\t{n}\n" for n in range(9)),
        "".join(f"2024-03-05T06:07:0{n}\tINFO\t{n}\t0.5\n" for n in range(9)),
        "".join(f"{n} {n + 1} 3\n" for n in range(9)),
        "".join(json.dumps({"ts": 1709618828 + n, "cpu": n / 2, "message": "ok"}) + "\n" for n in range(9)),
    ],
)
def test_metrics_are_no_log(read, text):
    assert read(text, "metrics.log").shape == "series"


def test_sequences_with_and_without_ids(read):
    events = read("b_1,5 22 5\r\nb_2,5 9 9\r\n", "train")
    assert events.frame.rows()[2:4] == [("b_1", 5), ("b_2", 5)]
    events = read("open read read read close\n\nopen open\n", "calls.txt")
    assert events.frame["session"].unique(maintain_order=True).to_list() == ["calls:1", "calls:3"]
    assert events.origin.lines["line"][-1] == 3


def test_folders_name_the_label_and_family(save, tmp_path):
    save("3 4 3", "set/Attack_Data_Master/Web_Shell_2/a.txt")
    save("5 6", "set/Training_Data_Master/b.txt")
    with tarfile.open(tmp_path / "set.tar.xz", "w:xz") as archive:
        archive.add(tmp_path / "set", "set")
    events = tm.read(tmp_path / "set.tar.xz")
    assert events.frame.equals(tm.read(tmp_path / "set").frame)
    assert events.frame.drop("event").unique(maintain_order=True).rows() == [("a", 1, "Web_Shell"), ("b", 0, "normal")]
    assert events.place(3).endswith("set.tar.xz/set/Training_Data_Master/b.txt, line 1")
    assert (events.types, tm.read(tmp_path / "set", label="family").types) == ({"family": "id"}, {"label": "id"})
    save("3 4 " * 20, "set/Attack_Data_Master/Web_Shell_2/a.txt")
    save("what, is; this?", "set/Training_Data_Master/c.txt")
    with pytest.raises(tm.InputError, match=r"c\.txt, line 1"):
        tm.read(tmp_path / "set")


@pytest.mark.parametrize(("cell", "expected"), [("5 222 5", [5, 222, 5]), ('"[E5,E22]"', ["E5", "E22"])])
def test_lists_written_in_a_cell(read, cell, expected):
    events = read(f"BlockId,Features\nb1,{cell}\n", event="Features")
    assert (events.by, events.frame["Features"].to_list()) == ("BlockId", expected)


def test_a_project_folder_is_no_label(read):
    assert read("1 2 3\n4 5\n", "anomaly-detection/calls.txt").label is None


def test_a_column_of_lists(tmp_path):
    pl.DataFrame({"id": ["a", "b"], "label": [0, 1], "events": [[1, 2], [3]]}).write_parquet(
        path := tmp_path / "a.parquet"
    )
    events = tm.read(path)
    assert (events.by, events.label, events.frame.rows()) == ("id", "label", [("a", 0, 1), ("a", 0, 2), ("b", 1, 3)])


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_a_written_family_still_gives_no_label_away(save, tmp_path, name):
    save("3 4 3", "set/attack/a.txt")
    save("5 6", "set/normal/b.txt")
    tm.write(tm.read(tmp_path / "set"), tmp_path / name)
    assert tm.read(tmp_path / name, shape="events", by="session").types == {"family": "id"}


def test_parquet_keeps_given_types_and_hides_a_former_label(tmp_path):
    frame = pl.DataFrame({"event": list("abab"), "signer": list("xxyy"), "bad": [0, 1, 0, 1], "worse": [0, 0, 0, 1]})
    tm.write(tm.Events(frame, label="bad", types={"signer": "id"}), path := tmp_path / "a.parquet")
    assert tm.read(path, label="worse").types == {"signer": "id", "bad": "id"}


def test_other_spaces_in_a_header(read):
    lines = [f"Mar  5 06:07:0{n} web app: step {n}" for n in range(4)]
    lines[2] = lines[2].replace(" ", "\u00a0")
    assert read("\n".join(lines), "syslog").frame["message"].to_list() == [f"step {n}" for n in range(4)]


def test_lines_of_another_layout_are_events_of_their_own(read):
    usual = "2024-03-05 06:07:08 INFO all is well\n" * 400
    events = read(usual + "2024-03-05 06:07:09 AUDIT key read\n  by me\nMar  5 06:07:10 web app: gone\n", "app.log")
    assert events.frame.select(pl.col("time").dt.second(), "message").rows()[-3:] == [
        (8, "all is well"),
        (9, "AUDIT key read\n  by me"),
        (None, "gone"),
    ]
    assert "from line 401" in events.origin.notes[0]


RUNS = [[5, 22, 5, 5], [5, 9], [22, 5, 26], [5, 22, 11, 9, 3]]


@pytest.mark.parametrize("top", ["", "Block report\n\n", "# Exported: 2024\nsep=,\n", "Report,\n,\n"])
@pytest.mark.parametrize(
    ("form", "mark"),
    [
        *[("{1}", mark) for mark in (" ", ",", ";", "\t", "\u00a0")],
        *[(form, " ") for form in ('"{1}"', "{1},", "b{0};{1}", "b{0}\t{1}", '"b{0}","{1}"', " b{0} ,{1},")],
        ("[{1}]", ", "),
        ("b{0},{1}", ","),
    ],
)
def test_sequences_as_people_write_them(read, top, form, mark):
    events = read(top + "".join(form.format(n, mark.join(map(str, run))) + "\n" for n, run in enumerate(RUNS)), "s.txt")
    sessions = events.frame.group_by("session", maintain_order=True).agg("event")
    assert sessions["event"].to_list() == RUNS
    assert (sessions["session"][0] == "b0") == ("{0}" in form)


@pytest.mark.parametrize(
    "text", ["1,2,3\n4,5,\n6,,\n7,8,9\n", "a b c\n1 2 3\n4 5\n6\n", "a,b,c\n1,2,3\n4,5\n6\n", "x,1,2\ny,3,4\nz,5,6\n"]
)
def test_tables_with_holes_are_no_sequences(text):
    assert not are_sequences(text)


def test_plain_lines_in_a_json_log_are_events(read):
    record = json.dumps({"time": "2024-03-05T06:07:08Z", "level": "info", "msg": "hi"}) + "\n"
    events = read(f"Starting\n{record * 3}panic: no\n\tmain.go:3\n{record * 2}{record[:8]}", "app.log")
    assert events.frame["msg"].to_list() == ["Starting", *["hi"] * 3, "panic: no\n\tmain.go:3", "hi", "hi", record[:8]]
    assert (events.origin.lines["line"].to_list(), events.frame[events.time].count()) == ([1, 2, 3, 4, 5, 7, 8, 9], 5)


def test_a_mangled_request_stands_alone(read):
    line = '10.0.0.1 - bob [05/Mar/2024:06:07:08 +0100] "GET /a HTTP/1.1" 404 12\n'
    assert read(f"{line}junk\n{line}", "access.log").frame["message"][1] == "junk"
