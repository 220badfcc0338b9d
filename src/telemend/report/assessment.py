"""The figures and verdicts of `evaluate.synth`, above the charts of a comparison."""

from telemend.evaluate.assessment import Assessment
from telemend.evaluate.figures import OK, UNJUDGED
from telemend.report.panels import Json

MEANINGS = {
    "novelty": "share that is not in the training data",
    "diversity": "share that occurs once",
    "hellinger": "distance of each column from unseen data, 0 to 1",
    "pcd": "distance of the correlations from unseen data",
    "rank_pcd": "the same for ranks and categories",
    "tell_apart": "a forest's AUROC against unseen data; 0.5 is guessing",
    "near_copies": "share far nearer to one training row than to the next",
    "train_share": "share whose nearest real row is a training row",
    "share": "of the class among all rows",
    "new_sequences": "share of whole sequences not in the training data",
    "copied_runs": "share of long runs of events found in the training data",
}
NOTES = {
    "Quality": "“Real” is what real data scores on the same measure, at the same sample size where that matters.",
    "Utility": "Scores on real test rows, ± their standard deviation over seeds. The gain has a 95% margin.",
}
CALM = (OK, UNJUDGED, "helps", "no clear gain", "")


def beside(section: Json, found: Assessment | None) -> Json:
    if found is None:
        return section | {"verdicts": [], "tables": []}
    tables = [
        {"heading": heading, "note": NOTES[heading], "header": header, "rows": rows}
        for heading, (header, rows) in found.tables().items()
    ]
    return section | {
        "facts": {"Generator": found.source} | section["facts"],
        "notes": found.notes + section["notes"],
        "verdicts": found.verdicts,
        "tables": tables,
        "meanings": MEANINGS,
        "calm": CALM,
    }
