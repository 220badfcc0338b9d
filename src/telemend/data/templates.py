"""Templates of log lines: their constant text, with `<*>` for each variable part.

A masked line is a skeleton of plain words and punctuation, with slots for all its other words. Lines with one skeleton
share a template if they agree in enough words; if not, they are split by the slot that varies least, and asked again.
Only the set of distinct lines counts, so neither their order nor their repeats change the result.
"""

import numpy as np
import polars as pl

from telemend.data.templates_masks import RULE_WORDS, TOKEN, WILD, distinct, masked, numberless
from telemend.data.templates_words import OUTCOMES, PLAIN

# Slots are variable if each takes this many values, and there are this many constant words for each of them.
EVIDENCE = {2: 3, 4: 2, 10: 1, 100: 0.1, 1000: 0}
MOST_TEMPLATES, SAMPLE = 50_000, 20_000
_ODD = np.uint64(0x9E3779B97F4A7C15)
FEWEST_WORDS = 2  # of a template that takes in narrower ones
# Single letters, names in code (getOrder, NullPointerException) and long inflected words are no values.
_TELLING = r"^(?:.|\w*\p{Ll}{2}\p{Lu}\p{Ll}{2}\w*|[\p{L}-]{5,}(?:ing|ed|ion|ment|able|ly))$"


def mine(lines: pl.Series) -> pl.Series:
    """The template of each line.

    Of many distinct lines, a sample is mined. Lines that fit none of its templates join it, until there are none.
    """
    text, numbers = numberless(lines)
    taught, unfit = np.zeros(len(text), bool), np.arange(len(text))
    while len(unfit):
        taught[unfit[: max(SAMPLE, 3 * taught.sum())]] = True
        templates = _mined(text.filter(taught))
        if len(templates) > MOST_TEMPLATES:  # free text, which no model takes
            shapes, places = masked(text)
            return shapes.gather(places[numbers]).alias(lines.name)
        codes = _codes(text, templates)
        unfit = np.flatnonzero((codes == len(templates)) & ~taught)
    return templates.gather(_as_written(lines, templates, codes[numbers])).alias(lines.name)


def match(lines: pl.Series, templates: pl.Series) -> np.ndarray:
    """The number of each line's template, or `len(templates)` where none fits. A template matches itself."""
    text, numbers = numberless(lines)
    codes = _as_written(lines, templates, _codes(text, templates)[numbers])
    # A synthetic line may have more wildcards than its template.
    rows = np.flatnonzero((codes == len(templates)) & lines.str.contains(WILD, literal=True).to_numpy())
    if len(rows):
        written, places = distinct(lines.gather(rows), np.arange(len(rows)))
        fits = _fits(_tokens(templates), _tokens(written)).group_by("code").agg(pl.min("shape"))
        own = np.full(len(written), len(templates))
        own[fits["code"].to_numpy()] = fits["shape"].to_numpy()
        codes[rows] = own[places]
    return codes


def _mined(text: pl.Series) -> pl.Series:
    shaped = _tokens(masked(text)[0])
    variable = _variable_slots(shaped.with_columns(slot="unusual")).with_columns(wild=pl.lit(WILD))
    tokens = shaped.join(variable, on=["shape", "place"], how="left", maintain_order="left")
    texts = tokens.group_by("shape", maintain_order=True).agg(pl.coalesce("wild", "token").str.join())
    templates = texts.to_series(1).unique().sort()
    if len(templates) > MOST_TEMPLATES:
        return templates
    # A user called `info` makes a template of its own, which is a case of a wider one.
    own = _tokens(templates)
    wider = _fits(own, own).filter((pl.col("words") >= FEWEST_WORDS) & (pl.col("shape") != pl.col("code")))
    return templates.filter(~pl.int_range(len(templates), eager=True).is_in(wider["shape"].cast(pl.Int64).implode()))


def _codes(text: pl.Series, templates: pl.Series) -> np.ndarray:
    numbers = np.arange(len(text))
    if len(text) > SAMPLE:
        from telemend.data.templates_alike import signatures

        text, numbers = distinct(text, numbers, signatures(text, templates.extend_constant(RULE_WORDS, 1)))
    shapes, places = masked(text)
    return _matched(_tokens(shapes), templates)[places][numbers]


def _as_written(lines: pl.Series, templates: pl.Series, codes: np.ndarray) -> np.ndarray:
    """Filled and synthetic logs have templates for lines, which masking could change."""
    if (written := lines.str.contains(WILD, literal=True)).any():
        rows = written.arg_true().to_numpy()
        own = lines.gather(rows).replace_strict(templates, range(len(templates)), default=-1).to_numpy()
        codes[rows[own >= 0]] = own[own >= 0]
    return codes


