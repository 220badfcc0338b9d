"""HVAE with an encoder for each source against one encoder, on simulated rows: python benchmarks/fusion/latent.py"""

import time
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from telemend.data.records import Records
from telemend.models.table.hvae import HVAE
from telemend.support.run import Run

ROWS, ODD = 1000, 100


def simulated(noise: int, seed: int, odd: int = 0) -> Records:
    """Two sources of 3 columns follow one load. In `odd` rows they disagree, and in as many more one cell is off."""
    rng = np.random.default_rng(seed)
    load = rng.normal(size=(ROWS, 1))
    load[:odd] = rng.uniform(0.6, 1.2, (odd, 1)) * rng.choice([-1, 1], (odd, 1))
    values = np.c_[load + 0.3 * rng.normal(size=(ROWS, 6)), rng.standard_t(4, (ROWS, noise))]
    values[:odd, :3] -= 2 * load[:odd]
    values[odd : 2 * odd, 0] += 2.5
    sources = ("a",) * 3 + ("b",) * 3 + ("noise",) * noise
    return Records(values, sources, ("real",) * len(sources), (0,) * len(sources), sources=sources)


def first_source(rows: Records) -> Records:
    return Records(rows.values[:, :3], rows.names[:3], rows.kinds[:3], rows.sizes[:3], sources=rows.sources[:3])


if __name__ == "__main__":
    forms = {"sources": replace, "concatenated": lambda rows: replace(rows, sources=()), "first alone": first_source}
    for noise, count in ((0, 3), (500, 2)):
        for name, form in list(forms.items())[:count]:
            began = time.process_time()
            model = HVAE().fitted(form(simulated(noise, 0)), Run("detect"))
            seconds = time.process_time() - began
            *kinds, usual = np.split(model.judge(form(simulated(noise, 1, ODD)))[0], [ODD, 2 * ODD])
            found = [roc_auc_score(np.arange(ROWS - ODD) < ODD, np.r_[own, usual]) for own in kinds]
            print(f"{noise} of noise, {name}: disagree {found[0]:.3f}, one cell {found[1]:.3f}, {seconds:.0f} CPU s")
