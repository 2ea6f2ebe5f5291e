"""Statements other than queries: those that the frontend answers, and those it rewrites."""

import re
from collections.abc import Awaitable, Callable, Sequence

from engines.mariadb import STANDIN_DATABASE
from engines.starrocks import cluster_views, lexer, refusals, state, views
from engines.starrocks.backend import MariaDBError, literal, quoted
from engines.starrocks.columns import declared_type
from engines.starrocks.lexer import Node, Statement
from engines.starrocks.partitions import Partitions
from engines.starrocks.session import Done, Reply, Session, find_account, table
from engines.starrocks.state import DEFAULT_CATALOG
from engines.starrocks.wire import NATIVE_PASSWORD, Column, SqlError, syntax_error

Match = re.Match[str]
Handler = Callable[[Session, Match], Awaitable[Reply]]

STRING = r"""(?:'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*")"""
WORD = r"(?:`(?:[^`]|``)*`|[\w$]+)"
PLACEHOLDERS = {
    "<string>": STRING,
    "<word>": f"(?:{WORD}|{STRING})",
    "<name>": rf"{WORD}(?:\.{WORD})*",
}
ACCOUNTS = f"{STANDIN_DATABASE}.accounts"
IMPERSONATION = f"{STANDIN_DATABASE}.impersonation"
SCHEMA = [f"CREATE TABLE IF NOT EXISTS {IMPERSONATION} (actor TEXT, target TEXT)", *views.SCHEMA]
HIDDEN_DATABASES = {STANDIN_DATABASE, "mysql", "performance_schema"}
COLUMN_TYPES = {"STRING": "TEXT", "LARGEINT": "DECIMAL(39, 0)", "DATETIME": "DATETIME(6)"}
# Other statements that MariaDB may run, because StarRocks has them too.
FORWARDED = {"INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP", "SHOW", "ANALYZE"}

HANDLERS: list[tuple[re.Pattern[str], Handler]] = []


def handles(pattern: str) -> Callable[[Handler], Handler]:
    """Registers a handler for statements whose lexer.source() matches. The first match wins."""
    for placeholder, expansion in PLACEHOLDERS.items():
        pattern = pattern.replace(placeholder, expansion)

    def register(handler: Handler) -> Handler:
        HANDLERS.append((re.compile(pattern, re.I | re.S), handler))
        return handler

    return register


def find_handler(statement: Statement) -> tuple[Handler, Match] | None:
    text = lexer.source(statement.nodes)
    for pattern, handler in HANDLERS:
        if match := pattern.fullmatch(text):
            return handler, match
    if statement.nodes[0].key not in FORWARDED:
        raise syntax_error(statement.nodes[0].text)
    return None


async def execute(session: Session, statement: Statement) -> Reply:
    if found := find_handler(statement):
        return await found[0](session, found[1])
    reply = await session.forward((await session.translate(statement.nodes)).sql)
    if isinstance(reply, Done) and statement.nodes[0].key in ("INSERT", "UPDATE", "DELETE"):
        reply.info = f"{{'label':'insert_{session.query_id}', 'status':'VISIBLE'}}"
    return reply


def _nodes(text: str) -> list[Node]:
    return lexer.parse(text)[0].nodes


def _parts(text: str | None) -> list[str]:
    return [part.value for part in lexer.dotted(_nodes(text or ""))]


def _value(text: str) -> str:
    return _nodes(text)[0].value


def _like(pattern: str | None, text: str) -> bool:
    wanted = re.escape(_value(pattern)) if pattern else "%"
    return bool(re.fullmatch(wanted.replace("%", ".*").replace("_", "."), text, re.I))


def _table_name(session: Session, parts: list[str]) -> str:
    database, name = session.locate(parts)
    if not database:
        raise SqlError("No database selected", 1046, "3D000")
    return f"{quoted(database)}.{quoted(name)}"


