"""A sheet goes the way of a text file, as it has the same titles, blank rows and totals."""

import csv
import io
from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tearless.errors import InputError, unknown
from tearless.io.sources.delimited import from_text
from tearless.io.sources.source import Source
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.wording import listed


def from_workbook(file: Path | io.BytesIO, options: ReadOptions, monitor: Monitor) -> Source:
    try:
        book = CalamineWorkbook.from_filelike(
            io.BytesIO(file.read_bytes()) if isinstance(file, Path) else file
        )
        names = book.sheet_names
        if options.sheet is not None and options.sheet not in names:
            raise unknown("sheet", options.sheet, names)
        shown = [
            each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
        ]
        wanted = (shown or names) if options.sheet is None else [options.sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted}
        cells = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
        name = next(name for name in wanted if 10 * cells[name] >= max(cells.values()))
        rows = sheets[name].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"The file is not a workbook that can be read: {error}") from None
    point = options.decimal or "."
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"{c!r}".removesuffix(".0").replace(".", point) if type(c) is float else c for c in row]
        for row in rows
    )
    utf8 = io.BytesIO(text.getvalue().encode())
    source = from_text(utf8, replace(options, separator=",", decimal=point), monitor)
    source.unit = "row"
    if options.sheet is None and len(names) > 1:
        others = listed([repr(other) for other in names if other != name])
        source.notices.append(f"Read the sheet {name!r}. `sheet` chooses among the rest: {others}.")
    return source
