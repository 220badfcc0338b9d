"""HVAE on several sources, with planted anomalies in simulated rows."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from telemend.data.records import Records
from telemend.models.table.hvae import HVAE
from telemend.nn.latents import BLOCKS
from telemend.support.run import Run

ODD = 60  # rows, at the start


def records(**parts):
    sources = tuple(name for name, part in parts.items() for _ in part.T)
    names, width = tuple(map(str, range(len(sources)))), len(sources)
    return Records(np.hstack(list(parts.values())), names, ("real",) * width, (0,) * width, sources=sources)


def fitted(data, job="detect", **settings):
    return HVAE(**{"iterations": 150, "widths": (48, 48), "clusters": 4} | settings).fitted(data, Run(job))


def simulated(rows, seed, odd=0, **widths):
    """Sources that follow one load, but for `noise`. In the odd rows, `a` follows the opposite load."""
    rng = np.random.default_rng(seed)
    load = rng.normal(size=(rows, 1))
    load[:odd] = rng.uniform(0.6, 1.2, (odd, 1)) * rng.choice([-1, 1], (odd, 1))
    parts = {name: load + 0.3 * rng.normal(size=(rows, width)) for name, width in widths.items()}
    parts["a"][:odd] -= 2 * load[:odd]
    if "noise" in parts:
        parts["noise"] = rng.standard_t(4, parts["noise"].shape) * (rng.random(parts["noise"].shape) < 0.5)
    return parts


def auroc(model, data):
    return roc_auc_score(np.arange(len(data)) < ODD, model.judge(data)[0])


@pytest.fixture(scope="module")
def parts():
    return simulated(800, 0, a=3, b=4, c=1), simulated(600, 1, ODD, a=3, b=4, c=1)


@pytest.fixture(scope="module")
def model(parts):
    return fitted(records(**parts[0]))


def test_it_finds_what_no_source_shows_alone(model, parts):
    assert auroc(model, records(**parts[1])) > 0.97
    for name in parts[0]:
        train, test = (records(**{name: own[name]}) for own in parts)
        assert auroc(fitted(train, iterations=60), test) < 0.62
    blame = model.judge(records(**parts[1]))[1][:ODD]
    assert (blame[:, :3].sum(axis=1) > blame[:, 3:].sum(axis=1)).mean() > 0.85


def test_a_wild_cell_takes_the_blame_and_scores_by_its_size(model, parts):
    rows = records(**parts[1])[np.full(3, ODD)]
    rows.values[:, 4] = [8, 50, 1e6]
    scores, blame = model.judge(rows)
    assert (np.diff([model.judge(records(**parts[0]))[0].max(), *scores]) > 0).all()
    assert (blame[:, 4] > 0.5 * blame.sum(axis=1)).all()


@pytest.mark.parametrize("absent", ["a", "c", "ab"])
def test_an_absent_source_counts_neither_way(model, parts, absent):
    usual = records(**parts[1])[ODD:]
    gone = np.isin(usual.sources, list(absent))
    (whole, _), (scores, blame) = model.judge(usual), model.judge(usual.hiding(gone))
    assert abs(np.median(scores) - np.median(whole)) < 0.3
    assert (scores > np.quantile(whole, 0.95)).mean() < 0.09
    assert not blame[:, gone].any()


def test_500_columns_of_noise_do_not_drown_3():
    train, test = simulated(600, 0, a=3, b=3, noise=500), simulated(400, 1, ODD, a=3, b=3, noise=500)
    spiked = simulated(400, 2, a=3, b=3, noise=500)
    spiked["a"][:ODD, 0] += 2.5
    fused, joined = fitted(records(**train)), fitted(replace(records(**train), sources=()), batch=80)
    for rows in (records(**test), records(**spiked)):
        assert auroc(fused, rows) > max(0.93, auroc(joined, rows) + 0.05)


def test_a_category_is_filled_from_a_wide_source_about_as_well_as_by_logistic_regression():
    rng = np.random.default_rng(0)
    classes = rng.integers(5, size=1500)
    text = 0.2 * rng.normal(size=(5, 128))[classes] + rng.normal(size=(1500, 128))
    data = records(fields=classes[:, None], text=text)
    data = replace(data, kinds=("categorical", *data.kinds[1:]), sizes=(6, *data.sizes[1:]))
    guessed = fitted(data[:1000], "fill").impute(data[1000:].hiding(np.arange(129) == 0)).best[:, 0]
    peer = LogisticRegression().fit(text[:1000], classes[:1000]).score(text[1000:], classes[1000:])
    assert (guessed == classes[1000:]).mean() > peer - 0.05


def test_sources_are_drawn_together(parts):
    data = records(**parts[0])
    made = fitted(data, "synth").generate(data.hiding(True), np.random.default_rng(0))
    assert abs(np.corrcoef(made.T) - np.corrcoef(data.values.T)).max() < 0.15


@pytest.mark.parametrize("block", BLOCKS)
def test_any_latent_takes_any_subset_of_sources(parts, block):
    data = records(**parts[0] | {"c": np.full((800, 1), np.nan)})[:100]
    model, rows = fitted(data, latents={block: 3}, iterations=5), data[:3]
    rows.values[0], rows.values[1, :3] = np.nan, np.nan
    found = (*model.judge(rows), *model.embed(rows), model.impute(rows).best, *model.weigh(rows, 4, Run("").rng()))
    assert all(np.isfinite(own).all() for own in found)
    assert model.judge(rows[2:])[0] == pytest.approx(found[0][2:], abs=1e-3)
