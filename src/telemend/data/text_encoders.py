"""Pretrained sentence encoders, from the extra `text`."""

from functools import cache
from typing import Any

import numpy as np

from telemend.support.errors import InputError
from telemend.support.progress import progress

# A model file may name these without the user's say.
TRUSTED = tuple(
    f"sentence-transformers/{name}"
    for name in ("all-MiniLM-L6-v2", "all-MiniLM-L12-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2")
)
MOST_REMEMBERED, STEP = 50_000, 256


def embeddings(name: str, texts: list[str]) -> np.ndarray:
    """A unit vector for each text. Fitting reads a text several times, so recent ones are remembered."""
    encoder, known = _opened(name)
    if len(known) > MOST_REMEMBERED:
        known.clear()
    if new := sorted(set(texts).difference(known), key=lambda text: (len(text), text)):
        for first in progress(range(0, len(new), STEP), "Encoding text"):
            some = new[first : first + STEP]
            vectors = encoder.encode(some, normalize_embeddings=True, show_progress_bar=False)
            known.update(zip(some, vectors, strict=True))
    return np.array([known[text] for text in texts], np.float32)


@cache
def _opened(name: str) -> tuple[Any, dict[str, np.ndarray]]:
    try:
        from sentence_transformers import SentenceTransformer  # type: ignore[import-not-found, unused-ignore]
    except ImportError as error:
        raise InputError("a text encoder needs an extra; run pip install '.[text]'") from error
    try:
        return SentenceTransformer(name, trust_remote_code=False), {}
    except (OSError, ValueError) as error:
        raise InputError(
            f"the text encoder {name!r} could not be opened ({str(error).partition(chr(10))[0]}); "
            f"give a folder that holds one, or a name such as {TRUSTED[0]}"
        ) from error
