"""Detection against known labels."""

from typing import Any

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.labels import anomalous
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.data.timeline import entity_rows
from telemend.evaluate import tables
from telemend.measures import detection as measures
from telemend.support.errors import InputError
from telemend.tasks.detection import Detection
from telemend.tasks.detector import Detector
from telemend.tasks.sessions.result import Surprises
from telemend.tasks.table.findings import Findings
from telemend.tasks.task import as_series


def detect(
    data: Any, train: Any = None, detector: Detector | None = None, *, point_adjust: bool = False
) -> pl.DataFrame:
    """Fit on `train`, or else on `data` without its labels, and judge the detection of `data`.

    A fitted `detector` is used as it is, unless `train` is given. See `judge` for the figures.
    """
    data, detector = data if isinstance(data, Table | Events) else as_series(data), detector or Detector()
    _labels(data)
    if train is not None or not detector.is_fitted:
        detector = detector.clone().fit(data if train is None else train)
    return judge(detector.detect(data), detector.seed, point_adjust)


def judge(found: Detection | Findings | Surprises, seed: int = 0, point_adjust: bool = False) -> pl.DataFrame:
    """A row for the model, and one for random scores that raise as many alarms. Rows of unknown label are left out.

    `vus_pr` and `auc_pr` are means over the entities that have anomalies. `f1` and `false_alarms` (the share of normal
    rows alarmed) judge the alarms themselves. `point_adjusted_best_f1` takes the best threshold on the labels and
    counts a whole anomaly as found if any of its rows is, which flatters even random scores.

    A Table's rows have no spans, so it gets `auroc` and the alarms' `recall` in place of `vus_pr`, and a further row
    for each kind of anomaly that its label names. Events get those figures for single events and for sessions; a
    session is an anomaly if any of its events is, and where labels never change within one, only sessions are judged.
    """
    labels = _labels(found.data)
    if not isinstance(found, Detection):
        if point_adjust:
            raise InputError("point adjustment is for a series, whose anomalies are spans of rows; leave it out")
        return tables.judge(found, labels, seed) if isinstance(found, Findings) else _judge_events(found, labels, seed)
    entities = [rows[~np.isnan(labels[rows])] for rows in entity_rows(found.data).values()]
    order = np.concatenate(entities)

    def figures(name: str, scores: np.ndarray, alarms: np.ndarray) -> dict[str, Any]:
        ranked = [(scores[rows], labels[rows] == 1) for rows in entities if labels[rows].any()]
        row = {
            "scores": name,
            "vus_pr": np.mean([measures.vus_pr(*pair) for pair in ranked]),
            "auc_pr": np.mean([measures.auc_pr(*pair) for pair in ranked]),
            "f1": measures.f1(alarms[order], labels[order] == 1),
            "false_alarms": measures.false_alarm_share(alarms[order], labels[order] == 1),
        }
        if point_adjust:
            adjusted = np.concatenate([measures.point_adjusted(scores[rows], labels[rows] == 1) for rows in entities])
            row["point_adjusted_best_f1"] = measures.best_f1(adjusted, labels[order] == 1).f1
        return row

    chance = np.random.default_rng(seed).permutation(len(labels))
    return pl.DataFrame(
        [
            figures(found.model, found.scores, found.alarms),
            figures("random", chance, chance >= len(labels) - found.alarms.sum()),
        ]
    )


def _judge_events(found: Surprises, labels: np.ndarray, seed: int) -> pl.DataFrame:
    highest, lowest = np.full((2, len(found.per_entity)), np.nan)
    np.fmax.at(highest, found.entities, labels)
    np.fmin.at(lowest, found.entities, labels)
    levels, table = {}, []
    if (highest > lowest).any():
        levels["events"] = labels, found.scores, found.alarms
    if (highest == 0).any():
        levels["sessions"] = highest, found.per_entity["score"].to_numpy(), found.per_entity["alarm"].to_numpy()
    for level, arrays in levels.items():
        marked, scores, alarms = (own[~np.isnan(arrays[0])] for own in arrays)
        chance, truth = np.random.default_rng(seed).permutation(len(marked)), marked == 1
        rivals = {found.model: (scores, alarms), "random": (chance, chance >= len(chance) - alarms.sum())}
        table += [
            {"scores": name, "of": level, "anomalies": int(truth.sum())}
            | {"auroc": measures.auroc(own, truth), "auc_pr": measures.auc_pr(own, truth)}
            | {"recall": raised[truth].mean(), "f1": measures.f1(raised, truth), "false_alarms": raised[~truth].mean()}
            for name, (own, raised) in rivals.items()
        ]
    return pl.DataFrame(table)


def _labels(series: Shape) -> np.ndarray:
    if series.label is None:
        raise InputError("judging a detection needs known anomalies; name their column with label= or --label")
    labels = anomalous(series.frame[series.label]).astype(float)
    if not (labels == 1).any() or not (labels == 0).any():
        raise InputError(f"the label {series.label!r} must mark both normal rows (0) and anomalies (1)")
    return labels
