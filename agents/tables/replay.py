"""`sql()` in an exported notebook: it gives the results that the queries gave at the time, and reaches no database."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from .frames import SQLError, to_frame


class Replay:
    """`folder` has `NUMBER.json`, with the code and the queries of each run, and a file for each result."""

    def __init__(self, shell: Any, folder: Path) -> None:
        self._folder, self._cell, self._unchanged = folder, "", False
        self._unused: list[dict[str, Any]] = []
        self._used: list[dict[str, Any]] = []
        shell.events.register("pre_run_cell", self._before_cell)

    def use_results(self, number: int) -> None:
        run = json.loads((self._folder / f"{number}.json").read_bytes())
        self._unused, self._used, self._unchanged = run["queries"], [], self._cell.strip().endswith(run["code"].strip())

    def sql(self, query: str, database: str | None = None) -> pd.DataFrame:
        """Code that writes today's date into its query asks differently each day. It gets the results in order."""
        asked = (
            each
            for each in (*self._unused, *self._used)
            if each["sql"] == query and (database or each["database"]).casefold() == each["database"].casefold()
        )
        if not (found := next(asked, None)):
            if not (self._unchanged and self._unused):
                raise SQLError("This notebook holds only the results of the queries as they were first written.")
            found = self._unused[0]
            print(f"Note: this is the result of the query as it first ran:\n{found['sql']}")
        if found in self._unused:
            self._unused.remove(found)
            self._used.append(found)
        if found["rows"] is None:
            raise SQLError(found["output"])
        if not (path := self._folder / f"{found['result']}.arrows").exists():
            raise SQLError(f"This result of {found['rows']:,} rows is not in the notebook, for lack of room.")
        return to_frame(path.read_bytes())

    def _before_cell(self, info: Any) -> None:
        self._cell, self._unchanged = info.raw_cell, False
