"""The raw cells of a CSV file, a workbook, a Parquet file or a data frame, as Arrow columns."""

import glob
import gzip
import os
import re
import tempfile
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mccoco_gym import checks

MAX_FILE_BYTES = 8 * checks.MAX_NUMBERS
MAX_CELLS = 5 * 10**7
MAX_COLUMNS = 10**4
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""Offered more, a detector takes Western names in a short file for those of other alphabets."""
_QUOTED = r'(?<![^,;\t|\n ])"[^"]*+(?:""[^"]*+)*+"'
_ROW = re.compile(rf'(?:[^\r\n"]++|{_QUOTED}|")++')
_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_READ = """from read_csv(?, delim = ?, columns = ?, auto_detect = false, header = false, quote = '"', escape = '"',
    compression = 'none', null_padding = true, parallel = false, hive_partitioning = false,
    store_rejects = true, rejects_limit = 1)"""
"""Every cell of every row as text, so that nothing is dropped or converted before it is checked."""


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
    elif dtype.name.startswith(("object", "interval")):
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


def _text(path: Path) -> tuple[str, bool]:
    """A file's text with one kind of line end, and whether the file already holds just that in UTF-8."""
    import chardet

    packed = path.suffix.lower() == ".gz"
    raw = _unpacked(path) if packed else path.read_bytes()
    telling = 2**12 if raw.isascii() else len(raw)  # The only accent may be in the last row.
    encoding = str(chardet.detect(raw, max_bytes=telling, include_encodings=_ENCODINGS)["encoding"]).lower()
    try:
        text = raw.decode(encoding)
    except (UnicodeError, LookupError):
        raise ValueError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8") from None
    if "\r" in text and (re.search(r"\r(?!\n)", text) or re.search(r"\n(?<!\r\n)", text)):
        return text.replace("\r\n", "\n").replace("\r", "\n"), False
    return text, encoding in ("ascii", "utf-8") and not packed


def line_of(path: Path, row: int) -> int:
    """The line on which a row of `from_csv` begins. Blank lines are no rows, and a quoted cell may span lines."""
    text = _text(path)[0]
    return text.count("\n", 0, [0, *(match.start() for match in islice(_ROW.finditer(text), row + 1))][-1]) + 1


def _dialect(text: str) -> tuple[str, int]:
    """The separator that parts the most rows alike, and the most cells in a row. A tie goes against the comma."""
    rows = [re.sub(_QUOTED, "", match[0]) for match in islice(_ROW.finditer(text), 100)]
    # A title has no vote: the count starts one row above the first with a mark between digits.
    first = next((i for i, row in enumerate(rows) if re.search(r"\d[\t;|,]\d", row)), 0)
    votes = {mark: Counter(row.count(mark) for row in rows[max(first - 1, 0) :] if mark in row) for mark in "\t;|,"}
    separator = max(votes, key=lambda mark: max(votes[mark].values(), default=0))
    return separator, max([1, *(row.count(separator) for row in rows)]) + 1


def _refuse_open_quote(path: Path, text: str, separator: str) -> None:
    """DuckDB would drop the rest of the file without a word."""
    inside_cell = rf'(?:(?<=[^{separator}\n ])|(?<=[^{separator}\n] ))"'
    closed = re.match(rf'(?:[^"]++|{inside_cell}|{_QUOTED})*+', text) if '"' in text else None
    if closed and closed.end() < len(text):
        line = text.count("\n", 0, closed.end()) + 1
        raise ValueError(f"{path.name}, line {line}: a quote is never closed; close or remove it")


def from_csv(path: Path) -> tuple[str, list[Any]]:
    """A text file's separator, and its cells as text."""
    import duckdb

    text, is_ready = _text(path)
    advice = "Save it as CSV, with every quote closed and no row longer than the header"
    separator, width = _dialect(text)
    _check_size(path, 0, width)
    _refuse_open_quote(path, text, separator)
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_OFFLINE) as connection:
        source = path if is_ready else Path(folder, "table.csv")  # DuckDB reads only files, and only UTF-8.
        if not is_ready:
            source.write_text(text, "utf-8", newline="")
        del text
        try:
            columns = dict.fromkeys(map(str, range(width)), "varchar")
            rows = connection.sql(_READ, params=[glob.escape(str(source)), separator, columns])
            cells = pa.table(rows.limit(MAX_CELLS // width + 1))
            rejected = connection.execute("select line, error_message from reject_errors order by line").fetchone()
        except duckdb.Error as error:
            problem = str(error).splitlines()[0].rstrip(".")
            raise ValueError(f"{path.name} cannot be read: {problem}. {advice}") from None
    if rejected:
        raise ValueError(f"{path.name}, line {rejected[0]}: {rejected[1].rstrip('.')}. {advice}")
    _check_size(path, *cells.shape)
    return separator, list(cells.columns)
