"""Sending incidents to Alertmanager (API v2), from a thread, so that its outages hold up nothing."""

import re
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from telemend.formats.prometheus.endpoint import Endpoint, UnavailableError
from telemend.live.source import Health, State
from telemend.support.errors import InputError

RESEND, LIFETIME, RETRY = 30.0, 240.0, 2.0  # seconds
HOLD = 60.0  # Alertmanager tells nobody of an alert that ends within its group_wait, 30 s by default
MOST_CLOSED, REQUEST_ALERTS = 10_000, 500


class Alertmanager:
    """Holds each incident until its end is delivered: its last `change`, and when it `began`, `fired` and is `due`."""

    def __init__(self, endpoint: Endpoint, labels: Mapping[str, str], health: Health, hold: float = HOLD) -> None:
        if wrong := [name for name in labels if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name)]:
            raise InputError(f"{wrong[0]!r} cannot be an alert's label; use letters, digits and _")
        self._endpoint, self._labels, self._health, self._hold = endpoint, labels, health, hold
        self._alerts: dict[str, State] = {}
        self._lock, self._wake, self._stopped = threading.Lock(), threading.Event(), False
        self._thread = threading.Thread(target=self._work, daemon=True)

    def start(self, saved: list[State]) -> None:
        self._alerts = {own["change"]["id"]: own | {"due": 0} for own in saved}
        self._thread.start()

    def add(self, changes: list[dict[str, Any]]) -> None:
        with self._lock:
            for change in changes:
                before = self._alerts.get(change["id"], {"began": time.time(), "fired": None})
                self._alerts[change["id"]] = before | {"change": change, "due": 0}
        self._wake.set()

    def state(self) -> list[State]:
        with self._lock:
            return list(self._alerts.values())

    @property
    def is_full(self) -> bool:
        """The watcher then waits, and its source keeps the backlog. Open incidents are as few as the entities."""
        alerts = self.state()
        return len(alerts) >= MOST_CLOSED and sum(own["change"]["state"] == "closed" for own in alerts) >= MOST_CLOSED

    @property
    def undelivered(self) -> int:
        return sum(not own["due"] for own in self.state())

    def stop(self) -> None:
        """After a last try."""
        self._stopped = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(2 * self._endpoint.timeout)

    def _work(self) -> None:
        while True:
            is_last = self._stopped
            self._wake.clear()
            try:
                while self._send():
                    pass
            except InputError as error:
                self._health.trouble("alertmanager_errors", error)
            self._health.levels["alerts_undelivered"] = self.undelivered
            if is_last:
                return
            self._wake.wait(RETRY)

    def _send(self) -> bool:
        now = time.time()
        due = list(islice((own for own in self.state() if own["due"] <= now), REQUEST_ALERTS))
        if not due:
            return False
        ends = [self._end(own, now) for own in due]
        status, body = self._endpoint.post("/api/v2/alerts", json=list(map(self._alert, due, ends)))
        if status != 200:
            problem = f"{self._endpoint.address}: {status} {self._endpoint.scrubbed(body.decode(errors='replace'))}"
            raise UnavailableError(f"{problem}; the incidents are kept, and sent again")
        self._health.counts["alerts_sent"] += len(due)
        with self._lock:
            for own, end in zip(due, ends, strict=True):
                name, fired = own["change"]["id"], {"fired": own["fired"] or now}
                if self._alerts[name] is not own:  # it has changed meanwhile
                    self._alerts[name] = self._alerts[name] | fired
                elif end <= now:
                    del self._alerts[name]
                else:
                    self._alerts[name] = own | fired | {"due": min(now + RESEND, end)}
        return True

    def _end(self, own: State, now: float) -> float:
        """An incident that closed during an outage still fires for a while."""
        return now + LIFETIME if own["change"]["state"] == "open" else max(now, (own["fired"] or now) + self._hold)

    def _alert(self, own: State, end: float) -> dict[str, Any]:
        change = own["change"]
        entity = {} if change.get("entity") in (None, "") else {"entity": str(change["entity"])}
        what = change.get("what") or ", ".join(str(column["name"]) for column in change.get("columns") or ())
        words = {
            name: str(change[name]) for name in ("start", "end", "score", "source") if change.get(name) is not None
        }
        summary = ": ".join(filter(None, (*entity.values(), str(what)[:500]))) or "an anomaly"
        return {
            "labels": {"alertname": "TelemendIncident", **self._labels, **entity, "incident": change["id"]},
            "annotations": {"summary": summary, **words},
            "startsAt": datetime.fromtimestamp(min(own["began"], end), UTC).isoformat(),
            "endsAt": datetime.fromtimestamp(end, UTC).isoformat(),
        }
