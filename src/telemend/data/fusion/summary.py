"""What each source gives a fused table."""

from collections import Counter
from typing import Any

import polars as pl

from telemend.data.fusion.columns import RECORDS, Column
from telemend.data.table import Table


def source_summaries(table: Table) -> list[dict[str, Any]]:
    """In `quiet_rows` a source is present and has no record."""
    summaries = []
    for source, width in Counter(table.sources.values()).items():
        records = table.frame[Column(source, RECORDS).name].cast(pl.Int64, strict=False)
        summaries.append(
            {
                "source": source,
                "records": records.sum(),
                "columns": width,
                "entities": table.frame[table.by].filter(records > 0).n_unique() if table.by else None,
                "quiet_rows": (records == 0).sum(),
                "absent_rows": records.null_count(),
            }
        )
    return summaries