def _catalog_of(session: Session, parts: list[str]) -> str:
    return parts[0] if len(parts) == 3 else session.catalog


async def _ask(session: Session, sql: str) -> list[list[str]]:
    """Asks MariaDB with the user's privileges, whatever sql_select_limit is."""
    await session.enter()
    return await session.backend.run(f"SET STATEMENT sql_select_limit = 1000000 FOR {sql}")


async def _columns(session: Session, parts: list[str]) -> list[list[str]]:
    sql = f"SHOW COLUMNS FROM {_table_name(session, parts)}"
    key = sql, session.backend.thread, session.role, session.forwarded
    return await session.cluster.journal.until_definition(key, lambda: _ask(session, sql))


@handles(r"USE (<name>|<string>)")
async def use(session: Session, match: Match) -> Reply:
    await session.use(".".join(_parts(match[1])))
    return Done()


@handles(r"SET CATALOG (<word>)")
async def set_catalog(session: Session, match: Match) -> Reply:
    session.set_catalog(_value(match[1]))
    return Done()


@handles(r"SET ROLE (<word>)")
async def set_role(session: Session, match: Match) -> Reply:
    role = "NONE" if match[1].upper() == "NONE" else quoted(_value(match[1]))
    if match[1].upper() in ("ALL", "DEFAULT"):  # MariaDB has one role at a time
        only = "WHERE is_default = 'YES'" if match[1].upper() == "DEFAULT" else ""
        roles = await _ask(
            session, f"SELECT role_name FROM information_schema.applicable_roles {only}"
        )
        role = quoted(roles[0][0]) if roles else "NONE"
    await session.backend.run(f"SET ROLE {role}")
    await session.read_role()
    return Done()


@handles(r"SET DEFAULT ROLE (<word>) TO (<word>)(?:@<word>)?")
async def set_default_role(session: Session, match: Match) -> Reply:
    return await session.forward(f"SET DEFAULT ROLE {match[1]} FOR {match[2]}")


@handles(r"SYNC")
async def sync(session: Session, match: Match) -> Reply:
    await session.cluster.journal.sync()
    return Done()


@handles(r"SET (?:(?:SESSION|GLOBAL) )?TRANSACTION .*")
async def do_nothing(session: Session, match: Match) -> Reply:
    return Done()


@handles(r"SET ?(.*)")
async def set_variables(session: Session, match: Match) -> Reply:
    for item in lexer.split(_nodes(match[1])):
        if lexer.keys(item[:1]) not in (["NAMES"], ["CHARSET"], ["CHARACTER"]):
            await session.assign(item)
        elif not re.search(
            r"(?i)^(NAMES|CHARSET|CHARACTER SET) .?(utf8|DEFAULT)", lexer.source(item)
        ):
            raise SqlError(f"charset name {item[-1].value} is not supported")
    return Done()


@handles(r"(BEGIN|START TRANSACTION|COMMIT|ROLLBACK)(?: WORK)?")
async def transaction(session: Session, match: Match) -> Reply:
    if session.cluster.settings.transactions == "ignored":
        return Done()
    session.in_transaction = match[1].upper() not in ("COMMIT", "ROLLBACK")
    return await session.forward(match[1])


@handles(r"EXECUTE AS (<word>)(?:@<word>)? WITH NO REVERT")
async def execute_as(session: Session, match: Match) -> Reply:
    target = await find_account(session.cluster, _value(match[1]))
    if not target:
        raise SqlError(f"cannot find user {match[1]}!")
    allowed = await session.cluster.root.run(
        f"SELECT 1 FROM {IMPERSONATION} WHERE actor = %s AND target = %s "
        "UNION SELECT 1 FROM mysql.user WHERE user = %s AND super_priv = 'Y'",
        session.account.name,
        target.name,
        session.account.name,
    )
    if not allowed:
        raise session.denied("IMPERSONATE", f"USER {target}")
    await session.become(target)
    return Done()


