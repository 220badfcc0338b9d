"""Taking from templates the words that may be names, for logs that will be passed on."""

import polars as pl

from telemend.data.templates_masks import TOKEN, WILD, WORD, numberless
from telemend.data.templates_words import PLAIN

FEWEST_LINES = 5
_HARMLESS = r"^(?:.|\w+(?:Exception|Error)|[\p{Ll}-]{5,}(?:ing|ed|ion|ment|able|ly))$"


def without_names(templates: pl.Series, lines: pl.Series, codes: pl.Series, names: pl.Series) -> pl.Series:
    """With `<*>` for each word that is not plain, if few lines have it or it is a value in some of them.

    Args:
        templates: Those of the `lines`, whose `codes` point into them.
        names: Texts that are known to name someone or something.
    """
    tokens = templates.str.extract_all(TOKEN).to_frame("token").with_row_index("code").explode("token")
    tokens = tokens.with_columns(word=pl.col("token").str.to_lowercase())
    counts = codes.cast(pl.UInt32).rename("code").value_counts(name="lines")
    doubted = tokens.filter(
        pl.col("token").str.contains(r"^[\p{L}_]"),
        ~pl.col("word").is_in(PLAIN),
        ~pl.col("token").str.contains(_HARMLESS),
    ).unique(["code", "word"])
    rare = doubted.join(counts, "code").group_by("word").agg(pl.sum("lines")).filter(pl.col("lines") < FEWEST_LINES)
    words = doubted["word"].unique()
    varying = _found(lines, codes, words).join(tokens, ["code", "word"], "anti")
    given = _found(names, pl.zeros(len(names), eager=True), words)
    hidden = pl.col("word").is_in(pl.concat(own["word"] for own in (rare, varying, given)).implode())
    texts = tokens.group_by("code", maintain_order=True).agg(
        pl.when(hidden).then(pl.lit(WILD)).otherwise("token").str.join()
    )
    return texts.to_series(1).alias(templates.name)


def _found(lines: pl.Series, codes: pl.Series, words: pl.Series) -> pl.DataFrame:
    """Each of these words with the `code` of each line that has it. Stack traces and words with digits do not count."""
    text, numbers = numberless(lines.str.replace(r"(?s)\n.*", ""))
    own = pl.DataFrame({"number": numbers, "code": codes.cast(pl.UInt32)}).unique("number", keep="first")
    own = own.select("code", word=text.gather(own["number"]).str.to_lowercase().str.extract_all(WORD))
    return own.lazy().explode("word").filter(pl.col("word").is_in(words.implode())).unique().collect(engine="streaming")
