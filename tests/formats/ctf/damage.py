"""Reads damaged traces, and prints what came of it. A process of its own shows crashes and its peak memory.

python -m formats.ctf.damage FOLDER FIRST_SEED LAST_SEED
"""

import json
import re
import resource
import sys
import warnings
from collections import Counter
from pathlib import Path
from random import Random

from formats.ctf.making import any_trace, packetized, save

import telemend as tm
from telemend.support.errors import TelemendWarning

NUMBERS = [0, 1, -1, 3, 7, 65, 128, 2**20, 2**24, 2**31 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 1, 10**30]
WORDS = [b"null", b"true", b"[]", b"{}", b'""', b"1.5", b"struct { }", b"string"]


def damaged_bytes(data, rng):
    start, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 4, 8, 40])
    start = min(start, rng.randrange(18) * 4) if rng.random() < 0.3 else start  # the packet's own sizes and counters
    extreme = (rng.choice(NUMBERS) % 2**64).to_bytes(8, rng.choice(["little", "big"]))
    patch = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size, extreme])
    before, after = data[:start], data[start:]
    return rng.choice([before + patch + after[len(patch) :]] * 5 + [before, before + patch + after])


def damaged_text(text, rng):
    """Most changes keep the syntax, so that they reach the decoder."""
    pattern = rng.choice([rb"\b\d+\b"] * 3 + [rb'"[^"]*"|\w+', rb"\{[^{}]*\}|\[[^][]*\]", rb"[^\w\s]"])
    found = list(re.finditer(pattern, text))
    start, end = rng.choice(found).span()
    others = [str(rng.choice(NUMBERS)).encode()] * 2 + [rng.choice(found)[0]] * 2 + [rng.choice(WORDS), b""]
    return text[:start] + rng.choice(others) + text[end:]


def damaged_trace(seed):
    rng, (maker, files) = Random(seed), any_trace(seed % 50)
    files["metadata"], how = (
        rng.choice([maker.tsdl, maker.fragments])(),
        rng.choice(["stream", "text", "text", "packets"]),
    )
    if how == "packets":
        files["metadata"] = packetized(files["metadata"], 1 + files["metadata"].startswith(b"\x1e"))
    name = "chan_0" if how == "stream" else "metadata"
    for _ in range(rng.randint(1, 3)):
        files[name] = (damaged_text if how == "text" else damaged_bytes)(files[name], rng)
    return files


def main(folder, first, last):
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", TelemendWarning)
    outcomes = Counter()
    for seed in range(int(first), int(last)):
        print("seed", seed, file=sys.stderr)
        try:
            events = tm.read(save(Path(folder, "in"), **damaged_trace(seed)))
            outcomes["read"] += 1
            outcomes["most rows"] = max(outcomes["most rows"], len(events))
            assert events.losses["count"].sum() == events.frame["event"].null_count()
            if seed % 4 == 0:
                tm.write(events, Path(folder, "out"))
        except tm.InputError:
            outcomes["refused"] += 1
    # On Linux getrusage would give the peak of the test runner that started this process, if that is higher.
    if sys.platform == "linux":
        peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({"peak bytes": peak, **outcomes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