@handles(
    r"(CREATE|ALTER) USER (IF NOT EXISTS )?(<word>)(?:@(<word>))?"
    r"(?: IDENTIFIED (?:WITH \w+ )?BY (<string>))?"
)
async def create_user(session: Session, match: Match) -> Reply:
    name, password = _value(match[3]), _value(match[5] or "''")
    await session.forward(
        f"{match[1]} USER {match[2] or ''}{literal(name)} IDENTIFIED BY {literal(password)}"
    )
    verb = "INSERT IGNORE" if match[2] else "REPLACE"
    account = name, password, NATIVE_PASSWORD, _value(match[4] or "'%'")
    await session.cluster.root.run(f"{verb} INTO {ACCOUNTS} VALUES %s", account)
    return Done()


@handles(r"DROP USER (IF EXISTS )?(<word>)(?:@<word>)?")
async def drop_user(session: Session, match: Match) -> Reply:
    await session.forward(f"DROP USER {match[1] or ''}{match[2]}")
    await views.forget_user(session, _value(match[2]))
    await session.cluster.root.run(f"DELETE FROM {ACCOUNTS} WHERE name = %s", _value(match[2]))
    return Done()


@handles(r"(GRANT|REVOKE) IMPERSONATE ON USER (<word>)\S* (?:TO|FROM) (?:USER )?(<word>)\S*")
async def grant_impersonation(session: Session, match: Match) -> Reply:
    await _ask(session, "SELECT 1 FROM mysql.user LIMIT 0")
    change = f"INSERT INTO {IMPERSONATION} VALUES (%s, %s)"
    if match[1].upper() == "REVOKE":
        change = f"DELETE FROM {IMPERSONATION} WHERE actor = %s AND target = %s"
    await session.cluster.root.run(change, _value(match[3]), _value(match[2]))
    return Done()


@handles(
    r"((?:GRANT|REVOKE) .*) (TO|FROM) (?:USER |ROLE )?(<word>)(?:@<word>)?( WITH GRANT OPTION)?"
)
async def grant(session: Session, match: Match) -> Reply:
    what = match[1]
    if of_all := re.search(r"(?i)ON ALL (.*) IN (?:ALL DATABASES|DATABASE (\S+))", what):
        await _ask(session, "SELECT 1 FROM mysql.user LIMIT 0")
        database, held = _value(of_all[2] or "'*'"), match[2].upper() == "TO"
        await views.note_grant(session, _value(match[3]), of_all[1], database, held)
        if of_all[1].upper() != "TABLES":
            return Done()
    for starrocks, mariadb in {
        r"OPERATE ON SYSTEM": "PROCESS ON *.*",
        r"BLACKLIST ON SYSTEM": "BINLOG MONITOR ON *.*",
        r"ALL TABLES IN ALL DATABASES": "*.*",
        r"ALL TABLES IN DATABASE (\S+)": r"\1.*",
        r"ON VIEW ": "ON ",
    }.items():
        what = re.sub(starrocks, mariadb, what, flags=re.I)
    return await session.forward(f"{what} {match[2]} {match[3]}{match[4] or ''}")


@handles(r"SHOW AUTHENTICATION FOR (<word>)@(<word>)")
async def show_authentication(session: Session, match: Match) -> Reply:
    wanted = f"'{_value(match[1])}'@'{_value(match[2])}'"
    account = await find_account(session.cluster, _value(match[1]))
    if not account or str(account) != wanted:
        raise SqlError(f"Getting analyzing error. Detail message: cannot find user {wanted}!.")
    if account != session.account:
        raise session.denied("GRANT", "SYSTEM")
    row = wanted, "Yes" if account.password else "No", account.plugin.upper(), None
    return table(["UserIdentity", "Password", "AuthPlugin", "UserForAuthPlugin"], [row])


