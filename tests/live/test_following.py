"""Lines that come a few at a time read as the whole file does, through rotations and restarts."""

import gzip
import json
import os
import re
import tempfile
from itertools import count
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.formats.options import Options
from telemend.live import lines as pieces
from telemend.live.files import FileLines
from telemend.live.layout import Layout
from telemend.live.source import Health
from telemend.live.text import TextSource


def clock(n):
    return f"{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}"


def stack(n):
    return "\nTraceback (most recent call last):\n  File 'a.py', line 3\nValueError: no" * (n % 7 == 0)


ZEEK = "#separator \\x09\n#fields\tts\tuid\tid.orig_h\tid.orig_p\tproto\n#types\ttime\tstring\taddr\tport\tenum\n"
TEXTS = {
    "wide.csv": ("time,host,cpu,note\n", lambda n: f"2024-01-01 {clock(n // 2)},h{n % 2},{n if n < 330 else n + 0.5},"),
    "local.csv": ("Zeit;Last\n", lambda n: f"{13 if n < 320 else 1:02}/{1 if n < 320 else 2:02}/2024 {clock(n)};{n},5"),
    "long.csv": ("time,host,metric,value\n", lambda n: f"{1700000000 + n // 6},h{n % 2},m{n % 3},{n}"),
    "keys.jsonl": ("", lambda n: json.dumps({"ts": 1700000000 + n, "cpu": n} | ({"new": 1} if n == 340 else {}))),
    "app.log": ("", lambda n: f"2024-01-01 {clock(n)},001 INFO shop.cart: added item {n} to the cart{stack(n)}"),
    "syslog": ("", lambda n: f"Jan  1 {clock(n)} web{n % 2} sshd[{n}]: Accepted key for user u{n}"),
    "conn.log": (ZEEK, lambda n: f"{1700000000 + n}.5\tC{n}\t10.0.0.{n % 3}\t{1000 + n}\ttcp"),
}


def text_of(name, numbers):
    return "".join(TEXTS[name][1](n) + "\n" for n in numbers)


def append(path, text):
    with path.open("ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


class Follower:
    def __init__(self, path, state=None, shape=None, delay=3600):
        self.health, self.layout, self.parts = Health(lambda _: None), Layout(), []
        self.lines = FileLines(path, self.health, delay)
        self.source = TextSource(self.lines, Options(None, None, [], None, None, None, {}, None, None, None))
        self.source.resume(state, shape, False)

    def poll(self):
        if data := self.source.poll().data:
            self.parts.append(self.layout.conformed(data, {}))

    def rest(self):
        self.lines.delay = 0
        for _ in range(3):
            self.poll()
        self.source.close()
        return pl.concat((part.frame for part in self.parts), how="diagonal_relaxed")


@pytest.mark.parametrize("name", TEXTS)
def test_pieces_of_any_size_read_as_the_whole_file(name, tmp_path):
    append(path := tmp_path / name, TEXTS[name][0] + text_of(name, range(310)))
    follower, rest = Follower(path), text_of(name, range(310, 348))
    for start in range(0, len(rest), size := len(rest) // 5 + 1):  # cut within lines and stack traces
        follower.poll()
        append(path, rest[start : start + size])
    frame, whole = follower.rest(), tm.read(path)
    assert frame.equals(whole.frame.select(own for own in whole.frame if own.count()))
    assert pl.concat(part.origin.lines for part in follower.parts).equals(whole.origin.lines)
    assert not follower.health.counts


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("wide.csv", [b"2024-01-01 01:00:00,h0,many,", b"yesterday,h0,1,", b"a,b,c,d,e,f", b'"', b"\xff\x81\x00"]),
        ("keys.jsonl", [b'{"ts": 17', b"[1]", b'{"cpu": 1}', b"[" * 5000]),
    ],
)
def test_bad_records_are_counted_and_cost_no_good_one(name, bad, tmp_path):
    append(path := tmp_path / name, TEXTS[name][0] + text_of(name, range(310)))
    (follower := Follower(path)).poll()
    for number, line in enumerate(bad, 310):
        append(path, line + b"\n" + text_of(name, [number]).encode())
    assert follower.rest()["cpu"].to_list() == list(range(310 + len(bad)))
    assert follower.health.counts["bad_records"] == len(bad)


def test_a_bad_record_among_the_first_that_no_reader_can_point_to(tmp_path):
    lines = [json.dumps({"ts": 1700000000 + n, "cpu": {"a": 1} if n == 40 else n}) + "\n" for n in range(310)]
    append(path := tmp_path / "m.jsonl", "".join(lines))
    follower = Follower(path, shape="series")
    assert follower.rest()["cpu"].drop_nulls().to_list() == [*range(40), *range(41, 310)]


