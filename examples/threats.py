"""Unusual and similar threat records, and hidden fields filled from their text.

    python examples/threats.py cisa_kev.parquet [--text-encoder sentence-transformers/all-MiniLM-L6-v2]

The records are the Known Exploited Vulnerabilities Catalog of the US Cybersecurity and Infrastructure Security Agency
(CISA), https://www.cisa.gov/known-exploited-vulnerabilities-catalog, as a table with the catalog's column names.
"""

import argparse

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import telemend as tm

TEXTS = ["product", "vulnerabilityName", "shortDescription"]
FIELDS = ["cwe", "vendorProject"]
TYPES = dict.fromkeys(TEXTS, "text") | dict.fromkeys(FIELDS, "categorical") | {"cveID": "id"}


def records(path: str) -> pl.DataFrame:
    """Oldest first. A record may list several weaknesses, and the first is taken."""
    frame = tm.read(path, shape="table").frame.sort("dateAdded", "cveID")
    return frame.select("cveID", "vendorProject", *TEXTS, cwe=pl.col("cwes").str.extract(r"(CWE-\d+)"))


def table(frame: pl.DataFrame) -> tm.Table:
    return tm.Table(frame, types=TYPES)


def unusual(frame: pl.DataFrame, detector: tm.Detector) -> pl.DataFrame:
    worst = detector.detect(table(frame)).worst(5)
    blamed = worst["columns"].list.first().struct.field("name")
    return frame[worst["peak_row"]].select("cveID", "vulnerabilityName", score=worst["score"].round(1), blamed=blamed)


def guesses(known: pl.DataFrame, hidden: pl.DataFrame, models: list[str], encoder: str | None) -> dict[str, dict]:
    """Each method's guesses at the hidden fields."""
    found = {"most frequent": {}, "TF-IDF, logistic regression": {}}
    for name in FIELDS:
        taught = known.drop_nulls(name)
        found["most frequent"][name] = taught[name].mode().sort()[0]
        words = make_column_transformer(
            *((TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), own) for own in TEXTS)
        )
        fitted = LogisticRegression(C=100, max_iter=200).fit(words.fit_transform(taught), taught[name].to_list())
        found["TF-IDF, logistic regression"][name] = pl.Series(fitted.predict(words.transform(hidden)).tolist())
    for model in models:
        for own in dict.fromkeys([None, encoder]):
            filler = tm.Filler(model, text_encoder=own).fit(table(known))
            found[f"{model}, {'encoder' if own else 'hashed n-grams'}"] = filler.fill(table(hidden)).frame.to_dict()
    return found


def accuracy(frame: pl.DataFrame, parts: list[np.ndarray], models: list[str], encoder: str | None) -> pl.DataFrame:
    """The share of right guesses, when each of these sets of rows is held out in turn with both fields hidden."""
    marks = []
    for held in parts:
        truth, known = frame[held], frame[np.setdiff1d(np.arange(len(frame)), held)]
        hidden = truth.with_columns(pl.lit(None, pl.String).alias(name) for name in FIELDS)
        for method, guessed in guesses(known, hidden, models, encoder).items():
            marks.append(pl.select(pl.lit(method).alias("method"), *(truth[own] == guessed[own] for own in FIELDS)))
    return pl.concat(marks).group_by("method", maintain_order=True).agg(pl.all().mean().round(3))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path")
    parser.add_argument("--text-encoder", help="also fill with this sentence encoder")
    parser.add_argument("--models", nargs="+", default=["forest"], help="such as: forest hvae")
    parser.add_argument("--like", default="CVE-2021-44228", help="the record to find similar ones to")
    parser.add_argument("--folds", type=int, default=5)
    given = parser.parse_args(arguments)
    frame = records(given.path)
    if (row := frame["cveID"].index_of(given.like)) is None:
        parser.error(f"no record is called {given.like}; name another with --like")

    pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, fmt_str_lengths=90, tbl_width_chars=160)
    detector = tm.Detector(text_encoder=given.text_encoder).fit(table(frame))
    print("The most unusual records", unusual(frame, detector), sep="\n")
    similar = detector.similar(table(frame), row, 5).select("cveID", "vulnerabilityName", pl.col("distance").round(2))
    print(f"The most like {given.like}, {frame['vulnerabilityName'][row]}", similar, sep="\n")

    folds = np.array_split(np.random.default_rng(0).permutation(len(frame)), given.folds)
    newest = np.arange(len(frame) * 4 // 5, len(frame))
    for title, parts in {f"{given.folds} random folds": folds, "the newest fifth": [newest]}.items():
        print(f"Accuracy on {title}", accuracy(frame, parts, given.models, given.text_encoder), sep="\n", flush=True)


if __name__ == "__main__":
    main()
