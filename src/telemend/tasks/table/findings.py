"""What `Detector.detect` returns for a Table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from telemend.data.table import Table
from telemend.data.table_codec import TableCodec
from telemend.tasks.table.alarms import Alarms, as_text, leading
from telemend.tasks.table.batches import batches
from telemend.tasks.table.learner import embedded, offers, weighed

SHOWN = 100  # characters of a text


@dataclass(frozen=True, repr=False)
class Findings(Alarms):
    """`seen` is `data` with the columns of each host's recent behaviour. They start with `host:`, in `blame` too."""

    seen: Table
    codec: TableCodec

    def explain(self, rows: np.ndarray) -> pl.Series:
        owners = self.codec.owners
        names = [name for name in dict.fromkeys(owners) if name in self.blame.columns]
        places, parts = [[at for at, owner in enumerate(owners) if owner == name] for name in names], []
        for some, records in batches(self.codec, self.seen.frame[rows], "Explaining"):
            shares, chosen = leading(self.blame.select(names)[rows[some]].to_numpy())
            suspect = np.zeros(records.values.shape, bool)
            suspect[:, np.concatenate(places)] = chosen.repeat(list(map(len, places)), axis=1)
            usual = self.fitted.expect(records, suspect)
            for index in np.flatnonzero(chosen.any(axis=0)).tolist():
                name, own = names[index], np.flatnonzero(chosen[:, index])
                cells = {"row": own + some.start, "name": name, "share": shares[own, index].astype(float)}
                seen, expected = self.seen.frame[name][rows[some][own]], usual[np.ix_(own, np.array(places[index]))]
                parts.append(
                    pl.DataFrame(cells | {"seen": self._seen(seen), "expected": self._expected(name, expected)})
                )
        return self._gathered(parts)

    def _seen(self, values: pl.Series) -> pl.Series:
        if values.name not in self.codec.extras.texts:
            return as_text(values)
        return values.cast(pl.String).str.replace(rf"(?s)^(.{{{SHOWN}}}).+", "${1}…")

    def _expected(self, name: str, codes: np.ndarray) -> pl.Series:
        """For an address, its network; for a text, nothing."""
        if name in self.codec.types:
            return as_text(self.codec.decode(name, codes[:, 0]))
        return pl.Series(self.codec.extras.codes[name].described(codes), dtype=pl.String)

    def embed(self, rows: np.ndarray) -> pl.DataFrame:
        """These rows' latent position and cluster."""
        return embedded(self.codec, self.seen.frame[rows], self.fitted)

    def likelihood(self, rows: np.ndarray, draws: int = 200) -> pl.DataFrame | None:
        """These rows' `log_likelihood` and `ess`, if the model samples them."""
        return (
            weighed(self.codec, self.seen.frame[rows], self.fitted, draws, 0) if offers(self.fitted, "weigh") else None
        )
