"""Templates of log lines: their constant text, with `<*>` for each variable part.

A masked line is a skeleton of plain words and punctuation, with slots for all its other words. Lines with one skeleton
share a template if they agree in enough words; if not, they are split by the slot that varies least, and asked again.
Only the set of distinct lines counts, so neither their order nor their repeats change the result.
"""

import numpy as np
import polars as pl

from telemend.data.templates_masks import WILD, WORD, masked
from telemend.data.templates_words import PLAIN

# Slots are variable if each takes this many values, and there are this many constant words for each of them.
EVIDENCE = {2: 3, 4: 2, 10: 1, 100: 0.1, 1000: 0}
# Single letters, names in code (getOrder, NullPointerException) and long inflected words are no values.
_TELLING = r"^(?:.|\w*\p{Ll}{2}\p{Lu}\p{Ll}{2}\w*|\p{L}{5,}(?:ing|ed|ion|ment|able|ly))$"


def mine(lines: pl.Series) -> pl.Series:
    """The template of each line."""
    shapes, numbers = masked(lines)
    tokens = _tokens(shapes)
    variable = _variable_slots(tokens).with_columns(wild=pl.lit(WILD))
    tokens = tokens.join(variable, on=["shape", "place"], how="left", maintain_order="left")
    texts = tokens.group_by("shape", maintain_order=True).agg(pl.coalesce("wild", "token").str.join())
    templates = texts.to_series(1).unique().sort()
    # A line may fit a template with fewer wildcards than the one that it helped to make.
    return templates.gather(_matched(shapes, templates)).gather(numbers).alias(lines.name)


def match(lines: pl.Series, templates: pl.Series) -> np.ndarray:
    """The number of each line's template, or `len(templates)` where none fits. A template matches itself."""
    shapes, numbers = masked(lines)
    codes = _matched(shapes, templates)[numbers.to_numpy()]
    if (written := lines.str.contains(WILD, literal=True)).any():
        rows = written.arg_true().to_numpy()
        own = lines.gather(rows).replace_strict(templates, range(len(templates)), default=-1).to_numpy()
        codes[rows[own >= 0]] = own[own >= 0]
    return codes


def _tokens(shapes: pl.Series) -> pl.DataFrame:
    """A row for each word of each shape, and for the text between words."""
    found = shapes.str.extract_all(rf"<\*>|{WORD}|[^\p{{L}}_<]+|<").to_frame("token").with_row_index("shape")
    tokens = found.with_columns(place=pl.int_ranges(pl.col("token").list.len(), dtype=pl.UInt32))
    tokens = tokens.explode("token", "place", empty_as_null=True).fill_null("").fill_null(0)
    distinct = tokens["token"].unique()
    words = distinct.filter(distinct.str.contains(r"^[\p{L}_]"))
    unusual = words.filter(~words.str.to_lowercase().is_in(PLAIN) & ~words.str.contains(_TELLING))
    token = pl.col("token")
    tokens = tokens.with_columns(
        word=token.is_in(words.implode()), slot=token.is_in(unusual.implode()) | (token == WILD)
    )
    return tokens.with_columns(mark=pl.concat_str("place", "token", separator=" ").hash())


def _skeletons(tokens: pl.DataFrame) -> pl.DataFrame:
    """A hash of each shape without what is in its slots, and the number of words in that."""
    fixed = pl.when("slot").then(pl.col("place").hash()).otherwise("mark")
    parts = tokens.select("shape", skeleton=fixed, plain=pl.col("word") & ~pl.col("slot"))
    return parts.group_by("shape").sum()


def _variable_slots(tokens: pl.DataFrame) -> pl.DataFrame:
    slots = tokens.filter("slot").join(_skeletons(tokens).rename({"skeleton": "group"}), on="shape")
    slots, found = slots.drop("token", "slot"), [slots.select("shape", "place").clear()]
    while len(slots):
        places = slots.group_by("group", "place").agg(pl.first("plain", "word"), values=pl.n_unique("mark"))
        varying = places.filter(pl.col("values") > 1).sort("values", "place")
        constant = places.group_by("group").agg(
            words=pl.first("plain") + (pl.col("word") & (pl.col("values") == 1)).sum()
        )
        groups = varying.group_by("group").agg(pl.first("values"), pl.len(), split=pl.first("place"))
        enough = (
            (pl.col("values") >= values) & (pl.col("words") >= words * pl.col("len"))
            for values, words in EVIDENCE.items()
        )
        groups = groups.join(constant, on="group").select("group", "split", settled=pl.any_horizontal(enough))
        settled = varying.join(groups.filter("settled"), on="group").select("group", "place")
        found.append(slots.join(settled, on=["group", "place"]).select("shape", "place"))
        slots = slots.join(groups.filter(~pl.col("settled")).select("group", "split"), on="group")
        parts = slots.filter(pl.col("place") == pl.col("split")).select(
            "shape", group=pl.struct("group", "mark").hash()
        )
        slots = slots.drop("group", "split").join(parts, on="shape")
    return pl.concat(found)


def _matched(shapes: pl.Series, templates: pl.Series) -> np.ndarray:
    """Each shape is looked up once for each set of wildcard places that templates with its skeleton have."""
    own, known = _tokens(shapes), _tokens(templates)
    kept = pl.col("slot") & (pl.col("token") != WILD)
    keys = known.group_by("shape").agg(place=pl.col("place").filter(kept), key=pl.col("mark").filter(kept).sum())
    keys = keys.join(_skeletons(known), on="shape").rename({"shape": "code"})
    keys = keys.with_columns(form=pl.col("place").hash(), size=pl.col("place").list.len())
    keys = keys.with_columns(text=templates.gather(keys["code"]))
    forms = keys.select("skeleton", "form", "place").unique(["skeleton", "form"])
    asked = _skeletons(own).join(forms, on="skeleton").explode("place", empty_as_null=True)
    asked = asked.join(own.select("shape", "place", "mark"), on=["shape", "place"], how="left")
    asked = asked.group_by("shape", "skeleton", "form").agg(key=pl.sum("mark"))
    fits = (
        asked.join(keys.drop("place"), on=["skeleton", "form", "key"]).sort("size", "text").unique("shape", keep="last")
    )
    codes = np.full(len(shapes), len(templates), np.int32)
    codes[fits["shape"].to_numpy()] = fits["code"].to_numpy()
    return codes
