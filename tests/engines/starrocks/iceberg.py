"""`table$metadata_log_entries` in a catalog of type iceberg, made up from a table's versions."""

import hashlib
from collections.abc import Iterator, Sequence

from engines.starrocks.backend import literal
from engines.starrocks.lexer import Node
from engines.starrocks.partitions import TABLE, Partitions
from engines.starrocks.state import Catalog, Cluster
from engines.starrocks.wire import SqlError

SUFFIX = "$metadata_log_entries"
# A writer notes the time when it prepares a commit, which can be long before the commit.
PREPARED = "2020-01-01 00:00:00"


def logs_named(tokens: Sequence[Node]) -> Iterator[list[str]]:
    """The parts of each name in a statement that stands for a log."""
    for end, token in enumerate(tokens):
        if token.is_name and token.value.endswith(SUFFIX):
            start = end
            while start >= 2 and tokens[start - 1].key == ".":
                start -= 2
            yield [part.value for part in tokens[start : end + 1 : 2]]


def _caches_tables(catalog: Catalog) -> bool:
    enabled = catalog.properties.get("enable_iceberg_metadata_cache", "true").lower() == "true"
    return enabled and int(catalog.properties.get("iceberg_table_cache_ttl_sec", "1800")) != 0


def _entry(table: str, number: int, snapshot: int | None, zone: str) -> str:
    return (
        f"SELECT CAST(CONVERT_TZ('{PREPARED}', '+00:00', {literal(zone)}) AS DATETIME) "
        f"AS `timestamp`, {literal(f'file:/{table}/metadata/v{number}.metadata.json')} AS `file`, "
        f"CAST({literal(snapshot)} AS SIGNED) AS latest_snapshot_id"
    )


async def _commits(cluster: Cluster, database: str, table: str) -> tuple[int, int | None]:
    """The number of the newest metadata file, and the current snapshot's id if there is one."""
    await Partitions(cluster, database, table).catch_up()
    sql = f"SELECT id, version + compactions - 1 FROM {TABLE} WHERE db = %s AND tbl = %s ORDER BY 1"
    rows = await cluster.root.run(sql, database, table)
    snapshots = sum(int(count) for _, count in rows)
    schema = await cluster.journal.schema((database, table))
    snapshot = int(hashlib.sha256(repr(rows).encode()).hexdigest()[:15], 16)
    return 1 + snapshots + schema.version, snapshot if snapshots else None


async def log_query(cluster: Cluster, name: str, database: str, log: str, zone: str) -> str:
    """A query that gives the first and the last entry of a log in catalog `name`."""
    catalog, table = cluster.catalogs.get(name), log.removesuffix(SUFFIX)
    sql = (
        "SELECT 1 FROM information_schema.tables "
        "WHERE table_schema = %s AND table_name = %s AND engine = 'InnoDB'"
    )
    if not (
        catalog and catalog.type == "iceberg" and await cluster.definitions(sql, database, table)
    ):
        detail = f"Unknown table '{database}.{log}'"
        raise SqlError(f"Getting analyzing error. Detail message: {detail}.", 5502, "42602")
    commits = await _commits(cluster, database, table)
    if _caches_tables(catalog):
        commits = catalog.cached_tables.setdefault((database, table), commits)
    number, snapshot = commits
    first = _entry(table, 1, None, zone)
    if snapshot is None:
        return f"{first} FROM DUAL WHERE FALSE"
    return f"{first} UNION ALL {_entry(table, number, snapshot, zone)}"
