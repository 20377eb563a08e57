"""Read the sheets of an xlsx workbook as cells of text, within the size limit."""

import io
import re
import zipfile
import zlib
from typing import Any

import polars as pl

from evaldf.errors import InputError, import_extra
from evaldf.readers.decoding.limits import check_size

ZIP_MAGIC = b"PK\x03\x04"

_EXTENT = re.compile(rb'<dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]{1,7})"')
_BYTES_A_CELL = 32
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError)


def read_workbook(content: bytes) -> dict[str, pl.DataFrame]:
    """Every sheet's cells from its first row, by the sheet's name. Numbers keep all digits."""
    _check_archive(content)
    fastexcel = import_extra("fastexcel", extra="excel", purpose="Reading an xlsx file")
    try:
        workbook = fastexcel.read_excel(content)
        return {name: _read_sheet(workbook, name) for name in workbook.sheet_names}
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"is a damaged xlsx workbook ({cause})") from error


def _check_archive(content: bytes) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                    with archive.open(name) as sheet:
                        _check_extent(sheet.read(4096))
    except InputError:
        raise
    except ZIP_FAULTS as error:
        raise InputError(f"is a truncated or damaged xlsx workbook ({error})") from error


def _check_extent(start: bytes) -> None:
    """A sheet is held as a full grid, so one stray far cell can ask for gigabytes."""
    if extent := _EXTENT.search(start):
        width = sum((letter - 64) * 26**place for place, letter in enumerate(extent[1][::-1]))
        check_size(width * int(extent[2]) * _BYTES_A_CELL)


def _read_sheet(workbook: Any, name: str) -> pl.DataFrame:
    def load(dtype: str) -> pl.DataFrame:
        sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return pl.DataFrame(sheet.to_polars())

    columns = []
    # As text, a number is rounded; as a number, `007` loses its zeros. So both are read.
    for index, (text, number) in enumerate(zip(load("string"), load("float"), strict=True)):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text).alias(str(index)))
    return pl.DataFrame(columns)
