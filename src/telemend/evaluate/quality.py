"""Whether synthetic rows are new and realistic. Real rows, in samples of the same size, show what is good."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from telemend.evaluate import matching
from telemend.evaluate.figures import INVENTS, UNJUDGED, Figure, judged, share_margin
from telemend.measures import copying, synthetic

MOST_ROWS, MOST_PROBES, MOST_TOLD = 5000, 2000, 1000
MOST_AXES, RESHUFFLES = 1000, 8
# A faithful generator adds its own sampling noise to that of its training rows, which is worth about this much.
SLACK = 1.2


def quality(
    train: pl.DataFrame, unseen: pl.DataFrame | None, made: pl.DataFrame, kinds: Mapping[str, str], seed: int = 0
) -> list[Figure]:
    """Without `unseen`, training rows stand in for them, each one judged against the others."""
    (seen, fresh, drawn), discrete = matching.cells([train, train.clear() if unseen is None else unseen, made], kinds)
    rng = np.random.default_rng(seed)
    drawn, held = _some(drawn, MOST_ROWS, rng), None if unseen is None else fresh
    return [
        *_variety(seen, held, drawn, rng),
        *_fidelity(seen, held, drawn, discrete, np.array(list(kinds)), rng),
        *_copying(seen, held, drawn, discrete, rng),
    ]


def _some(rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return rows[rng.choice(len(rows), min(most, len(rows)), replace=False)]


def _variety(train: np.ndarray, unseen: np.ndarray | None, made: np.ndarray, rng: np.random.Generator) -> list[Figure]:
    real = train if unseen is None else unseen
    new = synthetic.novelty(made, train)
    usual = synthetic.diversity(train) if unseen is None else synthetic.novelty(unseen, train)
    margin, size = share_margin(new, usual, (len(made), len(real))), min(len(made), len(real))
    varied, natural = (synthetic.diversity(_some(side, size, rng)) for side in (made, real))
    leeway = 1.5 * share_margin(varied, natural, (size, size))  # rows stop being single in pairs
    repeats, narrow, wide = "repeats training rows", "repeats itself", "varies more than real rows"
    return [
        judged("novelty", new, usual, [(new < usual - margin, repeats), (new > usual + margin + 0.1, INVENTS)]),
        judged(
            "diversity",
            varied,
            natural,
            [(varied < natural - leeway, narrow), (varied > natural + leeway + 0.05, wide)],
        ),
    ]


def _fidelity(
    train: np.ndarray,
    unseen: np.ndarray | None,
    made: np.ndarray,
    discrete: np.ndarray,
    names: np.ndarray,
    rng: np.random.Generator,
) -> list[Figure]:
    """Synthetic rows and as many training rows, each against the unseen rows, so that copying gains nothing."""
    train = _some(train, 2 * MOST_ROWS, rng)
    first = np.nan_to_num(train[0], nan=-np.pi)
    varies = (np.nan_to_num(train, nan=-np.pi) != first).any(axis=0)
    varies |= not varies.any()
    reference, discrete, names = train[:, varies], discrete[varies], names[varies]
    if unseen is None:
        train, unseen = np.array_split(train, 2)
    size = min(len(made), len(train))
    made, train, unseen = made[:size], train[:size], _some(unseen, MOST_ROWS, rng)
    place = copying.space(reference, discrete)

    def distance(name: str, view: Callable, measure: Callable[[np.ndarray, np.ndarray], float], fault: str) -> Figure:
        own, real, target = (view(side[:, varies]) for side in (made, train, unseen))
        found, usual, pooled = measure(own, target), measure(real, target), np.concatenate([real, target])
        noise = np.std([measure(*np.split(rng.permutation(pooled), [size])) for _ in range(RESHUFFLES)], ddof=1)
        return judged(name, found, usual, [(found > SLACK * usual + 3 * noise + 1e-9, fault)])

    def columns(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return synthetic.hellinger_by_column(a, b, discrete, reference)

    worst = names[np.argmax(columns(made[:, varies], unseen[:, varies]) - columns(train[:, varies], unseen[:, varies]))]
    figures = [
        distance("hellinger", np.asarray, lambda a, b: columns(a, b).mean(), f"columns differ, most of all {worst}")
    ]
    if (~discrete).sum() > 1:
        figures.append(distance("pcd", lambda rows: rows[:, ~discrete], synthetic.pcd, "correlations differ"))
    if len(names) > 1:
        figures.append(
            distance("rank_pcd", lambda rows: place(rows)[:, :MOST_AXES], synthetic.pcd, "links between columns differ")
        )
    told, usual = (synthetic.tell_apart(side, unseen, int(rng.integers(2**31)), MOST_TOLD) for side in (made, train))
    limit = max(usual, 0.5) + max(0.05, 3 / np.sqrt(4 * min(size, len(unseen), MOST_TOLD)))
    limits = [(told > max(limit, 0.8), "easy to tell from real rows"), (told > limit, "can be told from real rows")]
    return [*figures, judged("tell_apart", told, usual, limits)]


def _copying(
    train: np.ndarray, unseen: np.ndarray | None, made: np.ndarray, discrete: np.ndarray, rng: np.random.Generator
) -> list[Figure]:
    place = copying.space(_some(train, 4 * MOST_ROWS, rng), discrete)
    real = train if unseen is None else unseen
    own = rng.choice(len(real), min(len(real), MOST_PROBES), replace=False)
    made, probes = made[:MOST_PROBES], real[own]
    to_train = (
        copying.nearest(made, train, place),
        copying.nearest(probes, train, place, own if unseen is None else None),
    )
    sizes, (near, usual) = (len(made), len(probes)), map(copying.near_copies, to_train)
    limits = [(near > usual + share_margin(near, usual, sizes), "has copies of training rows, exact or nudged")]
    copies = judged("near_copies", near, usual, limits)
    if unseen is None:
        return [copies, Figure("train_share", None, None, UNJUDGED)]
    chance = len(train) / (len(train) + len(unseen))
    to_unseen = copying.nearest(made, unseen, place), copying.nearest(probes, unseen, place, own)
    share, usual = (copying.train_share(a, b, chance) for a, b in zip(to_train, to_unseen, strict=True))
    fair = max(usual, chance)
    leans = share > fair + share_margin(share, fair, sizes)
    limits = [(leans and share > 0.75 + fair / 4, "hugs the training rows"), (leans, "leans towards the training rows")]
    return [copies, judged("train_share", share, usual, limits)]
