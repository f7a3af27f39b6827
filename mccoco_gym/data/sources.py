"""The raw cells of a CSV file, a workbook, a Parquet file or a data frame, as Arrow columns."""

import gzip
import os
import re
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from mccoco_gym import checks

MAX_FILE_BYTES = 8 * checks.MAX_NUMBERS
MAX_CELLS = 5 * 10**7
MAX_COLUMNS = 10**4
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""Offered more, a detector takes Western names in a short file for those of other alphabets."""
_QUOTED = rb'(?<![^,;\t|\r\n ])"[^"]*+(?:""[^"]*+)*+"'
_ROW = re.compile(rb'(?:[^\r\n"]++|%b|")++' % _QUOTED)


def local_file(data: Any) -> Path:
    """`data` as the absolute path of a file that is small enough to read."""
    if not isinstance(data, str | os.PathLike):
        raise ValueError(f"data must be the path of a file or a data frame, not {type(data).__name__}")
    path = Path(data).expanduser().absolute()
    if not path.is_file():
        raise ValueError(f"data must be a file on this machine, but {str(data)!r} is not one")
    if not path.stat().st_size:
        raise ValueError(f"{path.name} is empty")
    checks.integer(f"the size of {path.name} in bytes", path.stat().st_size, 1, MAX_FILE_BYTES)
    return path


def from_frame(frame: Any) -> tuple[list[list[str]], list[Any]]:
    """The rows of names, and the columns. The index is one, unless it is unnamed numbers too small for 202401."""
    index = frame.index
    if index.dtype.kind not in "iu" or index.name is not None or index.min() >= 10**5:
        frame = frame.reset_index(names=["" if name is None else name for name in index.names], allow_duplicates=True)
    names = [list(map(str, frame.columns.get_level_values(level))) for level in range(frame.columns.nlevels)]
    return names, [_from_series(cells) for _, cells in frame.infer_objects().items()]


def _from_series(cells: Any) -> Any:
    """A period becomes its start, and an interval or any other object its text."""
    dtype = cells.cat.categories.dtype if cells.dtype == "category" else cells.dtype
    if dtype.name.startswith("period"):
        cells = cells.astype(dtype).dt.start_time
    elif pd.api.types.infer_dtype(cells) == "decimal":
        cells = cells.astype(float)
    elif dtype.name.startswith(("object", "interval", "timedelta")):
        cells = cells.astype(object).astype("string")
    return pa.array(cells, from_pandas=True)


def _check_size(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise ValueError(f"{path.name} is too large: a table has at most {limits}. A trace in .npz holds more")


def from_parquet(path: Path) -> tuple[list[list[str]], list[Any]]:
    from pyarrow import parquet

    try:
        with path.open("rb") as file:
            reader = parquet.ParquetFile(file)
            _check_size(path, reader.metadata.num_rows, reader.metadata.num_columns)
            return from_frame(reader.read().to_pandas())
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path.name} cannot be read as Parquet: {error}") from None


def from_workbook(path: Path) -> list[Any]:
    """The cells of a workbook's one filled sheet, as text."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(f"{path.name} cannot be read as a workbook: {error}. Save it again") from None
    filled = [name for name, sheet in sheets.items() if sheet.size]
    if len(filled) != 1:
        advice = "keep one, or pass pandas.read_excel(path, sheet_name=...) as data"
        raise ValueError(f"{path.name} must have one sheet with data, not {filled}: {advice}")
    _check_size(path, *sheets[filled[0]].shape)
    return [pa.array(map(_spelt, cells), pa.string()) for _, cells in sheets[filled[0]].items()]


