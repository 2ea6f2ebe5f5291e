"""The command loop of a client that has logged in."""

import asyncio
import itertools
import re
import struct
from contextlib import suppress
from dataclasses import replace

from engines.starrocks import lexer, refusals, statements, wire
from engines.starrocks.backend import quoted
from engines.starrocks.lexer import Statement
from engines.starrocks.login import Login
from engines.starrocks.prepared import Prepared
from engines.starrocks.session import Done, Reply, Rows, Session, find_account, table
from engines.starrocks.state import Json
from engines.starrocks.wire import Channel, Column, Command, SqlError

# Commands that StarRocks has a name for but does not carry out.
UNSUPPORTED = {0, *range(5, 14), 15, 16, 18, 19, 20, 21, Command.STMT_SEND_LONG_DATA}
ALLOWED_IN_TRANSACTION = {
    "insert_only": {"INSERT", "BEGIN", "START", "COMMIT", "ROLLBACK"},
    "reads_too": {"INSERT", "BEGIN", "START", "COMMIT", "ROLLBACK", "SELECT", "WITH", "SET"},
}
KILL = re.compile(r"(?i)KILL (?:(QUERY) |CONNECTION )?(\d+|'[-\w]+')")
MAX_LOGGED_SQL = 20_000


class Connection:
    def __init__(
        self, channel: Channel, login: Login, session: Session, others: dict[int, Session]
    ) -> None:
        self._channel = channel
        self._login = login
        self._session = session
        self._cluster = session.cluster
        self._others = others
        self._prepared: dict[int, Prepared] = {}
        self._statement_ids = itertools.count(1)
        self._record: Json = {}

    async def serve(self) -> None:
        session = self._session
        while True:
            self._channel.sequence = 0
            async with asyncio.timeout(int(session.variables["wait_timeout"])):
                packet = await self._channel.read()
            reader = wire.Reader(packet)
            code = reader.integer(1)
            self._record = {
                "connection": session.id,
                "user": session.account.name,
                "peer": session.peer,
                "tls": self._login.secure,
                "command": next((c.name for c in Command if c == code), str(code)),
                "sql": "",
                "error": None,
            }
            self._cluster.log.append(self._record)
            try:
                await self._dispatch(code, reader, packet[1:].decode(errors="replace"))
            except (SqlError, RecursionError, ValueError, IndexError, struct.error) as failure:
                error = failure if isinstance(failure, SqlError) else SqlError(repr(failure))
                error = _cancelled() if session.killed.is_set() else session.restate(error)
                self._record["error"] = error.code
                await self._channel.send(error.packet())
            finally:
                self._record["backend"] = session.used_backend
                session.running = None
                session.killed.clear()
            if code == Command.QUIT or self._cluster.fault("shutting_down"):
                return

    async def _dispatch(self, code: int, reader: wire.Reader, text: str) -> None:
        match code:
            case Command.QUERY:
                return await self._query(text)
            case Command.STMT_PREPARE:
                return await self._prepare(text)
            case Command.STMT_EXECUTE:
                return await self._execute(reader)
            case Command.FIELD_LIST:
                return await self._field_list(reader.terminated())
            case Command.CHANGE_USER:
                return await self._change_user(reader)
            case Command.STMT_CLOSE:
                self._prepared.pop(reader.integer(4), None)
                return None
            case Command.INIT_DB:
                self._record["sql"] = text
                await self._session.use(text)
            case Command.RESET_CONNECTION:
                self._session.variables = dict(self._cluster.variables)
            case Command.PING | Command.QUIT | Command.STMT_RESET:
                pass
            case _ if code in UNSUPPORTED:
                raise SqlError(f"Unsupported command({code})")
            case _:
                raise SqlError(f"Unknown command({code})", 1047, "08S01")
        return await self._channel.send(wire.ok())

    async def _begin(self, sql: str) -> None:
        self._record["sql"] = sql[:MAX_LOGGED_SQL]
        self._session.begin_statement(sql)
        fault = self._cluster.fault("error", "hang", "delay", "drop", sql=sql)
        if fault and fault.kind == "error":
            raise SqlError("The stand-in was told to fail this statement", fault.code)
        if fault and fault.kind == "drop":
            raise ConnectionAbortedError("told to drop the connection")
        if fault:
            events = fault.released, self._session.killed
            waits = [asyncio.create_task(event.wait()) for event in events]
            try:
                await asyncio.wait(
                    waits, timeout=fault.seconds, return_when=asyncio.FIRST_COMPLETED
                )
            finally:
                for wait in waits:
                    wait.cancel()

    async def _query(self, sql: str) -> None:
        await self._begin(sql)
        if fault := self._cluster.fault("replace", sql=sql):
            sql = re.sub(fault.match, fault.replacement, sql, flags=re.I)
        parsed = self._session.parse(sql)
        if len(parsed) > 1:
            for statement in parsed:
                await self._check_syntax(statement)
        for statement in parsed:
            reply = await self._run(statement)
            await self._reply(reply, 0 if statement is parsed[-1] else wire.MORE_RESULTS)

    async def _check_syntax(self, statement: Statement) -> None:
        if not statement.nodes or KILL.fullmatch(lexer.source(statement.nodes)):
            return
        if statement.is_query or not statements.find_handler(statement):
            try:
                translation = await self._session.translate(statement.nodes)
                await self._session.backend.describe(translation.sql)
            except SqlError as error:
                if self._session.restate(error).message.startswith("Getting syntax error"):
                    raise

    async def _run(self, statement: Statement, binary: bool = False) -> Reply:
        session = self._session
        if session.killed.is_set():
            raise _cancelled()
        if not statement.nodes:
            return Done()
        allowed = ALLOWED_IN_TRANSACTION.get(self._cluster.settings.transactions)
        if session.in_transaction and allowed and statement.nodes[0].key not in allowed:
            message = "Explicit transaction only support begin/commit/rollback/insert statement"
            raise SqlError(message, 5305, "25P01")
        if statement.is_query:
            text = refusals.EXECUTION_TEXT if binary else str(session.running)
            refusals.check_blacklist(self._cluster, text)
            await refusals.check_partition_limits(session, statement.nodes)
            return await session.query(statement, binary)
        text = lexer.source(statement.nodes)
        if kill := KILL.fullmatch(text):
            return await self._kill(kill[2].strip("'"), query_only=bool(kill[1]))
        if re.fullmatch(r"(?i)SHOW (FULL )?PROCESSLIST", text):
            return await self._process_list()
        if re.fullmatch(r"""(?i)SHOW PROC (['"])/current_queries\1""", text):
            return await self._current_queries()
        return await statements.execute(session, statement)

    async def _reply(self, reply: Reply, status: int) -> None:
        if isinstance(reply, Done):
            await self._channel.send(wire.ok(status, reply.affected, reply.info))
        else:
            await self._send_rows(reply, status)

    async def _send_rows(self, result: Rows, status: int) -> None:
        session = self._session
        fault = self._cluster.fault(
            "error_after_rows", "drop_after_rows", sql=session.running or ""
        )
        # Held back until the first batch, so that an early failure is a bare ERR.
        head = [wire.length(len(result.columns)), *(c.packet() for c in result.columns), wire.eof()]
        sent = 0
        async for batch in result.batches:
            if session.killed.is_set() or (fault and sent > fault.rows):
                continue  # MariaDB's reply must still be read to its end
            await self._channel.write(head + (batch[: fault.rows - sent] if fault else batch))
            head = []
            sent += len(batch)
        if session.killed.is_set():
            raise _cancelled()
        if fault and fault.kind == "drop_after_rows":
            raise ConnectionAbortedError("told to drop the connection")
        if fault:
            raise SqlError("The stand-in was told to fail this result", fault.code)
        await self._channel.send(*head, wire.eof(status))

    async def _kill(self, target: str, query_only: bool) -> Reply:
        victim = next((s for s in self._others.values() if target in (str(s.id), s.query_id)), None)
        if not victim:
            raise SqlError(f"Unknown thread id: {target}", 1094)
        if victim.account.name != self._session.account.name:
            await self._session.require_operate()
        if victim is self._session:
            if query_only:
                return Done()
            await self._channel.send(wire.ok())
            raise ConnectionAbortedError("killed itself")
        if victim.running is not None:
            victim.killed.set()
            await self._cluster.root.interrupt(victim.backend)
        if not query_only and victim.task:
            victim.task.cancel()
        return Done()

    async def _process_list(self) -> Reply:
        visible = [s for s in self._others.values() if s.account == self._session.account]
        with suppress(SqlError):
            await self._session.require_operate()
            visible = list(self._others.values())
        rows = [
            [s.id, s.account.name, s.peer, s.database, "Query" if s.running else "Sleep", s.running]
            for s in visible
        ]
        return table(["Id", "User", "Host", "Db", "Command", "Info"], rows)

    async def _current_queries(self) -> Reply:
        await self._session.require_operate()
        busy = [s for s in self._others.values() if s.running and s is not self._session]
        rows = [[s.query_id, str(s.id), s.database, s.account.name] for s in busy]
        return table(["QueryId", "ConnectionId", "Database", "User"], rows)

    async def _prepare(self, sql: str) -> None:
        await self._begin(sql)
        statement, *more = self._session.parse(sql)
        if more or not statement.is_query:
            message = "This command is not supported in the prepared statement protocol yet"
            raise SqlError(message, 1295)
        prepared = Prepared(sql, statement)
        untyped = prepared.bind(["''"] * prepared.count)
        columns = await self._session.describe(untyped.nodes, check_privileges=False)
        number = next(self._statement_ids)
        self._prepared[number] = prepared
        packets = [struct.pack("<BIHHxH", 0, number, len(columns), prepared.count, 0)]
        for group in [Column("?")] * prepared.count, columns:
            if group:
                packets += [*(column.packet() for column in group), wire.eof()]
        await self._channel.write(packets)

    async def _execute(self, reader: wire.Reader) -> None:
        prepared = self._prepared.get(reader.integer(4))
        if not prepared:
            raise SqlError("msg: Not Found prepared statement")
        values = self._record["values"] = prepared.read_values(reader)
        await self._begin(prepared.sql)
        await self._reply(await self._run(prepared.bind(values), binary=True), 0)

    async def _field_list(self, name: str) -> None:
        session = self._session
        (query,) = session.parse(f"SELECT * FROM {quoted(name)}")
        columns = await session.describe(query.nodes, check_privileges=False)
        named = (replace(column, database=session.database, table=name) for column in columns)
        await self._channel.send(*(column.packet() + b"\0" for column in named), wire.eof())

    async def _change_user(self, reader: wire.Reader) -> None:
        """A failure is answered twice, and a wrong password with OK both times."""
        session = self._session
        name, proof, database = reader.terminated(), reader.string(), reader.terminated()
        account = await find_account(self._cluster, name, session.peer)
        if not account or not self._login.proves(account, proof):
            await self._channel.send(wire.ok(), wire.ok())
            return
        previous = session.account
        await session.become(account)
        session.variables = dict(self._cluster.variables)
        try:
            if database:
                await session.use(database)
        except SqlError as error:
            await session.become(previous)
            await self._channel.send(*[session.restate(error).packet()] * 2)
        else:
            await self._channel.send(wire.ok())


def _cancelled() -> SqlError:
    return SqlError("Query was cancelled: killed manually")
