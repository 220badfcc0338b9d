"""Ways to push data through a stream, and to compare the outcome with a batch's."""

import json
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, settings
from polars.testing import assert_frame_equal

from telemend.tasks import model_file
from telemend.tasks.streaming.ledger import plain


def examples(count):
    return settings(derandomize=True, deadline=None, max_examples=count, database=None, phases=[Phase.generate])


def size_of(stream, folder):
    model_file.write(folder / "state", stream.state())
    return (folder / "state").stat().st_size


def chunks(data, cuts):
    edges = sorted([0, *(min(cut, len(data)) for cut in cuts), len(data)])
    return [data.take(np.arange(start, stop)) for start, stop in pairwise(edges)]


def streamed(detector, parts, restarts=(), path=None, **settings):
    """Every step. Before the chunks numbered in `restarts`, the stream is saved and restored."""
    stream, steps = detector.stream(**settings), []
    for number, part in enumerate(parts):
        if number in restarts:
            model_file.write(path, stream.state())
            stream = detector.stream(model_file.read(path), **settings)
        steps.append(stream.push(part))
    steps.append(stream.finish())
    assert not stream.open
    return steps


def rows_of(steps):
    return pl.concat([step.rows for step in steps], how="vertical_relaxed").sort("row")


def changes_of(steps, state):
    return [change for step in steps for change in step.changes if change["state"] == state]


def assert_close(ours, theirs):
    if isinstance(theirs, dict):
        for name, value in theirs.items():
            assert_close(ours[name], value)
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    else:
        assert ours == (pytest.approx(theirs, rel=1e-4, abs=1e-6) if isinstance(theirs, float) else theirs), (
            ours,
            theirs,
        )


def assert_as_batch(steps, found):
    rows, expected = rows_of(steps), found.frame.drop("entity_score", "entity_alarm", strict=False)
    assert rows["row"].to_list() == list(range(len(expected)))
    assert_frame_equal(rows.drop("row"), expected, rel_tol=1e-4, abs_tol=1e-6)
    opened, closed = (changes_of(steps, state) for state in ("open", "closed"))
    assert sorted(own["id"] for own in opened) == sorted({own["id"] for own in closed})
    json.dumps(opened + closed, allow_nan=False)

    def ordered(incidents):
        return sorted(incidents, key=lambda own: (own["first_row"], own.get("whole")))

    incidents = plain(found.incidents.drop("rank").to_dicts())
    for line in (line for own in incidents if own.get("whole") for line in own["lines"]):
        del line["text"]  # by a session's end, a stream has only its lines' templates
    assert_close(ordered(closed), ordered(incidents))
