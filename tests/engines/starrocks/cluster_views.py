"""The results that show the journal: frontends, schema versions and column changes."""

import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from engines.starrocks.journal import ColumnChange, Schema
from engines.starrocks.session import Rows, table
from engines.starrocks.state import RELEASE, Cluster
from engines.starrocks.wire import Column

FRONTENDS = """Id Name IP EditLogPort HttpPort QueryPort RpcPort Role ClusterId Join Alive
    ReplayedJournalId LastHeartbeat IsHelper ErrMsg StartTime Version"""
INDEX_SCHEMA = "IndexId IndexName SchemaVersion SchemaHash ShortKeyColumnCount StorageType Keys"
COLUMN_CHANGES = """JobId TableName CreateTime FinishTime IndexName IndexId OriginIndexId
    SchemaVersion TransactionId State Msg Progress Timeout"""
TIME = "%Y-%m-%d %H:%M:%S"
STARTED = datetime.now(UTC).strftime(TIME)


def _result(titles: str, rows: Sequence[Sequence[object]]) -> Rows:
    return table([Column(title, length=90) for title in titles.split()], rows)


def _hash(schema: Schema) -> int:
    return zlib.crc32(str(schema.index_id).encode()) >> 1


async def frontends(cluster: Cluster) -> Rows:
    """A follower has the leader answer, and comes first."""

    def row(number: int, host: str, role: str, replayed: int) -> list[object]:
        address = [number, f"{host}_9010_1", host, 9010, 8030, cluster.port, 9020]
        health = [datetime.now(UTC).strftime(TIME), "true", "", STARTED, RELEASE]
        return [*address, role, 1, "true", "true", replayed, *health]

    newest = await cluster.journal.newest()
    if not cluster.settings.lagging_follower:
        return _result(FRONTENDS, [row(1, "127.0.0.1", "LEADER", newest)])
    follower = row(2, "127.0.0.1", "FOLLOWER", cluster.journal.replayed)
    return _result(FRONTENDS, [follower, row(1, "127.0.0.2", "LEADER", newest)])


def index_schema(name: str, schema: Schema | None, key: str) -> Rows:
    """A view or an external table has no schema."""
    if not schema:
        return _result(INDEX_SCHEMA, [[-1, name, *[""] * 5]])
    row = [schema.index_id, name, schema.version, _hash(schema), 1, "COLUMN", f"DUP_KEYS({key})"]
    return _result(INDEX_SCHEMA, [row])


def column_changes(changes: Sequence[ColumnChange], zone: str) -> Rows:
    clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)

    def row(change: ColumnChange) -> list[object]:
        name, time = change.table[1], datetime.fromtimestamp(change.time, clock).strftime(TIME)
        ids = change.after.index_id, change.before.index_id
        version = f"{change.after.version}:{_hash(change.after)}"
        return [
            change.id,
            name,
            time,
            time,
            name,
            *ids,
            version,
            change.id,
            "FINISHED",
            "",
            None,
            1,
        ]

    return _result(COLUMN_CHANGES, list(map(row, changes)))
