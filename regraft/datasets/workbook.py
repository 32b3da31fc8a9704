"""Read the sheet of an XLSX workbook that holds the tasks."""

import io
import warnings
from collections.abc import Callable, Iterator

from regraft.datasets.archives import zip_members
from regraft.datasets.cells import as_text
from regraft.datasets.record import HEADER_WITHIN, Cells, IsHeader
from regraft.errors import InputError
from regraft.settings.allowance import Allowance

TAG_COST = 4  # openpyxl needs as much memory for an XML element as this many cells of a CSV take.


def sheet_rows(
    data: bytes, allowance: Allowance, is_header: IsHeader, say: Callable[[str], None]
) -> Iterator[Cells]:
    import openpyxl

    path = allowance.source
    parts = (part for part in zip_members(data, allowance) if b"<" in part[:8])  # not pictures
    allowance.check(values=TAG_COST * sum(xml.count(b"<") - xml.count(b"</") for xml in parts))
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs write a wrong size.
            tops = {
                s.title: s.iter_rows(max_row=HEADER_WITHIN, values_only=True)
                for s in book.worksheets
            }
            fitting = [
                name
                for name, top in tops.items()
                if is_header and any(is_header(map(as_text, row)) for row in top)
            ]
            if len(fitting) > 1:
                say(f"{path} has several sheets of tasks. Only the first, {fitting[0]!r}, is used.")
            size = values = 0  # Many cells may share one text, and gaps are filled with cells.
            rows = book[(fitting or list(tops))[0]].iter_rows(values_only=True)
            for line, cells in enumerate(rows, 1):
                size += sum(len(cell) for cell in cells if isinstance(cell, str))
                values += len(cells)
                allowance.check(size, line, values)
                yield line, [as_text(cell) for cell in cells]
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise InputError(
            f"{path} cannot be read as an XLSX workbook ({error}). Save it again, or as CSV."
        ) from None
