"""A MySQL client that shows every packet, and fails on a wrong sequence id."""

import datetime
import hashlib
import socket
import ssl
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from integration.clients import Endpoint

QUIT, INIT_DB, QUERY, FIELD_LIST, STATISTICS, PING, CHANGE_USER = 1, 2, 3, 4, 9, 14, 17
PREPARE, EXECUTE, LONG_DATA, CLOSE, RESET, SET_OPTION, FETCH = 22, 23, 24, 25, 26, 27, 28
RESET_CONNECTION = 31

COMPRESS, LOCAL_FILES, TLS, DEPRECATE_EOF = 1 << 5, 1 << 7, 1 << 11, 1 << 24
BASIC = 0x000FA20D  # protocol 4.1, a database, plugins, several statements and results
MORE_RESULTS, CURSOR = 0x08, 0x40
FULL = 0xFFFFFF
NATIVE = b"mysql_native_password"

Value = int | float | str | datetime.date | None


class RefusedError(ConnectionError):
    """Holds the error packet."""


def lenenc(data: bytes) -> bytes:
    size = len(data)
    return (bytes([size]) if size < 251 else b"\xfe" + struct.pack("<Q", size)) + data


def read_lenenc(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    size = {0xFC: 2, 0xFD: 3, 0xFE: 8}.get(data[at], 0)
    return int.from_bytes(data[at + 1 : at + 1 + size] or [data[at]], "little"), at + 1 + size


def scramble(password: str, nonce: bytes) -> bytes:
    once = hashlib.sha1(password.encode()).digest()
    mask = hashlib.sha1(nonce + hashlib.sha1(once).digest()).digest()
    return bytes(a ^ b for a, b in zip(once, mask, strict=True)) if password else b""


def error_code(packet: bytes) -> int | None:
    return int.from_bytes(packet[1:3], "little") if packet[:1] == b"\xff" else None


def _bind(value: Value) -> tuple[int, bytes]:
    match value:
        case None:
            return 6, b""
        case int():
            return 8, struct.pack("<q", value)
        case float():
            return 5, struct.pack("<d", value)
        case str():
            return 253, lenenc(value.encode())
        case _:
            return 10, lenenc(struct.pack("<HBB", value.year, value.month, value.day))


@dataclass
class Reply:
    """One result: its packets by role, and the status flags of each OK or EOF."""

    columns: list[bytes] = field(default_factory=list)
    rows: list[bytes] = field(default_factory=list)
    statuses: list[int] = field(default_factory=list)
    error: int | None = None

    @property
    def value(self) -> bytes:
        """The first cell of the only row, in the text protocol."""
        (row,) = self.rows
        size, at = read_lenenc(row, 0)
        return row[at : at + size]


class Packets:
    """Either end of a connection."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.socket.settimeout(60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sequence = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def _receive(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (part := self.socket.recv(size - len(data))):
                raise ConnectionResetError("closed by the peer")
            data += part
        return bytes(data)

    def read(self) -> bytes:
        header = self._receive(4)
        assert header[3] == self.sequence % 256, f"packet {header[3]} in place of {self.sequence}"
        self.sequence += 1
        payload = self._receive(int.from_bytes(header[:3], "little"))
        return payload + self.read() if len(payload) == FULL else payload

    def frame(self, payload: bytes) -> bytes:
        framed = b""
        for start in range(0, len(payload) + 1, FULL):
            part = payload[start : start + FULL]
            framed += struct.pack("<I", len(part) | self.sequence % 256 << 24) + part
            self.sequence += 1
        return framed

    def write(self, payload: bytes) -> None:
        self.socket.sendall(self.frame(payload))

    def read_to_close(self) -> bytes:
        """Whatever else comes before the peer closes."""
        data = bytearray()
        try:
            while part := self.socket.recv(1 << 16):
                data += part
        except ConnectionResetError:
            pass
        return bytes(data)


class RawClient(Packets):
    """Connects and reads the greeting, which may be an error."""

    def __init__(self, endpoint: Endpoint, preamble: bytes = b"") -> None:
        super().__init__(socket.create_connection((endpoint.host, endpoint.port)))
        self.socket.sendall(preamble)
        self.greeting = self.read()
        self.deprecate_eof = False
        if not error_code(self.greeting):
            fields = struct.unpack_from("<I8sxH3xH11x12s", self.greeting.partition(b"\0")[2])
            self.id, first, low, high, second = fields
            self.nonce, self.offered = first + second, low | high << 16

    def send_login(
        self,
        user: str = "demo",
        password: str | None = None,
        flags: int = 0,
        charset: int = 45,
        plugin: bytes = NATIVE,
        database: str = "ssb",
    ) -> None:
        """The password defaults to the user's name. TLS, if in flags, is not verified."""
        self.deprecate_eof = bool(flags & self.offered & DEPRECATE_EOF)
        start = struct.pack("<IIB23x", BASIC | flags, 1 << 30, charset)
        if flags & TLS:
            self.write(start)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self.socket = context.wrap_socket(self.socket)
        proof = lenenc(scramble(user if password is None else password, self.nonce))
        self.write(
            start + user.encode() + b"\0" + proof + database.encode() + b"\0" + plugin + b"\0"
        )

    def log_in(self, user: str = "demo", flags: int = 0, charset: int = 45) -> Self:
        self.send_login(user, None, flags, charset)
        packet = self._finish_login(user)
        if error_code(packet):
            raise RefusedError(packet)
        assert packet[0] == 0, packet
        return self

    def _finish_login(self, password: str) -> bytes:
        """Follows one switch of plugin, as MySQL's own client does."""
        packet = self.read()
        if packet[0] != 0xFE:
            return packet
        plugin, _, nonce = packet[1:].partition(b"\0")
        self.write(
            scramble(password, nonce[:20]) if plugin == NATIVE else password.encode() + b"\0"
        )
        return self.read()

    def try_login(self, user: str, password: str, database: str = "ssb", flags: int = 0) -> bytes:
        """Returns the packet that ends the exchange."""
        self.send_login(user, password, flags, database=database)
        return self._finish_login(password)

    def change_user(self, user: str, password: str, database: str = "ssb") -> bytes:
        """Returns the packet that ends the exchange."""
        proof = lenenc(scramble(password, self.nonce))
        rest = database.encode() + b"\0\x2d\0" + NATIVE + b"\0"
        self.send(CHANGE_USER, user.encode() + b"\0" + proof + rest)
        return self._finish_login(password)

    def send(self, command: int, argument: bytes | str = b"") -> None:
        self.sequence = 0
        self.write(
            bytes([command]) + (argument.encode() if isinstance(argument, str) else argument)
        )

    def _read_definition(self) -> bytes:
        if error_code(packet := self.read()):
            raise RefusedError(packet)
        return packet

    def _status(self, packet: bytes) -> int:
        at = 3
        if packet[0] == 0 or self.deprecate_eof:
            at = read_lenenc(packet, read_lenenc(packet, 1)[1])[1]
        else:
            assert len(packet) == 5, packet
        return int.from_bytes(packet[at : at + 2], "little")

    def read_rows(self, reply: Reply) -> Reply:
        while not error_code(packet := self.read()):
            if packet[0] == 0xFE and len(packet) < FULL:
                reply.statuses.append(self._status(packet))
                return reply
            reply.rows.append(packet)
        reply.error = error_code(packet)
        return reply

    def read_result(self) -> Reply:
        first = self.read()
        if error_code(first):
            return Reply(error=error_code(first))
        if first[0] in (0, 0xFE):
            return Reply(statuses=[self._status(first)])
        reply = Reply([self._read_definition() for _ in range(read_lenenc(first, 0)[0])])
        if not self.deprecate_eof:
            reply.statuses.append(self._status(self._read_definition()))
            if reply.statuses[0] & CURSOR:
                return reply
        return self.read_rows(reply)

    def read_results(self) -> list[Reply]:
        replies = [self.read_result()]
        while not replies[-1].error and replies[-1].statuses[-1] & MORE_RESULTS:
            replies.append(self.read_result())
        return replies

    def command(self, command: int, argument: bytes | str = b"") -> Reply:
        self.send(command, argument)
        (reply,) = self.read_results()
        return reply

    def query(self, sql: bytes | str) -> Reply:
        return self.command(QUERY, sql)

    def last_engine(self) -> str:
        return self.query("SHOW LAST ROUTE").value.decode()

    def prepare(self, sql: str) -> bytes:
        """Returns the statement's id, as it stands in later commands."""
        self.send(PREPARE, sql)
        first = self._read_definition()
        for count in struct.unpack_from("<HH", first, 5):
            for _ in range(count + (count > 0 and not self.deprecate_eof)):
                self._read_definition()
        return first[1:5]

    def execute(
        self,
        statement: bytes,
        values: Sequence[Value] = (),
        *,
        types: bool = True,
        apart: Sequence[int] = (),
        cursor: bool = False,
    ) -> Reply:
        """The values at the positions in `apart` were sent as long data."""
        argument = statement + struct.pack("<BI", cursor, 1)
        if values:
            bound = [_bind(value) for value in values]
            nulls = sum(1 << at for at, value in enumerate(values) if value is None)
            argument += nulls.to_bytes((len(values) + 7) // 8, "little") + bytes([types])
            argument += b"".join(struct.pack("<H", code) for code, _ in bound if types)
            argument += b"".join(data for at, (_, data) in enumerate(bound) if at not in apart)
        return self.command(EXECUTE, argument)
