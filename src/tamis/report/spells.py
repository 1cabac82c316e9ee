"""The spells, as a table and as JSON."""

from datetime import date
from typing import Any

import numpy as np

from tamis._model.spells import Spells
from tamis._model.times import written
from tamis.report.sections import Grid, Section, as_records, left_out


def section(spells: Spells, most: int) -> Section:
    """Those that still go on come first, and then the longest."""
    if not len(spells):
        return Section("Spells", notes=["No spell is left out."])
    columns, shown = spells.to_dict(), np.lexsort((-spells.n_rows, ~spells.ongoing))[:most]
    rows = [
        [
            str(spells.source[i]),
            written(columns["start"][i]),
            "the end" if spells.ongoing[i] else written(columns["end"][i]),
            f"{spells.n_rows[i]:,}",
            spells.reason[i],
        ]
        for i in shown
    ]
    grid = Grid(["Source", "From", "To", "Rows", "Reason"], rows, "<<<><")
    return Section("Spells", grid, left_out(len(spells), len(shown), "spells", "--json"))


def records(spells: Spells) -> list[dict[str, Any]]:
    """Dates are in ISO 8601."""
    columns = spells.to_dict() | {"ongoing": spells.ongoing.tolist()}
    columns |= {end: list(map(_plain, columns[end])) for end in ("start", "end")}
    return as_records(columns)


def _plain(time: Any) -> Any:
    if isinstance(time, date):
        return time.isoformat()
    return time if isinstance(time, int | float) else str(time)
