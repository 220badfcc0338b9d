"""Mode-specific normalisation (Xu et al., 2019): a cell is a mode of its column, and an offset within that mode."""

import warnings
from typing import Self

import numpy as np

from telemend.models.base import State
from telemend.models.table.margins import Margin, packed, unpacked

MODES, LIGHTEST = 10, 0.005
SAMPLE = 500  # quantiles of a column that its mixture is fitted on
POINT_MASS = 0.05  # the share of rows that earns a value a mode of its own
FARTHEST = 240  # on a warped scale, where training's values are within asinh(1e100)
REACH = 4  # standard deviations in an offset of 1


class Modes:
    """Each column has a row for each mode: its centre, deviation, share and place. Categories have no deviation.

    The place is the centre's normal score, or 0 where modes are taken to have no order.
    Where `warps` is above 0, the other modes are on the scale asinh(x / warp), which tames heavy tails.
    """

    def __init__(self, state: State) -> None:
        self.state = {name: state[name] for name in ("modes", "modes.ends", "warps")}
        self.columns, self.warps = unpacked("modes", state), state["warps"]

    @classmethod
    def fit(
        cls, values: np.ndarray, margins: list[Margin], discrete: np.ndarray, nominal: np.ndarray, typed: bool
    ) -> Self:
        columns, warps = [], np.zeros(len(margins))
        for index, (column, margin) in enumerate(zip(values.T, margins, strict=True)):
            shares = margin.upto - margin.below
            few = len(shares) <= MODES and shares.sum() > 0.9
            own = discrete[index] | (typed & (few | (shares >= POINT_MASS)))
            if own.sum() < len(own) and np.isin(column, margin.knots[own]).all():
                own[:] = True  # the other values lie in rows that were left out
            rest = column[~np.isin(column, margin.knots[own])]
            modes = np.c_[margin.knots, np.zeros(len(shares)), shares.clip(1 / len(column))][own]
            if len(rest):
                warps[index] = _warp(rest) if typed else 0
                modes = np.r_[modes, _mixture(_warped(rest, warps[index])) * [1, 1, len(rest) / len(column)]]
            centres = np.where(modes[:, 1] > 0, _plain(modes[:, 0], warps[index]), modes[:, 0])
            columns.append(np.c_[modes, margin.score(centres) * (typed and not nominal[index])])
        return cls(packed("modes", columns) | {"warps": warps})

    def encode(self, values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's mode, drawn by how well it explains the value, and its offset."""
        chosen, offsets = np.zeros(values.shape, np.int64), np.zeros(values.shape, np.float32)
        for index, (modes, warp) in enumerate(zip(self.columns, self.warps, strict=True)):
            points = modes[modes[:, 1] == 0, 0]
            exact = np.isin(values[:, index], points)
            chosen[exact, index] = np.searchsorted(points, values[exact, index])
            if not exact.all():
                centres, deviations, shares, _ = modes[len(points) :].T
                apart = (_warped(values[~exact, index], warp)[:, None] - centres) / deviations
                best = (np.log(shares / deviations) - apart**2 / 2 + rng.gumbel(size=apart.shape)).argmax(axis=1)
                chosen[~exact, index] = len(points) + best
                offsets[~exact, index] = (apart[np.arange(len(best)), best] / REACH).clip(-0.99, 0.99)
        return chosen, offsets

    def decode(self, chosen: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        values = np.empty(chosen.shape)
        for index, (modes, warp) in enumerate(zip(self.columns, self.warps, strict=True)):
            centres, deviations = modes[chosen[:, index], :2].T
            own = centres + REACH * deviations * offsets[:, index].clip(-1, 1)
            values[:, index] = np.where(deviations > 0, _plain(own, warp), centres)
        return values


def _warp(values: np.ndarray) -> float:
    """A small size of the column, past which the scale is logarithmic; or 0 if its tails are light."""
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    sizes = np.abs(values[values != 0])
    heavy = len(sizes) and np.abs(values - middle).max() > 4 * (high - low)
    return max(float(np.quantile(sizes, 0.05)), sizes.max() * 1e-100) if heavy else 0


def _warped(values: np.ndarray, warp: float) -> np.ndarray:
    return np.arcsinh(values / warp) if warp else values


def _plain(values: np.ndarray, warp: float) -> np.ndarray:
    return warp * np.sinh(values.clip(-FARTHEST, FARTHEST)) if warp else values


def _mixture(values: np.ndarray) -> np.ndarray:
    """A variational Gaussian mixture, which leaves the modes that it does not need empty."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    size = min(len(values), SAMPLE)
    sample = np.sort(values)[np.linspace(0, len(values) - 1, size).round().astype(int)]
    centre, scale = sample.mean(), sample.std() or max(abs(sample[0]) * 1e-9, 1e-12)
    most = min(MODES, len(np.unique(sample)), size // 10)
    if most < 2:
        return np.array([[centre, scale, 1]])
    mixture = BayesianGaussianMixture(
        n_components=most,
        covariance_type="spherical",
        weight_concentration_prior=1e-3,
        mean_precision_prior=0.01,  # the default priors make every mode nearly as wide as the column
        covariance_prior=0.02,
        max_iter=50,
        tol=0.1,
        init_params="k-means++",
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit((sample[:, None] - centre) / scale)
    modes = np.c_[centre + scale * mixture.means_, scale * np.sqrt(mixture.covariances_), mixture.weights_]
    return modes[mixture.weights_ > LIGHTEST]
