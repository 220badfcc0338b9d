"""What `evaluate.synth` finds for a Table or Events."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from telemend.data.events import Events
from telemend.data.table import Table
from telemend.evaluate.figures import COPYING, INVENTS, OK, UNJUDGED
from telemend.evaluate.leaks import PREFIX
from telemend.support.errors import listing

FEW = 100


@dataclass(repr=False)
class Assessment:
    """The figures, and the data that they are of.

    Attributes:
        source: The generator's name, or "file" for data that another tool made.
        real: The training data.
        made: The synthetic data that was judged.
        quality: Each `measure`, `synthetic` beside `real`, with a `verdict`, for all `rows` and for the rarest class.
        utility: Each `method` of balancing, its scores on real rows, and its `gain` in F1; or None.
        usefulness: What `utility` comes to, in words.
        compared: How many rows or sessions the smaller side had.
        notes: What was left out, and why.
    """

    source: str
    real: Table | Events
    made: Table | Events
    quality: pl.DataFrame
    compared: int
    utility: pl.DataFrame | None = None
    usefulness: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def verdicts(self) -> list[str]:
        """The findings in a few sentences."""
        leaks = pl.col("measure").str.starts_with(PREFIX)
        copying = pl.col("measure").is_in(COPYING) & (pl.col("verdict") != INVENTS)
        realistic = "Realistic: no measure tells it from real data."
        new = "New: it is not clearly nearer to the training data than real data is."
        if self.compared < FEW:
            realistic, new = (
                f"No sign that it is {own}, on too little data to be sure." for own in ("unrealistic", "copied")
            )
        found = [
            self._faults(~leaks & ~copying, "Not fully realistic") or realistic,
            self._faults(copying, "Not all new") or new,
        ]
        if len(checked := self.quality.filter(leaks)):
            copied = listing(checked.filter(pl.col("verdict") != OK)["measure"].str.strip_prefix(PREFIX))
            found.append(
                f"Identifiers or text were copied: {copied}." if copied else "No identifier or text was copied."
            )
        return [*found, self.usefulness] if self.usefulness else found

    def _faults(self, chosen: pl.Expr, heading: str) -> str | None:
        faults = self.quality.filter(chosen, ~pl.col("verdict").is_in([OK, UNJUDGED]))
        faults = faults.unique("measure", keep="first", maintain_order=True)
        said = [verdict + f" ({rows})" * (rows != "all") for rows, verdict in faults["rows", "verdict"].rows()]
        return f"{heading}: {'; '.join(said)}." if said else None

    def tables(self) -> dict[str, tuple[list[str], list[list[str]]]]:
        """The header and the cells of each table, as people read them."""
        quality = [
            [rows, measure, _number(made), _number(real), verdict]
            for rows, measure, made, real, verdict in self.quality.rows()
        ]
        tables = {"Quality": (self.quality.columns, quality)}
        if self.utility is not None:
            utility = [
                [
                    own["method"],
                    *(_number(own[name], own[f"{name}_sd"]) for name in ("accuracy", "f1", "auc_pr")),
                    _number(own["gain"], own["margin"], "+") if own["verdict"] else "",
                    own["verdict"],
                ]
                for own in self.utility.to_dicts()
            ]
            tables["Utility"] = ["method", "accuracy", "F1", "AUC-PR", "gain in F1", "verdict"], utility
        return tables

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "quality": self.quality.to_dicts(),
            "utility": None if self.utility is None else self.utility.to_dicts(),
            "verdicts": self.verdicts,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=3, fmt_str_lengths=60, tbl_width_chars=140):
            tables = [str(frame) for frame in (self.quality, self.utility) if frame is not None]
        return "\n".join([*tables, *self.verdicts, *self.notes])


def _number(value: float | None, spread: float | None = None, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}.3f}" + ("" if spread is None else f" ± {spread:.3f}")