@pytest.mark.parametrize("size", [1, 40])
@pytest.mark.parametrize("name", ["wide.csv", "app.log"])
def test_times_that_gain_a_zone_are_followed(name, size, tmp_path):
    append(path := tmp_path / name, TEXTS[name][0] + text_of(name, range(310)))
    (follower := Follower(path, delay=0)).poll()
    append(path, text_of(name, range(310, 315)))
    for start in range(315, 355, size):
        append(path, re.sub(r" (\d\d:\d\d:\d\d)(,001)?", r"T\1Z", text_of(name, range(start, start + size))))
        follower.poll()
    frame = follower.rest()
    assert frame["time"].dt.to_string("%T")[-1] == clock(354 // 2 if name == "wide.csv" else 354)
    assert len(frame) >= (354 if size == 40 else 340)  # those that came before it could be told are lost


def test_a_run_of_words_among_numbers_is_no_new_format(tmp_path):
    append(path := tmp_path / "wide.csv", TEXTS["wide.csv"][0] + text_of("wide.csv", range(310)))
    (follower := Follower(path, delay=0)).poll()
    append(path, "2024-01-01 01:00:00,h0,down,\n" * 9 + text_of("wide.csv", range(310, 320)))
    assert follower.rest()["cpu"].to_list() == list(range(320))


def test_a_banner_does_not_settle_the_format_of_a_log_with_times(tmp_path):
    append(path := tmp_path / "app.log", "Starting the shop, version 2\n")
    (follower := Follower(path, delay=0)).source.resume(None, "events", False, is_timed=True)
    follower.poll()
    append(path, text_of("app.log", range(20)))
    assert follower.rest()["time"].count() == 20


def test_a_new_header_may_rename_the_time(tmp_path):
    append(path := tmp_path / "wide.csv", TEXTS["wide.csv"][0] + text_of("wide.csv", range(6)))
    (follower := Follower(path, shape="series", delay=0)).poll()
    path.write_text("timestamp,host,cpu,note\n" + text_of("wide.csv", range(6, 12)))
    assert follower.rest()["time"].count() == 12


def test_an_endless_line_is_skipped(tmp_path):
    append(path := tmp_path / "a.log", b"first\n" + b"x" * (2 * pieces.BATCH_BYTES + 5) + b"\nlast\n")
    lines, seen = FileLines(path, health := Health(lambda _: None), 0), []
    for _ in range(6):
        seen += (waiting := lines.peek())
        lines.take(waiting)
    lines.close()
    assert (seen, lines.number, health.counts["bad_records"]) == ([b"first\n", b"last\n"], 4, 1)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("new", ["2024-01-01 00:00:09,h0,9,\n", "cpu,time,host\n9,2024-01-01 00:00:09,h0\n"])
def test_a_new_file_may_have_a_new_header_or_none(restart, new, tmp_path):
    append(path := tmp_path / "wide.csv", TEXTS["wide.csv"][0] + text_of("wide.csv", range(6)))
    (follower := Follower(path, shape="series", delay=0)).poll()
    path.write_text(new)
    if restart:
        follower.source.close()
        follower = Follower(path, follower.source.state(), "series")
    assert follower.rest().select("host", "cpu").row(-1) == ("h0", 9)
    assert follower.health.counts == {"lost_positions": 1}


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["write", "read", "rename", "copy", "gzip", "restart"]), max_size=14))
def test_no_line_is_lost_or_repeated_by_rotations_and_restarts(moves):
    with tempfile.TemporaryDirectory() as folder:
        path, numbers, ticks, seen = Path(folder, "app.log"), count(), count(1_700_000_000, 10), []

        def stamp(file, moment=None):
            os.utime(file, (moment := moment or next(ticks), moment))

        def write():
            append(path, f"{next(numbers)}\n")
            stamp(path)

        def read():
            lines.take(waiting := lines.peek())
            seen.extend(map(int, waiting))

        write()
        lines = FileLines(path, Health(print), 0)
        read()
        for number, move in enumerate(moves):
            old = path.with_name(f"app.log.{99 - number}")
            if move == "restart":
                lines.close()
                state, lines = lines.state(), FileLines(path, Health(print), 0)
                lines.resume(state)
            elif move == "copy":
                old.write_bytes(path.read_bytes())
                stamp(old)
                path.write_bytes(b"")
            elif move == "gzip":
                (packed := Path(f"{old}.gz")).write_bytes(gzip.compress(path.read_bytes()))
                stamp(packed, path.stat().st_mtime)
                path.unlink()
            elif move == "rename":
                path.rename(old)
            (read if move == "read" else write)()
        for _ in range(len(moves) + 2):
            read()
        lines.close()
        assert seen == list(range(next(numbers)))
