"""What Detector, Filler and Synthesizer share."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import polars as pl

from telemend.data.codec import Codec
from telemend.data.frames import to_frame
from telemend.data.series import Series
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.data.track import Track
from telemend.models import registry
from telemend.models.base import Model
from telemend.support.errors import InputError, unknown, warn
from telemend.support.files import PathLike
from telemend.support.run import Run
from telemend.tasks import model_file
from telemend.tasks.table.learner import Learner

FEW_ROWS = 256


class Task:
    """Follows scikit-learn's habits: settings are kept as given, and what `fit` learns ends in an underscore.

    Args:
        model: A model's name or object; None is "auto".
        seed: The same seed gives the same result, unless there is a time budget.
        device: Where networks run, such as "cpu" or "cuda"; by default a GPU if there is one.
        time_budget: Such as "2m". A network's training is shortened to fit it.
        text_encoder: For a Table's text, the name or folder of a sentence encoder, to read beside hashed n-grams.
    """

    job: ClassVar[str]
    learned: ClassVar[dict[str, type]] = {"codec_": Codec}
    table_learner: ClassVar[Any] = Learner
    codec_: Codec
    learner_: Learner
    model_: Model
    shape_: str

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        seed: int = 0,
        device: str | None = None,
        time_budget: str | float | None = None,
        text_encoder: str | None = None,
    ) -> None:
        self.model, self.seed, self.device, self.time_budget = model, seed, device, time_budget
        self.text_encoder = text_encoder

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise unknown("setting", name, self.get_params())
            setattr(self, name, value)
        return self

    def clone(self) -> Self:
        """The same settings, not fitted."""
        return type(self)(**self.get_params())

    def fit(self, data: Any) -> Self:
        run = Run.starting(self.job, self.seed, self.device, self.time_budget)
        data = data if isinstance(data, Shape) else Series(data)
        model = registry.chosen(self.model, shape := self._shape_of(data), self.job)
        if not len(data):
            raise InputError("there are no rows to learn from")
        if self.text_encoder:
            if self.job == "synth" or not (isinstance(data, Table) and data.texts):
                raise InputError(
                    "a text encoder is for detecting or filling in a table with a text column; leave it out"
                )
            run = replace(run, text_encoder=str(self.text_encoder))
        fresh = self.clone()
        getattr(fresh, f"_fit_{shape}")(model, data, run)
        vars(self).update(vars(fresh), shape_=shape)  # only now, so that a fit that fails changes nothing
        return self

    def _shape_of(self, data: Shape) -> str:
        return data.shape

    def _fit_table(self, model: Model, table: Any, run: Run) -> None:
        self.learner_, self.model_ = self.table_learner.fit(table, model, run)

    def _fit_events(self, model: Model, events: Any, run: Run) -> None:
        raise NotImplementedError

    def _fit_series(self, model: Model, series: Any, run: Run) -> None:
        codec, encoded = Codec.fit(series, whole_gaps=self.job != "detect")
        if (rows := max(len(part.stream.rows) for part in encoded)) < FEW_ROWS:
            warn(f"only {rows:,} rows of history, so the model is small and rough; {FEW_ROWS} or more give a sound one")
        self._learn(model, [part.track for part in encoded], run)
        self.codec_ = codec

    def parts(self) -> dict[str, type]:
        """The dataclass of each thing that `fit` has learned besides the model, by attribute."""
        return {"learner_": self.table_learner} if self.shape_ == "table" else self.learned

    def _learn(self, model: Model, tracks: list[Track], run: Run) -> None:
        self.model_ = model.fitted(tracks, run)

    @property
    def is_fitted(self) -> bool:
        return hasattr(self, "shape_")

    def _fitted_model(self) -> Model:
        if not self.is_fitted:
            raise InputError(f"this {type(self).__name__} has learned nothing yet; call fit first")
        self.model_.device = self.device
        return self.model_

    def embed(self, table: Any) -> pl.DataFrame:
        """For a Table: each row's position in the latent space, `z0`, `z1` and so on, and its `cluster`."""
        model, table = self._fitted_model(), self._as_fitted(table, "table")
        return self.learner_.embed(table, model)

    def similar(self, table: Any, to: int | Mapping[str, Any], count: int = 10) -> pl.DataFrame:
        """For a Table: the rows most like row number `to`, or like a record with any of the columns.

        The nearest come first, each with its `row` and its `distance`, which is 1 for the average row.
        """
        model, table = self._fitted_model(), self._as_fitted(table, "table")
        return self.learner_.similar(table, model, pl.DataFrame([dict(to)]) if isinstance(to, Mapping) else to, count)

    def likelihood(self, table: Any, draws: int = 200) -> pl.DataFrame:
        """For a Table: each row's `log_likelihood` by importance sampling, and the `ess` that its draws were worth."""
        model, table = self._fitted_model(), self._as_fitted(table, "table")
        return self.learner_.likelihood(table, model, draws, int(self.seed))

    def _as_fitted(self, data: Any, needed: str | None = None) -> Any:
        """Later data, in the shape of the training data. A bare frame takes that shape."""
        if needed not in (None, self.shape_):
            raise InputError(
                f"this needs a model that learned from a {needed}, and this one learned from {self.shape_}"
            )
        encoder = self.learner_.codec.extras.encoder if self.shape_ == "table" else None
        if encoder != (self.text_encoder and str(self.text_encoder)):
            raise InputError(
                f"the model needs the text encoder {encoder!r}; if you trust it, name it (text_encoder, --text-encoder)"
                if encoder
                else "the model learned without a text encoder; leave it out, or fit again"
            )
        if not isinstance(data, Shape) and self.shape_ == "table":
            frame, roles = to_frame(data), self.learner_.codec.roles
            time, by, label = (roles[role] if roles[role] in frame.columns else None for role in Table.roles)
            return Table(frame, time=time, by=by, label=label, time_unit=roles["time_unit"])
        data = data if isinstance(data, Shape) else Series(data)
        if (shape := self._shape_of(data)) != self.shape_:
            raise InputError(
                f"the model learned from data of shape {self.shape_!r}, and this is {shape!r}; give both one shape"
            )
        return data

    def save(self, path: PathLike) -> None:
        """Write one file that `telemend.load` opens."""
        self._fitted_model()
        parts = {name: getattr(self, name) for name in self.parts()}
        settings = self.get_params() | {"model": self.model if isinstance(self.model, str | None) else self.model_.name}
        settings["text_encoder"] = self.text_encoder and str(self.text_encoder)
        del settings["device"]  # it belongs to the machine, not to the model
        model = {"name": self.model_.name, "settings": self.model_.settings, "state": self.model_.state}
        model_file.write(
            path, {"job": self.job, "shape": self.shape_, "settings": settings, "model": model, "parts": parts}
        )

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items() if value is not None)
        return f"{type(self).__name__}({given})"


def as_series(data: Any) -> Series:
    if isinstance(data, Shape) and not isinstance(data, Series):
        raise InputError(f"this works on a series, and the data has the shape {data.shape!r}")
    return data if isinstance(data, Series) else Series(data)