@handles(r"SHOW CATALOGS")
async def show_catalogs(session: Session, match: Match) -> Reply:
    rows = [(name, c.type.capitalize(), None) for name, c in session.cluster.catalogs.items()]
    internal = DEFAULT_CATALOG, "Internal", "An internal catalog contains this cluster's tables."
    return table(["Catalog", "Type", "Comment"], sorted([internal, *rows]))


@handles(r"SHOW CREATE CATALOG (<word>)")
async def show_create_catalog(session: Session, match: Match) -> Reply:
    name = _value(match[1])
    session.cluster.check_catalog(name)
    rows = []
    if catalog := session.cluster.catalogs.get(name):
        properties = {"type": catalog.type, **catalog.properties}
        body = ",\n".join(f'"{key}"  =  "{value}"' for key, value in properties.items())
        rows.append([name, f"CREATE EXTERNAL CATALOG `{name}`\nPROPERTIES ({body}\n)"])
    return table(["Catalog", "Create Catalog"], rows)


@handles(r"ADMIN SHOW FRONTEND CONFIG(?: LIKE (<string>))?")
async def show_config(session: Session, match: Match) -> Reply:
    await session.require_operate()
    settings = session.cluster.settings
    config = {
        "access_control": settings.access_control,
        "enable_sql_blacklist": str(settings.enable_sql_blacklist).lower(),
        "mysql_server_version": state.SERVER_VERSION,
        "run_mode": "shared_data" if settings.shared_data else "shared_nothing",
    }
    rows = [[k, "[]", v, "String", "false", ""] for k, v in config.items() if _like(match[1], k)]
    return table(["Key", "AliasNames", "Value", "Type", "IsMutable", "Comment"], rows)


@handles(r"ADMIN SET FRONTEND CONFIG \(.enable_sql_blacklist. = (<string>)\)")
async def switch_blacklist(session: Session, match: Match) -> Reply:
    await session.require_operate()
    session.cluster.settings.enable_sql_blacklist = _value(match[1]).lower() == "true"
    return Done()


@handles(r"ADD SQLBLACKLIST (<string>)")
async def add_to_blacklist(session: Session, match: Match) -> Reply:
    await session.require_blacklist()
    blacklist = session.cluster.blacklist
    blacklist[max(blacklist, default=-1) + 1] = " ".join(_value(match[1]).lower().split())
    return Done()


@handles(r"DELETE SQLBLACKLIST ([\d, ]+)")
async def delete_from_blacklist(session: Session, match: Match) -> Reply:
    await session.require_blacklist()
    for number in match[1].split(","):
        session.cluster.blacklist.pop(int(number), None)
    return Done()


@handles(r"SHOW SQLBLACKLIST")
async def show_blacklist(session: Session, match: Match) -> Reply:
    await session.require_blacklist()
    return table(
        [Column("Id", length=60), Column("Forbidden SQL", length=300)],
        list(session.cluster.blacklist.items()),
    )


@handles(r"SHOW (?:(GLOBAL )|SESSION )?VARIABLES(?: LIKE (<string>)| WHERE (.*))?")
async def show_variables(session: Session, match: Match) -> Reply:
    values = session.cluster.variables if match[1] else session.variables
    named = {node.value for node in lexer.walk(_nodes(match[3]))} if match[3] else set(values)
    rows = [
        [name, str(value).lower() if isinstance(value, bool) else value]
        for name, value in values.items()
        if name in named - state.INVISIBLE and _like(match[2], name)
    ]
    return table(["Variable_name", "Value"], rows)


@handles(r"SHOW (?:WARNINGS|ERRORS)")
async def show_warnings(session: Session, match: Match) -> Reply:
    return table(["Level", "Code", "Message"])


