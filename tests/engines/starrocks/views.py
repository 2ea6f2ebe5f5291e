"""Views: how they are made, who may see their definitions, and how those are printed."""

from itertools import pairwise

from engines.mariadb import STANDIN_DATABASE
from engines.starrocks import lexer
from engines.starrocks.backend import quoted
from engines.starrocks.lexer import Nodes
from engines.starrocks.session import Reply, Session, table

# MariaDB knows no catalogs, and its grants on a database do not tell tables from views.
CATALOGS = f"{STANDIN_DATABASE}.view_catalogs"
GRANTS = f"{STANDIN_DATABASE}.grants_on_all"
SCHEMA = [
    f"CREATE TABLE IF NOT EXISTS {CATALOGS} (name TEXT, stored TEXT, shown TEXT)",
    f"CREATE TABLE IF NOT EXISTS {GRANTS} (user TEXT, kind TEXT, db TEXT)",
]
KINDS = ["TABLES", "VIEWS", "MATERIALIZED VIEWS"]


def _spelled(*parts: str) -> str:
    return ".".join(map(quoted, parts))


def _external_tables(session: Session, query: Nodes) -> set[tuple[str, str]]:
    """Each table that the query names with an external catalog: as MariaDB has it, and as shown."""
    tokens = list(lexer.walk(query))
    found = set()
    for at, (catalog, dot) in enumerate(pairwise(tokens)):
        if catalog.is_name and catalog.value in session.cluster.catalogs and dot.text == ".":
            parts = [token.value for token in tokens[at : at + 5 : 2]]
            found.add((_spelled(*session.locate(parts)), _spelled(*parts)))
    return found


async def define(
    session: Session, verb: str, name: str, columns: Nodes, invoker: bool, query: Nodes
) -> Reply:
    names = ", ".join(quoted(column[0].value) for column in lexer.split(columns) if column)
    head, _, tail = verb.upper().partition("VIEW")
    reply = await session.forward(
        f"{head} SQL SECURITY {'INVOKER' if invoker else 'DEFINER'} VIEW {tail} {name} "
        f"{names and f'({names})'} AS {(await session.translate(query)).sql}"
    )
    await session.cluster.root.run(f"DELETE FROM {CATALOGS} WHERE name = %s", name)
    for pair in _external_tables(session, query):
        await session.cluster.root.run(f"INSERT INTO {CATALOGS} VALUES %s", (name, *pair))
    return reply


async def note_grant(session: Session, user: str, kind: str, database: str, held: bool) -> None:
    """For `ON ALL kind IN`. The database is `*` for all."""
    row = user, kind.upper(), database
    await session.cluster.root.run(f"DELETE FROM {GRANTS} WHERE (user, kind, db) = %s", row)
    if held:
        await session.cluster.root.run(f"INSERT INTO {GRANTS} VALUES %s", row)


async def forget_user(session: Session, user: str) -> None:
    await session.cluster.root.run(f"DELETE FROM {GRANTS} WHERE user = %s", user)


async def _kinds_granted(session: Session, database: str) -> set[str]:
    rows = await session.cluster.root.run(
        f"SELECT kind FROM {GRANTS} WHERE user = %s AND db IN ('*', %s)",
        session.account.name,
        database,
    )
    return {row[0] for row in rows}


async def _may_see(session: Session, database: str, name: str) -> bool:
    """A grant that was made in MariaDB's own terms covers views too."""
    kinds = await _kinds_granted(session, database)
    granted = await session.cluster.root.run(
        "SELECT table_name FROM information_schema.table_privileges "
        "WHERE (grantee, table_schema, table_name) = %s",
        (f"'{session.account.name}'@'%'", database, name),
    )
    if granted or "VIEWS" in kinds:
        return True
    await session.enter()
    listed = await session.backend.run(
        "SELECT 1 FROM information_schema.tables WHERE table_schema = %s AND table_name = %s "
        "LIMIT 1",
        database,
        name,
    )
    return bool(listed) and "TABLES" not in kinds


async def show_create(session: Session, parts: list[str]) -> Reply | None:
    """None if the name is no view's."""
    root = session.cluster.root
    database, name = session.locate(parts)
    where = "WHERE table_schema = %s AND table_name = %s"
    found = await root.run(
        f"SELECT view_definition, security_type FROM information_schema.views {where}",
        database,
        name,
    )
    if not found:
        return None
    if not await _may_see(session, database, name):
        raise session.denied("ANY", f"TABLE {name}")
    query, security = found[0]
    for stored, shown in await root.run(
        f"SELECT stored, shown FROM {CATALOGS} WHERE name = %s", _spelled(database, name)
    ):
        query = query.replace(stored, shown)
    columns = await root.run(
        f"SELECT column_name FROM information_schema.columns {where} ORDER BY ordinal_position",
        database,
        name,
    )
    text = (
        f"CREATE VIEW {quoted(name)} ({', '.join(quoted(row[0]) for row in columns)}) "
        f"SECURITY {'INVOKER' if security == 'INVOKER' else 'NONE'} AS {query};"
    )
    titles = ["View", "Create View", "character_set_client", "collation_connection"]
    return table(titles, [[name, text, "utf8", "utf8_general_ci"]])


async def show_grants(session: Session) -> Reply:
    """Only the user's own SELECT on all databases is shown."""
    kinds = await _kinds_granted(session, "*")
    if not kinds and await session.cluster.root.run(
        "SELECT 1 FROM information_schema.user_privileges WHERE grantee = %s "
        "AND privilege_type = 'SELECT'",
        f"'{session.account.name}'@'%'",
    ):
        kinds = set(KINDS)
    user = session.account
    rows = [
        [user, "default_catalog", f"GRANT SELECT ON ALL {kind} IN ALL DATABASES TO USER {user}"]
        for kind in KINDS
        if kind in kinds
    ]
    return table(["UserIdentity", "Catalog", "Grants"], rows)