def _spelt(cell: Any) -> str:
    """A number gets a fourth decimal where its point could pass for a thousands separator."""
    return str(cell) + "0" if isinstance(cell, float) and str(cell)[-4:-3] == "." else str(cell)


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            raw = b"".join(islice(iter(lambda: file.read(2**20), b""), MAX_FILE_BYTES // 2**20 + 1))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path.name} is damaged, or is not gzipped: {error}. Copy or save it again") from None
    checks.integer(f"the unpacked size of {path.name} in bytes", len(raw), 1, MAX_FILE_BYTES)
    return raw


def _utf8(path: Path) -> bytes:
    import chardet

    raw = _unpacked(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    telling = 2**12 if raw.isascii() else len(raw)  # The only accent may be in the last row.
    encoding = str(chardet.detect(raw, max_bytes=telling, include_encodings=_ENCODINGS)["encoding"])
    try:
        return raw if encoding == "utf-8" else raw.decode(encoding).encode()
    except (UnicodeError, LookupError):
        raise ValueError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8") from None


def _line_at(text: bytes, place: int) -> int:
    return text.count(b"\n", 0, place) + text.count(b"\r", 0, place) - text.count(b"\r\n", 0, place) + 1


def line_of(path: Path, row: int) -> int:
    """The line on which a row of `from_csv` begins. Blank lines are no rows, and a quoted cell may span lines."""
    text = _utf8(path)
    return _line_at(text, max(match.start() for match in islice(_ROW.finditer(text), row + 1)))


def _dialect(text: bytes) -> tuple[str, int]:
    """The separator that parts the most rows alike, and the most cells in a row. A tie goes against the comma."""
    rows = [re.sub(_QUOTED, b"", match[0]).decode("latin-1") for match in islice(_ROW.finditer(text), 100)]
    # A title has no vote: the count starts one row above the first with a mark between digits.
    first = next((i for i, row in enumerate(rows) if re.search(r"\d[\t;|,]\d", row)), 0)
    votes = {mark: Counter(row.count(mark) for row in rows[max(first - 1, 0) :] if mark in row) for mark in "\t;|,"}
    separator = max(votes, key=lambda mark: max(votes[mark].values(), default=0))
    return separator, max((row.count(separator) for row in rows), default=0) + 1


def _well_quoted(path: Path, text: bytes, separator: bytes) -> bytes:
    """Without spaces before quoted cells. An unclosed quote is refused, as it would swallow the rows after it."""
    if b'"' not in text:
        return text
    inner = rb"[^%b\r\n]" % separator
    quoted = rb'(?<!%b)"[^"]*+(?:""[^"]*+)*+" *+(?!%b)' % (inner, inner)
    if b' "' in text:
        text = re.sub(rb'(%b)|(?<!%b) ++("[^"]*+(?:""[^"]*+)*+")' % (quoted, inner), rb"\1\2", text)
    closed = re.match(rb'(?:[^"]++|%b|(?<=%b)")*+' % (quoted, inner), text)
    if closed and closed.end() < len(text):
        line = _line_at(text, closed.end())
        raise ValueError(f"{path.name}, line {line}: a quote is not closed at the end of its cell; close or remove it")
    return text


def _parsed(text: bytes, separator: str, width: int, ragged: list[Any]) -> Any:
    """The rows of `width` cells, all as text. The others are added to `ragged`."""

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip"

    names = list(map(str, range(width)))
    return csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=2**23, column_names=names),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _fitted(path: Path, row: Any, separator: str) -> str:
    """A ragged row, with empty cells added or removed at its end."""
    extra: int = row.actual_columns - row.expected_columns
    if not row.text.endswith(separator * extra):
        line = line_of(path, row.number - 1)
        raise ValueError(f"{path.name}, line {line} has more cells than the header; remove the extra ones")
    return str(row.text).removesuffix(separator * extra) + separator * -extra


def from_csv(path: Path) -> tuple[str, list[Any]]:
    """A text file's separator, and its cells as text. A short row, such as a title, ends in empty cells."""
    text, ragged = _utf8(path), list[Any]()
    separator, width = _dialect(text)
    _check_size(path, 0, width)
    try:
        cells = _parsed(_well_quoted(path, text, separator.encode()) or b"\n", separator, width, ragged)
        _check_size(path, len(cells) + len(ragged), width)
        if ragged:
            padded = "".join(_fitted(path, row, separator) + "\n" for row in ragged)
            places = [row.number - 1 for row in ragged]
            order = np.append(np.delete(np.arange(len(cells) + len(places)), places), places).argsort(kind="stable")
            cells = pa.concat_tables([cells, _parsed(padded.encode(), separator, width, [])]).take(order)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{path.name} cannot be read: {error}. Save it as CSV in UTF-8") from None
    return separator, list(cells.columns)
