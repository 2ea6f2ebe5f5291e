"""One connection's identity and state, and the running of SQL on its behalf."""

import asyncio
import ipaddress
import re
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from engines.mariadb import STANDIN_DATABASE
from engines.starrocks import columns as types
from engines.starrocks import iceberg, lexer, partitions, state, wire
from engines.starrocks.backend import Backend, MariaDBError, literal, quoted
from engines.starrocks.lexer import Nodes, Statement
from engines.starrocks.operands import TYPE_FAMILIES, Family
from engines.starrocks.state import DEFAULT_CATALOG, Cluster, Value
from engines.starrocks.translate import AGGREGATES, SET_OPERATORS, Translation
from engines.starrocks.wire import Column, SqlError, Type

DENIED_CODES = {1044, 1045, 1142, 1143, 1227, 1370}
UNGROUPED_CODES = {1055, 1463}
# Their meaning depends on the types of columns.
TYPED_OPERATIONS = {"/", "AVG", "SUM", "ROUND", "GREATEST", "LEAST", "BETWEEN", "IN", "CASE"}
TYPED_OPERATIONS |= {"LIKE", *types.COMPARISONS}
# Keys and distribution are not kept, so every table shows as the plainest kind.
TABLES_CONFIG = """SELECT TABLE_SCHEMA, TABLE_NAME, 'OLAP' AS TABLE_ENGINE,
    'DUP_KEYS' AS TABLE_MODEL, '' AS `PRIMARY_KEY`, '' AS PARTITION_KEY, '' AS DISTRIBUTE_KEY,
    'RANDOM' AS DISTRIBUTE_TYPE, 0 AS DISTRIBUTE_BUCKET, '' AS SORT_KEY, '{}' AS PROPERTIES,
    CRC32(TABLE_NAME) AS TABLE_ID FROM information_schema.tables WHERE engine = 'InnoDB'"""


@dataclass(frozen=True)
class Account:
    name: str
    password: str
    plugin: str
    host: str

    def __str__(self) -> str:
        host = f"['{self.host[1:-1]}']" if self.host.startswith("[") else f"'{self.host}'"
        return f"'{self.name}'@{host}"


def _as_java_spells(peer: str) -> str:
    address = ipaddress.ip_address(peer)
    if isinstance(address, ipaddress.IPv4Address):
        return peer
    groups = (f"{int(group, 16):x}" for group in address.exploded.split(":"))
    return str(address.ipv4_mapped or ":".join(groups))


async def _admits(host: str, peer: str) -> bool:
    """A pattern is matched against the address alone, and a [domain] against its addresses."""
    if not host.startswith("["):
        pattern = re.escape(host).replace("%", ".*").replace("_", ".")
        return bool(re.fullmatch(pattern, peer, re.I))
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host[1:-1], None)
    except OSError:
        return False
    return peer in {_as_java_spells(str(entry[4][0])) for entry in found}


async def find_account(cluster: Cluster, name: str, peer: str | None = None) -> Account | None:
    """Without a host, it is a user of a security integration, who has no stored account."""
    rows = await cluster.root.run(
        f"SELECT * FROM {STANDIN_DATABASE}.accounts WHERE name = %s", name
    )
    if not rows:
        return None
    account = Account(*rows[0])
    if peer is None:
        return account if account.host else None
    if not account.host:
        return replace(account, host=_as_java_spells(peer))
    return account if await _admits(account.host, _as_java_spells(peer)) else None


@dataclass
class Done:
    affected: int = 0
    info: str = ""


@dataclass
class Rows:
    """A result. Its batches are row packets, and must be read to the end."""

    columns: Sequence[Column]
    batches: AsyncIterator[list[bytes]]


Reply = Done | Rows


def table(names: Sequence[str | Column], rows: Sequence[Sequence[object]] = ()) -> Rows:
    """A result that the frontend makes up itself."""

    async def batches() -> AsyncIterator[list[bytes]]:
        if rows:
            yield [wire.text_row([v if v is None else str(v).encode() for v in r]) for r in rows]

    return Rows([Column(name) if isinstance(name, str) else name for name in names], batches())


