"""A file of which every column is audited."""

from functools import cached_property
from typing import Any

from tamis._model.text import EXACT_BLANKS
from tamis._tables.files.database import sql, trimmed
from tamis._tables.files.dataset import Dataset
from tamis._tables.files.options import Options
from tamis._tables.frames.export import Export
from tamis._tables.roles import KEYS, Roles


class ExportDataset(Dataset):
    def __init__(self, pattern: str, roles: Roles, options: Options, *rest: Any) -> None:
        taken = [*roles.by_alias().values(), *roles.ignored]
        named = (
            [name for name in dict.fromkeys(roles.audited) if name not in taken] if roles.audited else None
        )
        super().__init__(pattern, roles, options, *rest, others=named)
        self._blanks = (*EXACT_BLANKS, *options.blank)

    @cached_property
    def table(self) -> Any:
        """Text is tidied in the query, since a column may have too many values to name one by one."""
        cells = []
        for alias, kind in zip(self.relation.columns, self.relation.types, strict=True):
            text = trimmed(alias)
            tidy = f"CASE WHEN NOT list_contains({sql(self._blanks)}, {text}) THEN {text} END AS {alias}"
            cells.append(tidy if kind == "VARCHAR" and alias not in KEYS else alias)
        keys = self._roles.aliased()
        roles, titles = Roles(source=keys.source, strata=keys.strata), {c.alias: c.name for c in self.columns}
        return Export(self.relation.project(", ".join(cells)), roles, self.spelling, titles)