@handles(r"SHOW (?:DATABASES|SCHEMAS)(?: (?:FROM|IN) (<word>))?(?: LIKE (<string>))?")
async def show_databases(session: Session, match: Match) -> Reply:
    name = _value(match[1]) if match[1] else session.catalog
    session.cluster.check_catalog(name)
    names = [row[0] for row in await _ask(session, "SHOW DATABASES")]
    catalog = session.cluster.catalogs.get(name)
    if catalog and catalog.databases is not None:
        names = [shown for shown, stored in catalog.databases.items() if stored in names]
    shown = sorted(name for name in set(names) - HIDDEN_DATABASES if _like(match[2], name))
    return table(["Database"], [[name] for name in shown])


@handles(r"SHOW (FULL )?TABLES(?: (?:FROM|IN) (<name>))?(?: LIKE (<string>))?")
async def show_tables(session: Session, match: Match) -> Reply:
    parts = _parts(match[2]) or [session.database]
    if not parts[-1]:
        raise SqlError("No database selected", 1046, "3D000")
    database, _ = session.locate([*parts, ""])
    rows = await _ask(session, f"SHOW {match[1] or ''}TABLES FROM {quoted(database)}")
    titles = [f"Tables_in_{parts[-1]}", "Table_type"][: 2 if match[1] else 1]
    return table(titles, [row for row in rows if _like(match[3], row[0])])


@handles(r"(?:EXPLAIN|DESC|DESCRIBE) (?:(?:LOGICAL|VERBOSE|COSTS) )?((?:SELECT|WITH|\().*)")
async def explain(session: Session, match: Match) -> Reply:
    columns = await session.describe(_nodes(match[1]), check_privileges=True)
    await refusals.check_partition_limits(session, _nodes(match[1]))
    outputs = " | ".join(column.name for column in columns)
    return table(["Explain String"], [["PLAN FRAGMENT 0"], [f" OUTPUT EXPRS:{outputs}"]])


@handles(r"(?:DESC|DESCRIBE) (?P<table><name>)")
@handles(
    r"SHOW (?P<full>FULL )?(?:COLUMNS|FIELDS) (?:FROM|IN) (?P<table><name>)"
    r"(?: (?:FROM|IN) (?P<database><name>))?(?: LIKE (?P<like><string>))?"
)
async def show_columns(session: Session, match: Match) -> Reply:
    options = match.groupdict()
    parts = _parts(options.get("database")) + _parts(match["table"])
    titles = ["Field", "Type", "Null", "Key", "Default", "Extra"]
    if options.get("full"):
        titles = [*titles[:2], "Collation", *titles[2:], "Privileges", "Comment"]
    external = _catalog_of(session, parts) != DEFAULT_CATALOG
    rows = []
    for name, kind, nullable, key, default, _ in await _columns(session, parts):
        if _like(options.get("like"), name):
            record = {
                "Field": name,
                "Type": declared_type(kind).upper() if external else declared_type(kind),
                "Null": "Yes" if external else nullable,
                "Key": str(key == "PRI" and not external).lower(),
                "Default": default or None,
            }
            rows.append([record.get(title, "") for title in titles])
    return table(titles, rows)


def _analysis_error(detail: str) -> SqlError:
    return SqlError(f"Getting analyzing error. Detail message: {detail}.")


async def _find_table(session: Session, parts: list[str]) -> list[list[str]]:
    """Its columns, for the statements that have an error of their own for a missing table."""
    try:
        return await _columns(session, parts)
    except MariaDBError as error:
        if session.restate(error).code != 5502:
            raise
    await _ask(session, f"SHOW TABLES FROM {quoted(session.locate(parts)[0])}")
    raise _analysis_error(f"Table {parts[-1]} is not found")


@handles(
    r"((?:CREATE (?:OR REPLACE )?|ALTER )VIEW(?: IF NOT EXISTS)?) (<name>)(?: ?\((.*?)\))?"
    r"(?: COMMENT <string>)?(?: SECURITY (NONE|INVOKER))? AS (.*)"
)
async def create_view(session: Session, match: Match) -> Reply:
    name, invoker = _table_name(session, _parts(match[2])), (match[4] or "").upper() == "INVOKER"
    return await views.define(
        session, match[1], name, _nodes(match[3] or ""), invoker, _nodes(match[5])
    )


