"""Arrow tables and Parquet files. pyarrow is an extra, and is imported only when one is wanted."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import orjson

from harvester.core.errors import InputError, needs_extra
from harvester.core.forks import imported
from harvester.formats.batch import Batch, Columns
from harvester.formats.fields import FIELDS, Shape

MAGIC = b"PAR1"

Kinds = Mapping[str, str]
"""Each column's name, and what it holds: `string`, `float64`, `int16`, `int64`, `date` or `json`."""

_KINDS = {Shape.DATE: "date", Shape.WORD: "string", Shape.NUMBER: "float64"}
ENTRY_KINDS: Kinds = dict.fromkeys(("site", "url", "sitemap"), "string") | {
    name: _KINDS.get(field.shape, "json") for name, field in FIELDS.items()
}

# A row group is written once it has so many rows, or so many characters.
_GROUP_ROWS = 100_000
_GROUP_TEXT = 32_000_000


def arrow(module: str = "pyarrow") -> Any:
    try:
        return imported(module)
    except ImportError:
        raise needs_extra("a Parquet file or an Arrow table", "parquet") from None


class ParquetWriter:
    """Holds one row group at a time. Until it is closed, the file cannot be read."""

    def __init__(self, file: IO[bytes], kinds: Kinds) -> None:
        self._kinds = kinds
        self._writer = arrow("pyarrow.parquet").ParquetWriter(file, _schema(kinds), compression="zstd")
        self._held: Columns = {name: [] for name in kinds}
        self._text = 0

    def write(self, columns: Columns) -> None:
        for name, column in _flat(columns, self._kinds).items():
            self._held[name] += column
            if self._kinds[name] in ("string", "json"):
                self._text += sum(map(len, filter(None, column)))
        if len(self._held["url"]) >= _GROUP_ROWS or self._text >= _GROUP_TEXT:
            self._flush()

    def close(self) -> None:
        with self._writer:
            self._flush()

    def _flush(self) -> None:
        held, self._held, self._text = self._held, {name: [] for name in self._kinds}, 0
        if held["url"]:
            self._writer.write_batch(_record_batch(held, self._kinds))


def entry_columns(batch: Batch, **shared: str) -> Columns:
    return batch.columns | {name: [value] * len(batch) for name, value in shared.items()}


def entry_batch(batch: Batch, **shared: str) -> Any:
    """A `pyarrow.RecordBatch`."""
    return _record_batch(_flat(entry_columns(batch, **shared), ENTRY_KINDS), ENTRY_KINDS)


def entry_table(listed: Iterable[Any]) -> Any:
    """Joins record batches into a table with each URL once: the first of its entries with the latest lastmod."""
    pa, compute = arrow(), arrow("pyarrow.compute")
    table = pa.Table.from_batches(listed, _schema(ENTRY_KINDS))
    if not table.num_rows:
        return table
    rank = compute.rank(table["lastmod"], "descending", tiebreaker="first")  # the undated come last
    best = pa.table({"url": table["url"], "rank": rank}).group_by("url", use_threads=False).aggregate([("rank", "min")])
    return table.filter(compute.is_in(rank, best["rank_min"]))


def is_parquet(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(len(MAGIC)) == MAGIC


def csv_lines(file: IO[bytes], name: str) -> Iterator[str]:
    """A Parquet file as the lines of a CSV, with its header."""
    pa = arrow()
    try:
        table = arrow("pyarrow.parquet").ParquetFile(file, pre_buffer=False)
        yield _csv_line(table.schema_arrow.names)
        for batch in table.iter_batches(1000, use_threads=False):
            yield from map(_csv_line, zip(*map(_texts, batch.columns), strict=True))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is a Parquet file that cannot be read: {' '.join(str(error).split())}") from None


def _texts(column: Any) -> list[Any]:
    pa = arrow()
    if pa.types.is_nested(column.type):
        values = column.to_pylist(maps_as_pydicts="lossy")
        return [None if value is None else orjson.dumps(value, default=str).decode() for value in values]
    try:
        return list(column.cast("string").to_pylist())
    except pa.ArrowException:  # such as an image's bytes, in a column that nobody asks for
        return [None] * len(column)


def _csv_line(row: Iterable[str | None]) -> str:
    return (
        ",".join(['"' + cell.replace('"', '""') + '"' if cell else "" for cell in row])
        .replace("\r", " ")
        .replace("\n", " ")
    )


def _schema(kinds: Kinds) -> Any:
    pa = arrow()
    own = {"date": pa.timestamp("ms", "UTC"), "json": pa.string()}  # Parquet has no timestamp in seconds
    return pa.schema({name: own.get(kind, kind) for name, kind in kinds.items()})


def _flat(columns: Columns, kinds: Kinds) -> Columns:
    """Every column, with nested values as JSON: their names are the site's own, and so fit no fixed schema."""
    flat = {name: columns.get(name) or [None] * len(columns["url"]) for name in kinds}
    for name in (name for name in columns if kinds.get(name) == "json"):
        flat[name] = [value and orjson.dumps(value).decode() for value in flat[name]]
    return flat


def _record_batch(columns: Columns, kinds: Kinds) -> Any:
    pa, schema = arrow(), _schema(kinds)
    arrays = [pa.array(columns[one.name], "string" if kinds[one.name] == "date" else one.type) for one in schema]
    return pa.record_batch(arrays, names=schema.names).cast(schema)