class Session:
    def __init__(
        self, cluster: Cluster, number: int, peer: str, account: Account, backend: Backend
    ) -> None:
        self.cluster = cluster
        self.id = number
        self.peer = peer
        self.account = account
        self.backend = backend
        self.role = "NONE"
        self.database = ""
        self.variables = dict(cluster.variables)
        self.user_variables: dict[str, str] = {}
        self.in_transaction = False
        self.query_id = self.last_query_id = ""
        self.running: str | None = None
        self.used_backend = False
        self.forwarded = 0  # how many statements, any of which may have made a temporary table
        self.killed = asyncio.Event()
        self.task = asyncio.current_task()
        # Why MariaDB has no current database although this connection has.
        self._database_error: SqlError | None = None
        self._partitions_meta = ""
        self._iceberg_logs: dict[tuple[str, str], str] = {}
        self._aggregates = False  # the statement that is being translated does

    @property
    def catalog(self) -> str:
        return str(self.variables["catalog"])

    def parse(self, sql: str) -> list[Statement]:
        return lexer.parse(sql, str(self.variables["sql_dialect"]).lower() == "trino")

    def begin_statement(self, sql: str) -> None:
        self.last_query_id, self.query_id = self.query_id, str(uuid.uuid4())
        self.running = sql
        self.used_backend = False
        self.killed.clear()

    async def become(self, account: Account) -> None:
        backend = await Backend.open(self.cluster.root.port, account.name, account.password)
        self.backend.close()
        self.account, self.backend = account, backend
        await self.read_role()

    async def read_role(self) -> None:
        self.role = (await self.backend.run("SELECT IFNULL(CURRENT_ROLE(), 'NONE') LIMIT 1"))[0][0]

    def denied(self, privilege: str, target: str) -> SqlError:
        ranger = self.cluster.under_ranger(self.catalog)
        return SqlError(
            f"Access denied; you need (at least one of) the {privilege} privilege(s) on {target} "
            "for this operation.",
            5204 if ranger else 5203,
            "42000",
        )

    async def require_operate(self, wanted: str = "OPERATE") -> None:
        holders = self.account.name, self.role
        sql = "SELECT 1 FROM mysql.user WHERE user IN %s AND process_priv = 'Y'"
        if not await self.cluster.definitions(sql, holders):
            raise self.denied(wanted, "SYSTEM")

    async def require_blacklist(self) -> None:
        if not await self.cluster.root.run(
            "SELECT 1 FROM information_schema.user_privileges WHERE grantee = %s "
            "AND privilege_type = 'BINLOG MONITOR'",
            f"'{self.account.name}'@'%'",
        ):
            raise self.denied("BLACKLIST", "SYSTEM")

    def restate(self, error: SqlError) -> SqlError:
        """An error from MariaDB, as StarRocks would have it."""
        if not isinstance(error, MariaDBError):
            return error
        names = re.findall(r"['`]([^'`]*)['`]", error.message) or [""]
        if error.code == 1109 and self._database_error:
            return self.restate(self._database_error)
        if error.code in DENIED_CODES:
            if command := re.match(r"(\w+) command denied", error.message):
                return self.denied(command[1], f"TABLE {names[-1]}")
            return self.denied("ANY", f"DATABASE {names[-1]}" if error.code == 1044 else "SYSTEM")
        if error.code == 1049:
            return SqlError(error.message, 5501, "3F000")
        if error.code in (1051, 1109, 1146):
            name = re.findall(r"'([^']*)'", error.message)[0]
            message = f"Getting analyzing error. Detail message: Unknown table '{name}'."
            return SqlError(message, 5502, "42602")
        if error.code == 1969:
            return SqlError(
                f"Query exceeded time limit of {self.variables['query_timeout']} s", 5024
            )
        if error.code == 1064:
            return wire.syntax_error(error.message.partition(" near '")[2].rpartition("' at")[0])
        return SqlError(f"Getting analyzing error. Detail message: {error.message}.")

    def set_catalog(self, name: str) -> None:
        self.cluster.check_catalog(name)
        self.variables["catalog"] = name
        self.database = ""

    async def use(self, name: str) -> None:
        """Takes `db`, `catalog.db` or `catalog c`. A bad database still switches the catalog."""
        if words := re.fullmatch(r"(?i)\s*catalog\s+(\S+)\s*", name):
            self.set_catalog(words[1])
            return
        catalog, _, database = name.rpartition(".")
        if catalog and not database:
            self.set_catalog(catalog)
            return
        if catalog:
            self.cluster.check_catalog(catalog)
            self.variables["catalog"] = catalog
        stored = self.cluster.stored_database(self.catalog, database)
        known = "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s"
        if not await self.cluster.root.run(known, stored):
            raise SqlError(f"Unknown database '{database}'", 5501, "3F000")
        await self.backend.use(stored)
        self.database = database

    def constant(self, name: str) -> str | None:
        if name.startswith("@@"):
            scope, _, variable = name[2:].lower().rpartition(".")
            values = self.cluster.variables if scope == "global" else self.variables
            return literal(values[state.known_variable(variable)])
        if name.startswith("@"):
            return self.user_variables.get(name.lower(), "NULL")
        value = {
            "CATALOG()": self.catalog,
            "CONNECTION_ID()": self.id,
            "CURRENT_ROLE()": self.role,
            "CURRENT_USER()": str(self.account),
            "CURRENT_VERSION()": state.RELEASE,
            "DATABASE()": self.database,
            "LAST_QUERY_ID()": self.last_query_id,
            "SCHEMA()": self.database,
            "USER()": f"'{self.account.name}'@'{self.peer}'",
            "VERSION()": state.SERVER_VERSION,
        }.get(name)
        return None if value is None else literal(value)

    def has_catalog(self, name: str) -> bool:
        return name == DEFAULT_CATALOG or name in self.cluster.catalogs

    def locate(self, parts: list[str]) -> tuple[str, str]:
        if len(parts) > 3:
            raise wire.syntax_error(".".join(parts))
        catalog, database, name = [self.catalog, self.database][: 3 - len(parts)] + parts
        return self.cluster.stored_database(catalog, database), name

    def substitute(self, database: str, table: str) -> str | None:
        if (database.lower(), table.lower()) == ("information_schema", "partitions_meta"):
            return self._partitions_meta
        if (database.lower(), table.lower()) == ("information_schema", "tables_config"):
            return TABLES_CONFIG
        if log := self._iceberg_logs.get((database, table)):
            return log
        for rule in self.cluster.rewrites if self._aggregates else []:
            if rule["table"] == f"{database}.{table}" and self.variables[rule["variable"]]:
                return str(rule["query"])
        filters = " AND ".join(
            f"({rule['condition']})"
            for rule in self.cluster.row_filters
            if (rule["user"], rule["table"]) == (self.account.name, f"{database}.{table}")
        )
        return filters and f"SELECT * FROM {quoted(database)}.{quoted(table)} WHERE {filters}"

    async def _read_partitions_meta(self) -> None:
        tables = await self.backend.run(
            "SELECT table_schema, table_name FROM information_schema.tables "
            f"WHERE table_schema NOT IN ('mysql', 'sys', '{STANDIN_DATABASE}') "
            "AND engine = 'InnoDB' LIMIT 100000"
        )
        self._partitions_meta = await partitions.meta_query(
            self.cluster, tables, state.mariadb_zone(self.variables["time_zone"])
        )

    async def enter(self, backend: Backend | None = None) -> None:
        """Gives MariaDB this connection's state. Choosing the database again rereads grants."""
        backend = backend or self.backend
        await backend.apply(state.mariadb_settings(self.variables))
        try:
            if not self.database:
                raise SqlError("No database selected", 1046, "3D000")
            await backend.use(self.cluster.stored_database(self.catalog, self.database))
            self._database_error = None
        except SqlError as error:
            self._database_error = error
            await backend.use("information_schema")

    async def translate(self, nodes: Nodes) -> Translation:
        tokens = list(lexer.walk(nodes))
        stored: set[tuple[str, Family]] = set()
        names = sorted({token.value for token in tokens if token.is_name})
        self._aggregates = any(token.key in AGGREGATES for token in tokens)
        if "partitions_meta" in map(str.lower, names):
            await self._read_partitions_meta()
        for parts in iceberg.logs_named(tokens):
            catalog = parts[0] if len(parts) == 3 else self.catalog
            log, zone = self.locate(parts), state.mariadb_zone(self.variables["time_zone"])
            self._iceberg_logs[log] = await iceberg.log_query(self.cluster, catalog, *log, zone)
        if names and any(token.key in TYPED_OPERATIONS for token in tokens):
            rows = await self.cluster.definitions(
                "SELECT LOWER(column_name), UPPER(data_type) FROM information_schema.columns "
                "WHERE table_schema IN %s AND table_name IN %s",
                [self.locate([""])[0], *names],
                names,
            )
            stored = {(name, TYPE_FAMILIES.get(kind)) for name, kind in rows}
        return Translation(nodes, self, stored, self.variables)

    async def evaluate(self, nodes: Nodes) -> tuple[Column, str | None]:
        translation = await self.translate(nodes)
        await self.enter()
        columns, rows = await self.backend.fetch(f"SELECT {translation.sql} LIMIT 1")
        cell = rows[0][0]
        return columns[0], None if cell is None else cell.decode(errors="replace")

    async def assign(self, nodes: Nodes) -> None:
        """Carries out one `[GLOBAL] name = value` or `@name = value`."""
        at = next((at for at, node in enumerate(nodes) if node.key in ("=", ":=")), 0)
        target, value = nodes[:at], nodes[at + 1 :]
        if not target or not value:
            raise wire.syntax_error(lexer.source(nodes))
        name = target[-1].value.lower()
        if name in self.cluster.settings.ignored_variables:
            return
        if re.match(r"@[^@]", name):
            column, text = await self.evaluate(value)
            number = column.charset == wire.BINARY and re.fullmatch(r"[-+.\de]+", text or "")
            is_number = number and column.type != Type.DATE
            self.user_variables[name] = str(text) if is_number else literal(text)
            return
        is_global = target[0].key == "GLOBAL" or name.startswith("@@global.")
        name = state.known_variable(name.lstrip("@").rpartition(".")[2])
        setting: Value
        if lexer.keys(value) == ["DEFAULT"]:
            setting = (state.VARIABLES if is_global else self.cluster.variables)[name]
        elif len(value) == 1 and value[0].kind in ("word", "quoted", "string", "number"):
            setting = state.variable_value(name, value[0].value)
        else:
            setting = state.variable_value(name, (await self.evaluate(value))[1] or "")
        if name == "catalog":
            self.cluster.check_catalog(str(setting))
        if is_global:
            await self.require_operate()
            self.cluster.variables[name] = setting
        self.variables[name] = setting

    async def _analyse(
        self, translation: Translation, backend: Backend
    ) -> tuple[list[Column], list[Column]]:
        """A query's columns as StarRocks and as MariaDB have them."""
        await self.enter(backend)
        lenient = state.mariadb_settings(self.variables).replace(",ONLY_FULL_GROUP_BY", "")
        try:
            origins = await backend.describe(translation.sql)
            # MariaDB checks ORDER BY only when it runs the query.
            if translation.grouped:
                await backend.apply(lenient)
        except MariaDBError as error:
            column = re.search(r"'(.*)'(?: is|$)", error.message)
            if error.code not in UNGROUPED_CODES or not column:
                raise
            if not any(
                f".{column[1].lower()}".endswith(f".{name}") for name in translation.grouped
            ):
                raise
            await backend.apply(lenient)
            origins = await backend.describe(translation.sql)
        outputs = translation.outputs([origin.name for origin in origins])
        return [types.convert(*pair) for pair in zip(origins, outputs, strict=True)], origins

    async def describe(self, nodes: Nodes, check_privileges: bool) -> list[Column]:
        translation = await self.translate(nodes)
        try:
            return (await self._analyse(translation, self.backend))[0]
        except MariaDBError as error:
            if check_privileges or self.restate(error).code not in (5203, 5204):
                raise
        async with self.cluster.root.borrow() as root:
            return (await self._analyse(translation, root))[0]

    async def query(self, statement: Statement, binary: bool = False) -> Rows:
        saved = self.variables, self.user_variables
        self.variables, self.user_variables = dict(self.variables), dict(self.user_variables)
        try:
            for hint in statement.hints:
                nodes = self.parse(hint)[0].nodes
                for name, group in pairwise(nodes):
                    if name.key in ("SET_VAR", "SET_USER_VARIABLE"):
                        for assignment in lexer.split(group.children):
                            await self.assign(assignment)
            return await self._query(statement.nodes, binary)
        finally:
            self.variables, self.user_variables = saved

    async def _query(self, nodes: Nodes, binary: bool) -> Rows:
        if lexer.has_limit_0(nodes):
            # No scan is planned: Ranger has nothing to check, and CHAR(n) loses its length.
            named = [node.value for node in lexer.walk(nodes) if self.has_catalog(node.value)]
            ranger = any(map(self.cluster.under_ranger, named or [self.catalog]))
            describe = partial(self.describe, nodes, check_privileges=not ranger)
            if self.cluster.settings.lagging_follower:
                key = self.account, self.role, self.database, lexer.source(nodes)
                described = await self.cluster.journal.until_definition(key, describe)
            else:
                described = await describe()
            return table([_as_varchar(column) for column in described])
        self.used_backend = _needs_backend(nodes, self.variables)
        translation = await self.translate(nodes)
        columns, _ = await self._analyse(translation, self.backend)
        if not _hands_columns_on(nodes):
            columns = [_as_varchar(column) for column in columns]
        convert = types.row_converter(columns, await self.backend.start(translation.sql), binary)

        async def converted() -> AsyncIterator[list[bytes]]:
            async for batch in self.backend.batches():
                yield list(map(convert, batch)) if convert else batch

        return Rows(columns, converted())

    async def forward(self, sql: str) -> Reply:
        """Runs MariaDB's SQL with this connection's privileges and state."""
        self.forwarded += 1
        await self.enter()
        origins = await self.backend.start(sql)
        if not origins:
            return Done(self.backend.affected)
        return Rows([Column(origin.name) for origin in origins], self.backend.batches())


def _needs_backend(nodes: Nodes, variables: dict[str, Value]) -> bool:
    """The frontend answers constants itself, unless there is a limit on the rows."""
    limited = variables["sql_select_limit"] != state.VARIABLES["sql_select_limit"]
    found = {node.key for node in lexer.walk(nodes)} & {"FROM", "LIMIT", "CURRENT_VERSION"}
    return limited or bool(found) or not variables["enable_constant_execute_in_fe"]


def _hands_columns_on(nodes: Nodes) -> bool:
    """Whether a CHAR column keeps its type. It loses it to any step that makes a row anew."""
    steps = {"GROUP", "ORDER", "DISTINCT", *SET_OPERATORS, *AGGREGATES}
    return not any(node.key in steps for node in lexer.walk(nodes))


def _as_varchar(column: Column) -> Column:
    is_char = column.type == Type.CHAR and column != replace(
        types.FIXED["LARGEINT"], name=column.name
    )
    return Column(column.name) if is_char else column