@handles(r"SHOW GRANTS")
async def show_grants(session: Session, match: Match) -> Reply:
    return await views.show_grants(session)


@handles(r"SHOW CREATE (?:TABLE|VIEW) (<name>)")
async def show_create_table(session: Session, match: Match) -> Reply:
    parts = _parts(match[1])
    if view := await views.show_create(session, parts):
        return view
    columns = await _find_table(session, parts)
    lines = ",\n".join(
        f'  {quoted(name)} {declared_type(kind)} {"" if null == "YES" else "NOT "}NULL COMMENT ""'
        for name, kind, null, *_ in columns
    )
    if _catalog_of(session, parts) == DEFAULT_CATALOG:
        primary = [quoted(column[0]) for column in columns if column[3] == "PRI"]
        key = (
            f"PRIMARY KEY({', '.join(primary)})" if primary else f"DUPLICATE KEY(`{columns[0][0]}`)"
        )
        tail = f' ENGINE=OLAP \n{key}\nPROPERTIES (\n"replication_num" = "1"\n);'
    else:
        catalog = session.cluster.catalogs[_catalog_of(session, parts)]
        orc = "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat"
        reader = catalog.input_formats.get(parts[-1], orc)
        partitioning = catalog.partition_columns.get(parts[-1])
        tail = f"\nPARTITION BY ({partitioning})" if partitioning else ""
        if catalog.type == "hive":
            tail += f'\nPROPERTIES ("hive.table.input.format" = "{reader}")'
        tail += ";"
    text = f"CREATE TABLE {quoted(parts[-1])} (\n{lines}\n){tail}"
    return table(["Table", "Create Table"], [[parts[-1], text]])


async def _engine(session: Session, database: str, name: str) -> str | None:
    """MariaDB's engine for a table, "" for a view, or None."""
    sql = "SELECT engine FROM information_schema.tables WHERE table_schema = %s AND table_name = %s"
    rows = await session.cluster.definitions(sql, database, name)
    return rows[0][0] if rows else None


@handles(r"SHOW PARTITIONS FROM (<name>)")
async def show_partitions(session: Session, match: Match) -> Reply:
    parts = _parts(match[1])
    await _find_table(session, parts)
    stored = await _engine(session, *session.locate(parts)) == "InnoDB"
    if not stored or _catalog_of(session, parts) != DEFAULT_CATALOG:
        raise _analysis_error(f"Table[{parts[-1]}] does not exists or is not OLAP/Paimon table")
    partitions = Partitions(session.cluster, *session.locate(parts))
    zone = state.mariadb_zone(session.variables["time_zone"])
    return table(*await partitions.show(zone))


@handles(r"""SHOW PROC ['"](/dbs/([^/]+)/([^/]+)/index_schema)['"]""")
async def show_index_schema(session: Session, match: Match) -> Reply:
    await session.require_operate()
    path, database, name = match.groups()
    engine = await _engine(session, database, name)
    if engine is None:
        sql = "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s"
        known = await session.cluster.definitions(sql, database)
        cause = f'unknown table id or name "{name}"'
        cause = cause if known else f'Unknown database id or name "{database}"'
        raise _analysis_error(f"Unknown proc node path: {path}. msg: {cause}")
    if engine != "InnoDB":
        return cluster_views.index_schema(name, None, "")
    sql = f"SHOW COLUMNS FROM {quoted(database)}.{quoted(name)}"
    key = (await session.cluster.definitions(sql))[0][0]
    schema = await session.cluster.journal.schema((database, name))
    return cluster_views.index_schema(name, schema, key)


@handles(r"SHOW FRONTENDS")
async def show_frontends(session: Session, match: Match) -> Reply:
    await session.require_operate("OPERATE OR NODE")
    return await cluster_views.frontends(session.cluster)


