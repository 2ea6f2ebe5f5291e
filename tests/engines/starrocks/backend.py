"""The stand-in's connections to MariaDB."""

import asyncio
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pymysql.converters import escape_item

from engines.starrocks import wire
from engines.starrocks.wire import Channel, Column, Command, SqlError

# LONG_PASSWORD, PROTOCOL_41, SECURE_CONNECTION
CAPABILITIES = 0x8201


def literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(literal, value))})"
    return str(escape_item(value, "utf8mb4"))


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


class MariaDBError(SqlError):
    """An error in MariaDB's terms, which clients must not see as it is."""


class Backend:
    def __init__(self, channel: Channel, thread: int) -> None:
        self._channel = channel
        self.thread = thread
        self.affected = 0
        self._settings = ""

    @classmethod
    async def open(cls, port: int, user: str, password: str) -> "Backend":
        channel = Channel(*await asyncio.open_connection("127.0.0.1", port, limit=1 << 20))
        greeting = wire.Reader(await channel.read())
        greeting.terminated()
        backend = cls(channel, greeting.integer(4))
        salt = greeting.take(8)
        greeting.take(19)
        proof = wire.scramble(password, salt + greeting.take(12))
        head = struct.pack("<IIB23x", CAPABILITIES, 1 << 30, 46)
        await channel.send(head + user.encode() + b"\0" + wire.string(proof))
        await backend._reply()
        # Six more digits is StarRocks' rule for a decimal quotient.
        await backend.run("SET NAMES utf8mb4 COLLATE utf8mb4_nopad_bin, div_precision_increment=6")
        return backend

    def close(self) -> None:
        self._channel.close()

    async def _send(self, command: Command, argument: bytes) -> None:
        self._channel.sequence = 0
        await self._channel.send(bytes([command]) + argument)

    async def _reply(self) -> bytes:
        packet = await self._channel.read()
        if packet[0] == 0xFF:
            raise MariaDBError.parse(packet)
        return packet

    async def _columns(self, count: int) -> list[Column]:
        packets = [await self._reply() for _ in range(count + 1 if count else 0)]
        return [Column.parse(packet) for packet in packets[:-1]]

    async def use(self, database: str) -> None:
        await self._send(Command.INIT_DB, database.encode())
        await self._reply()

    async def apply(self, settings: str) -> None:
        if settings != self._settings:
            await self.run(f"SET {settings}")
            self._settings = settings

    async def describe(self, sql: str) -> list[Column]:
        """A statement's columns before optimisation, which are the same under any LIMIT."""
        await self._send(Command.STMT_PREPARE, sql.encode())
        reply = await self._reply()
        columns, parameters = struct.unpack_from("<HH", reply, 5)
        await self._columns(parameters)
        described = await self._columns(columns)
        await self._send(Command.STMT_CLOSE, reply[1:5])
        return described

    async def start(self, sql: str) -> list[Column]:
        """Sends a statement. If it has columns, the caller must read all its batches."""
        await self._send(Command.QUERY, sql.encode())
        reader = wire.Reader(await self._reply())
        count = reader.length()
        self.affected = 0 if count else reader.length()
        return await self._columns(count)

    async def batches(self) -> AsyncIterator[list[bytes]]:
        while True:
            rows = await self._channel.read_available()
            last = rows[-1]
            if last[0] != 0xFF and not wire.is_eof(last):
                yield rows
                continue
            if rows[:-1]:
                yield rows[:-1]
            if last[0] == 0xFF:
                raise MariaDBError.parse(last)
            return

    async def fetch(self, sql: str) -> tuple[list[Column], list[wire.Row]]:
        columns = await self.start(sql)
        rows: list[wire.Row] = []
        if columns:
            async for batch in self.batches():
                rows += [wire.cells(packet, len(columns)) for packet in batch]
        return columns, rows

    async def run(self, sql: str, *arguments: object) -> list[list[str]]:
        """A small result as text, with NULL as ""."""
        _, rows = await self.fetch(sql % tuple(map(literal, arguments)) if arguments else sql)
        return [[(cell or b"").decode(errors="replace") for cell in row] for row in rows]


class Pool:
    """Connections as root, for what StarRocks' frontend knows without asking for privileges."""

    def __init__(self, port: int) -> None:
        self.port = port
        self._idle: list[Backend] = []

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Backend]:
        """A connection of the caller's own, on which it may change settings."""
        backend = await Backend.open(self.port, "root", "")
        try:
            yield backend
        finally:
            backend.close()

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[Backend]:
        """A pooled connection, which the caller leaves as it was."""
        backend = self._idle.pop() if self._idle else await Backend.open(self.port, "root", "")
        try:
            yield backend
        except BaseException:
            backend.close()
            raise
        self._idle.append(backend)

    async def run(self, sql: str, *arguments: object) -> list[list[str]]:
        async with self.lease() as backend:
            return await backend.run(sql, *arguments)

    async def interrupt(self, backend: Backend) -> None:
        with suppress(MariaDBError):  # it may have ended
            await self.run(f"KILL QUERY {backend.thread}")
