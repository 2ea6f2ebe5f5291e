"""The metadata journal, which is MariaDB's binary log, so that it has every writer's changes."""

import asyncio
import re
import struct
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from engines.starrocks.backend import Pool

T = TypeVar("T")
TableName = tuple[str, str]

FIRST_EVENT = 4
EVENT_HEADER = struct.Struct("<IB4xI6x")  # time, type, length
QUERY_HEADER = struct.Struct("<8xB2xH")  # lengths of the database's name and of the variables
QUERY_EVENT, GTID_EVENT = 2, 162
GTID_FLAGS_AT, IS_TRANSACTIONAL, IS_DDL = 12, 4, 32
MAX_REMEMBERED = 10_000

NAME = r"(?:(`[^`]+`|[\w$]+)\s*\.\s*)?(`[^`]+`|[\w$]+)"
DEFINITION = re.compile(
    r"\s*(ALTER|CREATE|DROP|RENAME|TRUNCATE)(?: OR REPLACE)?\s+(?:TABLE\s+|(?<=TRUNCATE ))"
    rf"(IF (?:NOT )?EXISTS\s+)?{NAME}(.*)",
    re.I | re.S,
)
COLUMN_CHANGE = re.compile(
    r"(?i)(?:^|,)\s*(ADD|DROP|MODIFY|CHANGE)\s+(?!(?:INDEX|KEY|PRIMARY|UNIQUE|CONSTRAINT)\b)"
)


@dataclass(frozen=True)
class Schema:
    """A table's base index. A table that is older than the journal has the defaults."""

    index_id: int = 10_000
    version: int = 0
    truncated_at: int = 0


@dataclass(frozen=True)
class ColumnChange:
    id: int
    table: TableName
    time: int
    before: Schema
    after: Schema


class Journal:
    """An entry's id is its place in the log. `replayed` is how far this frontend has come."""

    def __init__(self, root: Pool, lags: Callable[[], bool]) -> None:
        self._root = root
        self._lags = lags
        self._lock = asyncio.Lock()
        self._file: Path | None = None
        self._offset = FIRST_EVENT
        self._schemas: dict[TableName, Schema] = {}
        self._until_change: dict[Hashable, Any] = {}
        self._until_definition: dict[Hashable, Any] = {}
        self.column_changes: list[ColumnChange] = []

    @property
    def replayed(self) -> int:
        return _entry_id(self._file, self._offset) if self._file else 0

    async def _end(self) -> tuple[Path, int]:
        """Where the visible changes end. A change is in the file before anyone can see it."""
        if self._file and self._file.stat().st_size == self._offset:
            return self._file, self._offset
        async with self._root.lease() as backend:
            ((base,),) = await backend.run("SELECT @@log_bin_basename")
            await backend.run("START TRANSACTION WITH CONSISTENT SNAPSHOT")
            (_, name), (_, offset) = await backend.run("SHOW STATUS LIKE 'binlog_snapshot_%'")
            await backend.run("COMMIT")
        return Path(base).with_name(name), int(offset)

    async def newest(self) -> int:
        """The leader's last entry."""
        await self.follow()
        return _entry_id(*await self._end())

    async def follow(self) -> None:
        if not self._lags():
            await self.sync()

    async def sync(self) -> None:
        async with self._lock:
            last, end = await self._end()
            if (last, end) == (self._file, self._offset):
                return
            self._until_change = {}
            for file in sorted(last.parent.glob(f"{last.stem}.[0-9]*")):
                if (self._file or file) <= file <= last:
                    if file != self._file:
                        self._file, self._offset = file, FIRST_EVENT
                    self._replay(file, end if file == last else file.stat().st_size)

    def _replay(self, file: Path, end: int) -> None:
        with file.open("rb") as log:
            log.seek(self._offset)
            is_definition = False
            while self._offset < end:
                time, kind, length = EVENT_HEADER.unpack(log.read(EVENT_HEADER.size))
                body = log.read(length - EVENT_HEADER.size)
                self._offset += length
                if kind == GTID_EVENT:
                    flags = body[GTID_FLAGS_AT] & (IS_TRANSACTIONAL | IS_DDL)
                    is_definition = flags != IS_TRANSACTIONAL
                elif kind == QUERY_EVENT and is_definition:
                    self._until_definition = {}
                    name_length, skipped = QUERY_HEADER.unpack_from(body)
                    text = body[QUERY_HEADER.size + skipped :]
                    sql = text[name_length + 1 :].decode(errors="replace")
                    self._define(text[:name_length].decode(), sql, time)

    def _define(self, database: str, sql: str, time: int) -> None:
        def named(qualifier: str | None, name: str) -> TableName:
            return (qualifier or database).strip("`"), name.strip("`")

        if not (match := DEFINITION.match(sql)):
            return
        verb, table, rest = match[1].upper(), named(match[3], match[4]), match[5]
        before = self._schemas.get(table, Schema())
        if verb == "CREATE" and not (match[2] and table in self._schemas):
            self._schemas[table] = Schema(self.replayed)
        elif verb == "DROP":
            self._schemas.pop(table, None)
        elif verb == "TRUNCATE":
            self._schemas[table] = replace(before, truncated_at=self.replayed)
        elif verb == "RENAME":
            for names in re.findall(rf"(?i){NAME}\s+TO\s+{NAME}", sql):
                self._schemas[named(*names[2:])] = self._schemas.pop(named(*names[:2]), Schema())
        elif verb == "ALTER" and (changes := COLUMN_CHANGE.findall(rest)):
            # A column is added or dropped in place. A new type needs a new index.
            in_place = {change.upper() for change in changes} <= {"ADD", "DROP"}
            index_id = before.index_id if in_place else self.replayed
            after = replace(before, index_id=index_id, version=before.version + 1)
            self._schemas[table] = after
            self.column_changes.append(ColumnChange(self.replayed, table, time, before, after))

    async def schema(self, table: TableName) -> Schema:
        await self.follow()
        return self._schemas.get(table, Schema())

    async def until_change(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        """What read() gives, remembered until this frontend replays any entry."""
        await self.follow()
        return await _remembered(self._until_change, key, read)

    async def until_definition(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        """The same, until it replays DDL or a change of privileges."""
        await self.follow()
        return await _remembered(self._until_definition, key, read)


async def _remembered(
    values: dict[Hashable, T], key: Hashable, read: Callable[[], Awaitable[T]]
) -> T:
    if key not in values:
        value = await read()
        if len(values) >= MAX_REMEMBERED:
            values.clear()
        values[key] = value
    return values[key]


def _entry_id(file: Path, offset: int) -> int:
    return (int(file.suffix[1:]) - 1 << 32) + offset