@handles(
    r"SHOW ALTER TABLE COLUMN(?: (?:FROM|IN) (<word>))?(?: WHERE TableName = (<string>))?"
    r"(?: ORDER BY (?:CreateTime|FinishTime|JobId)(?: ASC|( DESC))?)?(?: LIMIT (\d+))?"
)
async def show_column_changes(session: Session, match: Match) -> Reply:
    database = _value(match[1]) if match[1] else session.database
    if not database:
        raise SqlError("No database selected", 1046, "3D000")
    await session.cluster.journal.follow()
    changes = [
        change
        for change in session.cluster.journal.column_changes[:: -1 if match[3] else 1]
        if change.table == (database, _value(match[2]) if match[2] else change.table[1])
    ]
    zone = state.mariadb_zone(session.variables["time_zone"])
    return cluster_views.column_changes(changes[: int(match[4] or len(changes))], zone)


async def _swap(
    session: Session, parts: list[str], names: Sequence[Node], fill: str = "DO 0"
) -> Reply:
    """Swaps the named partitions, or all, for new ones. Readers see the old rows or the new."""
    partitions = Partitions(session.cluster, *session.locate(parts))
    named = [partition.value for (partition,) in lexer.split(names)]
    where = " OR ".join([f"({await partitions.members(name)})" for name in named]) or "TRUE"
    await session.forward("BEGIN")
    try:
        await session.forward(f"DELETE FROM {_table_name(session, parts)} WHERE {where}")
        reply = await session.forward(fill)
    except SqlError:
        await session.forward("ROLLBACK")
        raise
    await session.forward("COMMIT")
    await partitions.replace(named)
    return reply


@handles(r"TRUNCATE TABLE (<name>)(?: PARTITION \(([^)]*)\))?")
async def truncate(session: Session, match: Match) -> Reply:
    if match[2]:
        await _swap(session, _parts(match[1]), _nodes(match[2]))
    else:
        await session.forward(f"TRUNCATE TABLE {_table_name(session, _parts(match[1]))}")
    return Done()


@handles(r"INSERT OVERWRITE (<name>)(?: PARTITION \(([^)]*)\))? (.*)")
async def overwrite(session: Session, match: Match) -> Reply:
    name = _table_name(session, _parts(match[1]))
    # The new rows may be read from the old ones, so they are put aside first.
    staging = _table_name(session, [*_parts(match[1])[:-1], "_overwrite"])
    await session.forward(f"CREATE OR REPLACE TEMPORARY TABLE {staging} LIKE {name}")
    await session.forward(
        f"INSERT INTO {staging} {(await session.translate(_nodes(match[3]))).sql}"
    )
    fill = f"INSERT INTO {name} SELECT * FROM {staging}"
    return await _swap(session, _parts(match[1]), _nodes(match[2] or ""), fill)


@handles(r"(CREATE (?:TEMPORARY |EXTERNAL )?TABLE (?:IF NOT EXISTS )?)(<name>) (\(.*)")
async def create_table(session: Session, match: Match) -> Reply:
    """Keeps the columns and a query, and drops keys, distribution and properties. An external
    table gets another of MariaDB's engines, and so has no partitions."""
    definitions, *rest = _nodes(match[3])
    for definition in lexer.split(definitions.children):
        if len(definition) > 1 and not any(node.kind == "group" for node in definition[2:3]):
            definition[1].text = COLUMN_TYPES.get(definition[1].key, definition[1].text)
    keys = lexer.keys(rest)
    query = (await session.translate(rest[keys.index("AS") :])).sql if "AS" in keys else ""
    name = _table_name(session, _parts(match[2]))
    verb, external = re.subn("(?i)EXTERNAL ", "", match[1])
    engine = "ENGINE = Aria" if external else ""
    return await session.forward(f"{verb}{name} {lexer.source([definitions])} {engine} {query}")
