"""Scores and the watcher's own health, on /metrics."""

import re
import time
from collections.abc import Iterator

import polars as pl
from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from telemend.live.source import Health
from telemend.support.errors import InputError

MOST_ENTITIES, FORGOTTEN_AFTER = 10_000, 900
COUNTS = {
    "rows": "Rows that were given to the detector.",
    "alarms": "Rows whose score passed their threshold.",
    "incidents": "Incidents that opened.",
    "bad_records": "Lines, rows or samples that could not be used.",
    "late_rows": "Rows that came after a later row of their entity.",
    "source_errors": "Failed attempts to read the source.",
    "source_warnings": "Warnings in the server's replies.",
    "empty_replies": "Replies without any series.",
    "lost_positions": "Times that the file was cut short or replaced, and no copy was found.",
    "alerts_sent": "Alerts that Alertmanager accepted, repeats included.",
    "alertmanager_errors": "Failed attempts to reach Alertmanager.",
    "refits": "Models that were learned after the first.",
    "refit_errors": "Refits that failed.",
    "write_errors": "Failed attempts to write the checkpoint or the scores.",
}
LEVELS = {
    "learning": "1 until there is a model.",
    "refitting": "1 while a new model is being learned.",
    "open_incidents": "Incidents that are open now.",
    "source_up": "Whether the last request to the server was answered.",
    "alerts_undelivered": "Changes that Alertmanager has yet to accept.",
    "last_rows_timestamp_seconds": "When rows last came.",
    "judged_timestamp_seconds": "The data's own time at the latest verdict, if it has a zone.",
    "model_timestamp_seconds": "When the model was learned or loaded.",
    "checkpoint_timestamp_seconds": "When the checkpoint was last written.",
}
VERDICTS = {
    "score": "The score of the entity's latest row; for events and tables, of the worst in its latest batch.",
    "threshold": "The level that this score had to pass.",
    "alarm": "Whether it did.",
}


class Exposition:
    """Serves at `listen`: a port of loopback, or a host and a port."""

    def __init__(self, listen: str, health: Health) -> None:
        self._health, self._latest = health, pl.DataFrame()
        found = re.fullmatch(r"(?:\[?(.*?)\]?:)?(\d{1,5})", listen)
        if not found or int(found[2]) > 65535:
            raise InputError(f"--listen takes a port, or a host and a port such as 0.0.0.0:9712, not {listen!r}")
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._server, _ = start_http_server(int(found[2]), host := found[1] or "127.0.0.1", registry)
        except OSError as error:
            raise InputError(f"cannot listen on {listen} ({error.strerror}); choose another port") from error
        self.url = f"http://{host}:{self._server.server_port}/metrics"

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def show(self, rows: pl.DataFrame, by: str | None, is_series: bool) -> None:
        entity = pl.col(by).cast(pl.String).fill_null("") if by in rows.columns else pl.lit("")
        shown = (pl.col(name).cast(pl.Float64) for name in VERDICTS if name in rows.columns)
        new = rows.select(*shown, entity=entity, heard=time.monotonic())
        new = new if is_series else new.sort("alarm", "score")
        latest = pl.concat([self._latest, new], how="diagonal").unique("entity", keep="last", maintain_order=True)
        self._latest = latest.tail(MOST_ENTITIES)

    def collect(self) -> Iterator[Metric]:
        counts, levels, latest = self._health.counts, self._health.levels, self._latest
        yield from (CounterMetricFamily(f"telemend_{name}", text, counts[name]) for name, text in COUNTS.items())
        for name, text in LEVELS.items():
            if name in levels:
                yield GaugeMetricFamily(f"telemend_{name}", text, levels[name])
        for name, text in VERDICTS.items():
            if name in latest.columns:
                family = GaugeMetricFamily(f"telemend_{name}", text, labels=["entity"])
                recent = latest.filter(pl.col("heard") > time.monotonic() - FORGOTTEN_AFTER)
                for entity, value in recent.select("entity", name).drop_nulls().iter_rows():
                    family.add_metric([entity], value)
                yield family