def _tokens(shapes: pl.Series) -> pl.DataFrame:
    """A row for each word of each shape, and for the text between words.

    An `unusual` word may make a wildcard, and a wildcard may stand for any word in a `slot`.
    """
    found = shapes.str.extract_all(TOKEN).to_frame("token").with_row_index("shape")
    tokens = found.with_columns(place=pl.int_ranges(pl.col("token").list.len(), dtype=pl.UInt32))
    tokens = tokens.explode("token", "place", empty_as_null=True).fill_null("").fill_null(0)
    tokens = tokens.with_columns(mark=pl.col("token").hash())
    token, lower = pl.col("token"), pl.col("token").str.to_lowercase()
    word, wild = token.str.contains(r"^[\p{L}_]"), token == WILD
    kinds = (
        tokens.select("token", "mark")
        .unique("mark")
        .select(
            "mark",
            word=word,
            unusual=wild | (word & ~lower.is_in(PLAIN) & ~token.str.contains(_TELLING)),
            slot=wild | (word & ~lower.is_in(OUTCOMES)),
        )
    )
    tokens = tokens.join(kinds, on="mark", how="left", maintain_order="left")
    # Marks are summed, so each is mixed with its place in a way that no other order of the words undoes.
    mixed = (tokens["mark"].to_numpy() + tokens["place"].to_numpy()) * _ODD
    return tokens.with_columns(mark=(mixed ^ mixed >> 32) * _ODD)


def _skeletons(tokens: pl.DataFrame) -> pl.DataFrame:
    """A hash of each shape without what is in its slots, and the number of words in that."""
    fixed = pl.when("slot").then(pl.col("place").hash()).otherwise("mark")
    parts = tokens.select("shape", skeleton=fixed, plain=pl.col("word") & ~pl.col("slot"))
    return parts.group_by("shape").sum()


def _variable_slots(tokens: pl.DataFrame) -> pl.DataFrame:
    slots = tokens.filter("slot").join(_skeletons(tokens).rename({"skeleton": "group"}), on="shape")
    slots, found = slots.drop("token", "slot", "unusual"), [slots.select("shape", "place").clear()]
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


def _matched(tokens: pl.DataFrame, templates: pl.Series) -> np.ndarray:
    """The narrowest template that fits each shape."""
    fits = _fits(tokens, _tokens(templates))
    fits = fits.sort("words", templates.gather(fits["code"])).unique("shape", keep="last")
    codes = np.full(tokens["shape"].n_unique(), len(templates), np.int32)
    codes[fits["shape"].to_numpy()] = fits["code"].to_numpy()
    return codes


def _fits(own: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Each `shape` with the `code` of each template that fits it, and that template's constant `words`.

    A template is tried only on the shapes that have its rarest token, so the work grows with the number of shapes.
    """
    wild, counts = pl.col("token") == WILD, own.group_by("mark").len()
    keys = (
        known.join(counts, on="mark", how="left")
        .group_by(code="shape")
        .agg(
            place=pl.col("place").filter(wild).sort(),
            key=pl.col("mark").filter(~wild).sum(),
            words=pl.sum("word"),
            mark=pl.when(~wild).then("mark").sort_by(wild, "len", "place").first(),
        )
    )
    keys = keys.join(_skeletons(known), left_on="code", right_on="shape").with_columns(form=pl.col("place").hash())
    shapes = _skeletons(own).join(own.group_by("shape").agg(whole=pl.sum("mark")), on="shape")
    forms = keys.select("skeleton", "mark", "form", "place").unique(["skeleton", "mark", "form"])
    bare = forms.filter(pl.col("mark").is_null())  # a wildcard and nothing else
    asked = own.select("shape", "mark").filter(pl.col("mark").is_in(forms["mark"].implode()))
    asked = asked.join(shapes, on="shape").join(forms, on=["skeleton", "mark"])
    asked = pl.concat([asked, shapes.join(bare, on="skeleton")], how="diagonal")
    asked = asked.unique(["shape", "form"]).drop("mark").explode("place", empty_as_null=True)
    asked = asked.with_columns(
        own["mark"].gather((own["place"] == 0).arg_true().gather(asked["shape"]) + asked["place"])
    )
    asked = asked.group_by("shape", "skeleton", "form").agg(key=pl.first("whole") - pl.sum("mark"))
    return asked.join(keys, on=["skeleton", "form", "key"]).select("shape", "code", "words")
