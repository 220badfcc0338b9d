"""Range queries, a page at a time."""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from telemend.formats.prometheus import replies
from telemend.formats.prometheus.endpoint import Endpoint, TooMuchError, UnavailableError
from telemend.support.errors import InputError

Queries = str | Sequence[str] | Mapping[str, str]
OWN_PARAMS = ("query", "start", "end", "step")
FIRST_POINTS, MOST_POINTS = 100, 10_000  # Prometheus refuses over 11,000 points a series
PAGE_SAMPLES = 250_000
PAUSES = (0.5, 2.0, 5.0)


class UnanswerableError(InputError):
    """The query is sound, but cannot be worked out for these times."""


def named(queries: Queries) -> list[tuple[str | None, str]]:
    """Each query's name, if it is given as in `cpu=rate(...)`, and its PromQL."""
    if isinstance(queries, Mapping):
        pairs: list[tuple[str | None, str]] = [(str(name), text) for name, text in queries.items()]
    else:
        texts = [queries] if isinstance(queries, str) else queries
        found = [re.fullmatch(r"(?s)(?:\s*([^\W\d][\w.:-]*)\s*=(?![=~]))?(.*)", str(text)) for text in texts]
        pairs = [(each[1], each[2].strip()) for each in found if each]
    if not pairs or not all(text for _, text in pairs):
        raise InputError("say what to read from Prometheus with query= or --query, such as 'load=node_load1'")
    return pairs


@dataclass
class Server:
    """`pauses` are the seconds before each new try. `warnings` collects those of the replies."""

    endpoint: Endpoint
    queries: list[tuple[str | None, str]]
    pauses: Sequence[float] = PAUSES
    warnings: dict[str, None] = field(default_factory=dict)
    answered: set[str] = field(default_factory=set)
    page_points: int = FIRST_POINTS
    most_points: int = MOST_POINTS

    def size_up(self, point: int) -> int:
        """How many series there are at a recent point. Pages are sized for them, however empty the older ones are."""
        count = sum(len(self._samples(name, text, range(point, point + 1))) for name, text in self.queries)
        self.most_points = min(self.most_points, max(PAGE_SAMPLES // max(count, 1), 1))
        self.page_points = min(self.page_points, self.most_points)
        return count

    def pages(self, points: range) -> Iterator[pl.DataFrame]:
        if len(points) > FIRST_POINTS:
            self.size_up(points[-1])
        while points:
            samples, count = self.page(points)
            points = points[count:]
            yield samples

    def page(self, points: range) -> tuple[pl.DataFrame, int]:
        """The samples of as many of the first points as suit one reply, and how many that is."""
        while True:
            asked = points[: self.page_points]
            try:
                samples = pl.concat(self._samples(name, text, asked) for name, text in self.queries)
                break
            except TooMuchError:
                if len(asked) == 1:
                    raise
                self.page_points = self.most_points = (len(asked) + 3) // 4
        # An empty stretch says nothing of how many series follow it, so pages grow gradually.
        fitting = PAGE_SAMPLES * len(asked) // max(len(samples), 1)
        self.page_points = max(min(fitting, self.most_points, max(16 * len(asked), self.page_points)), 1)
        return samples, len(asked)

    def _samples(self, name: str | None, text: str, points: range) -> pl.DataFrame:
        asked = {"query": text, "start": points[0] / 1000, "end": points[-1] / 1000, "step": f"{points.step}ms"}
        others = {key: value for key, value in self.endpoint.params if key not in OWN_PARAMS}
        reply = self._patiently(others | asked)
        frame, warnings = replies.samples(self.endpoint.address, reply, name, text * (len(self.queries) > 1))
        self.warnings |= dict.fromkeys(map(self.endpoint.scrubbed, warnings[:20]))
        # Caching proxies move a range to multiples of its step. Each point still belongs to one page.
        frame = frame.filter(pl.col("time").is_between((points[0] - points.step) * 10**6, points[-1] * 10**6, "right"))
        if len(frame):
            self.answered.add(text)
        return frame

    def _patiently(self, form: dict[str, Any]) -> Any:
        for pause in self.pauses:
            try:
                return self._reply(form)
            except UnavailableError:
                time.sleep(pause)
        return self._reply(form)

    def _reply(self, form: dict[str, Any]) -> Any:
        status, body = self.endpoint.post("/api/v1/query_range", data=form)
        try:
            reply = dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            reply = {}
        if status == 200 and reply.get("status") == "success":
            return reply
        address = self.endpoint.address
        problem = self.endpoint.scrubbed(str(reply.get("error") or f"status {status}"))
        if reply.get("errorType") == "timeout" or re.search("too many samples|maximum resolution", problem):
            raise TooMuchError(f"{address}: {problem}; select fewer series")
        if status in (408, 429) or status >= 500 or (status == 200 and not reply and body.startswith(b"{")):
            raise UnavailableError(f"{address}: the server cannot answer now ({problem}); try again later")
        if "error" not in reply:
            raise InputError(f"{address}: this is not Prometheus' API ({problem}); give the server's base address")
        kind = UnanswerableError if status == 422 else InputError
        raise kind(f"{address}: {problem}; mend the query {form['query'][:200]!r}")
