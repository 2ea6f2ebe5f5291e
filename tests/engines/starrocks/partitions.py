"""Partitions and their versions, kept in MariaDB by triggers so that every writer counts."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise

from engines.mariadb import STANDIN_DATABASE
from engines.starrocks.backend import Pool, literal, quoted
from engines.starrocks.state import Cluster
from engines.starrocks.wire import SqlError

TABLE = f"{STANDIN_DATABASE}.partitions"
NEXT_ID = f"NEXTVAL({STANDIN_DATABASE}.partition_ids)"
MINIMUM = {"DATE": "0000-01-01", "DATETIME": "0000-01-01 00:00:00"}
MINIMUM |= {"INT": str(-(2**31)), "BIGINT": str(-(2**63))}

SCHEMA = [
    f"CREATE SEQUENCE IF NOT EXISTS {STANDIN_DATABASE}.partition_ids START WITH 10001",
    f"""CREATE TABLE IF NOT EXISTS {TABLE} (db VARCHAR(64), tbl VARCHAR(64), ordinal INT,
        id BIGINT, name TEXT, col TEXT, range_text TEXT, members TEXT, truncated_at BIGINT,
        row_count BIGINT, changed DATETIME, version BIGINT, compactions INT DEFAULT 0,
        PRIMARY KEY (db, tbl, ordinal))""",
]

SHARED_NOTHING = """PartitionId PartitionName VisibleVersion VisibleVersionTime VisibleVersionHash
    State PartitionKey Range DistributionKey Buckets ReplicationNum StorageMedium CooldownTime
    LastConsistencyCheckTime DataSize StorageSize IsInMemory RowCount DataVersion VersionEpoch
    VersionTxnType"""
SHARED_DATA = """PartitionId PartitionName CompactVersion VisibleVersion NextVersion State
    PartitionKey Range DistributionKey Buckets DataSize RowCount EnableDataCache AsyncWrite AvgCS
    P50CS MaxCS DataVersion VersionEpoch VersionTxnType"""
# The columns of information_schema.partitions_meta: the title in SHOW PARTITIONS, and the type.
META = {
    "PARTITION_NAME": ("PartitionName", "CHAR"),
    "PARTITION_ID": ("PartitionId", "SIGNED"),
    "VISIBLE_VERSION": ("VisibleVersion", "SIGNED"),
    "VISIBLE_VERSION_TIME": ("VisibleVersionTime", "DATETIME"),
    "DATA_VERSION": ("DataVersion", "SIGNED"),
    "PARTITION_KEY": ("PartitionKey", "CHAR"),
    "PARTITION_VALUE": ("Range", "CHAR"),
    "ROW_COUNT": ("RowCount", "SIGNED"),
}
CONSTANTS = {
    "VisibleVersionHash": "0",
    "State": "NORMAL",
    "DistributionKey": "ALL KEY",
    "Buckets": "1",
    "ReplicationNum": "1",
    "StorageMedium": "HDD",
    "CooldownTime": "9999-12-31 23:59:59",
    "LastConsistencyCheckTime": None,
    "DataSize": "0B",
    "StorageSize": "0B",
    "IsInMemory": "false",
    "EnableDataCache": "true",
    "AsyncWrite": "false",
    **dict.fromkeys(["AvgCS", "P50CS", "MaxCS"], "0.00"),
    "VersionTxnType": "TXN_NORMAL",
}


class Partitions:
    """The partitions of one MariaDB table."""

    def __init__(self, cluster: Cluster, database: str, table: str) -> None:
        self._cluster = cluster
        self._root = cluster.root
        self._database, self._table = database, table
        self._name = f"{quoted(database)}.{quoted(table)}"
        self._mine = f"db = {literal(database)} AND tbl = {literal(table)}"
        self._in_schema = f"table_schema = {literal(database)} AND table_name = {literal(table)}"
        self._trigger = "versions_" + hashlib.sha256(table.encode()).hexdigest()[:16]

    async def _truncated_at(self) -> int:
        return (await self._cluster.journal.schema((self._database, self._table))).truncated_at

    async def _ranges(
        self, column: str, bounds: Sequence[str | int | None]
    ) -> list[tuple[str, str, str]]:
        """Each partition's name, Range text, and condition on the row `{row}`."""
        rows = await self._root.run(
            "SELECT UPPER(data_type) FROM information_schema.columns "
            f"WHERE {self._in_schema} AND column_name = {literal(column)}"
        )
        if not rows or rows[0][0] not in MINIMUM:
            raise SqlError(f"{column} is not a column of type {', '.join(MINIMUM)}")
        kind = rows[0][0]
        value = f"{{row}}.{quoted(column)}"
        ranges = []
        for low, high in pairwise(bounds):
            ends = [MINIMUM[kind] if low is None else str(low), str(high)]
            if kind == "DATETIME":
                ends = [end if " " in end else f"{end} 00:00:00" for end in ends]
            text = "[" + "..".join(f"types: [{kind}]; keys: [{end}]; " for end in ends) + ")"
            members = f"{value} < {literal(high)} " + (
                f"OR {value} IS NULL" if low is None else f"AND {value} >= {literal(low)}"
            )
            name = "pmin" if low is None else "p" + "".join(filter(str.isdigit, str(low)))
            ranges.append((name, text, members))
        return ranges

    async def declare(
        self, column: str = "", bounds: Sequence[str | int | None] = (), age: int | None = None
    ) -> None:
        """Starts keeping versions. The last load was `age` seconds ago, or when MariaDB says."""
        async with self._cluster.declaring:
            await self._declare(column, bounds, age)

    async def _declare(
        self, column: str = "", bounds: Sequence[str | int | None] = (), age: int | None = None
    ) -> None:
        truncated_at = await self._truncated_at()
        ranges = await self._ranges(column, bounds) if column else [(self._table, "", "TRUE")]
        changed = f"UTC_TIMESTAMP() - INTERVAL {age} SECOND"
        if age is None:
            changed = (
                "(SELECT CONVERT_TZ(COALESCE(update_time, create_time), @@time_zone, '+00:00') "
                f"FROM information_schema.tables WHERE {self._in_schema})"
            )
        statements = [f"DELETE FROM {TABLE} WHERE {self._mine}"]
        for ordinal, (name, text, members) in enumerate(ranges):
            where = members.format(row="t")
            ((count,),) = await self._root.run(f"SELECT COUNT(*) FROM {self._name} t WHERE {where}")
            texts = ", ".join(map(literal, (name, column, text, members)))
            statements.append(
                f"REPLACE INTO {TABLE} VALUES ({literal(self._database)}, {literal(self._table)}, "
                f"{ordinal}, {NEXT_ID}, {texts}, {truncated_at}, {count}, {changed}, "
                f"{1 if count == '0' else 2}, 0)"
            )
        async with self._root.lease() as backend:
            for sql in "BEGIN", *statements, "COMMIT":
                await backend.run(sql)
        for event, rows in {"INSERT": "NEW", "DELETE": "OLD", "UPDATE": "OLD NEW"}.items():
            body = "".join(self._bump(row, ranges) for row in rows.split())
            await self._root.run(
                f"CREATE OR REPLACE TRIGGER {quoted(self._database)}.{self._trigger}_{event} "
                f"AFTER {event} ON {self._name} FOR EACH ROW BEGIN DECLARE n INT; {body} END"
            )

    def _bump(self, row: str, ranges: list[tuple[str, str, str]]) -> str:
        cases = " ".join(f"WHEN {r[2].format(row=row)} THEN {n}" for n, r in enumerate(ranges))
        return (
            f"SET n = CASE {cases} END; IF n IS NULL THEN SIGNAL SQLSTATE '45000' "
            "SET MESSAGE_TEXT = 'The row is out of partition ranges'; END IF; "
            f"UPDATE {TABLE} SET version = version + 1, changed = UTC_TIMESTAMP() "
            f"WHERE {self._mine} AND ordinal = n;"
        )

    async def _renew(self, where: str) -> None:
        """Only a partition without rows is at version 1."""
        rows = await self._root.run(
            f"SELECT ordinal, members FROM {TABLE} WHERE {self._mine} AND {where}"
        )
        for ordinal, members in rows:
            loaded = f"SELECT 1 FROM {self._name} t WHERE {members.format(row='t')} LIMIT 1"
            await self._root.run(
                f"UPDATE {TABLE} SET id = {NEXT_ID}, compactions = 0, changed = UTC_TIMESTAMP(), "
                f"version = {1 + len(await self._root.run(loaded))}, "
                f"truncated_at = {await self._truncated_at()} "
                f"WHERE {self._mine} AND ordinal = {ordinal}"
            )

    async def catch_up(self) -> None:
        """Notices a table that is new, was made again, or was truncated."""
        await self._cluster.journal.until_definition(("declared", self._name), self._catch_up)

    async def _catch_up(self) -> None:
        async with self._cluster.declaring:
            triggers = await self._root.run(
                "SELECT 1 FROM information_schema.triggers "
                "WHERE event_object_schema = %s AND event_object_table = %s AND trigger_name = %s",
                self._database,
                self._table,
                f"{self._trigger}_UPDATE",
            )
            if triggers:
                await self._renew(f"truncated_at < {await self._truncated_at()}")
            else:
                await self._declare()

    async def members(self, name: str) -> str:
        """The condition that the rows of a partition meet."""
        await self.catch_up()
        rows = await self._root.run(
            f"SELECT members FROM {TABLE} WHERE {self._mine} AND name = {literal(name)}"
        )
        if not rows:
            raise SqlError(f"Partition {name} does not exist")
        return rows[0][0].format(row=self._name)

    async def replace(self, names: Sequence[str]) -> None:
        """Gives new ids to the named partitions, or to all."""
        await self.catch_up()
        await self._renew(f"name IN {literal(names)}" if names else "TRUE")

    async def compact(self) -> None:
        await self.catch_up()
        await self._root.run(
            f"UPDATE {TABLE} SET compactions = compactions + 1, changed = UTC_TIMESTAMP() "
            f"WHERE {self._mine}"
        )

    async def records(self, zone: str) -> list[dict[str, str | None]]:
        await self.catch_up()
        shared_data = self._cluster.settings.shared_data
        return await self._cluster.journal.until_change(
            ("partitions", self._name, shared_data, zone), lambda: self._read(shared_data, zone)
        )

    async def _read(self, shared_data: bool, zone: str) -> list[dict[str, str | None]]:
        visible = "version + compactions" if shared_data else "version"
        fields = {
            "PartitionId": "id",
            "PartitionName": "name",
            "PartitionKey": "col",
            "Range": "range_text",
            "RowCount": "row_count",
            "DataVersion": "version",
            "VisibleVersion": visible,
            "NextVersion": f"{visible} + 1",
            "CompactVersion": f"IF(compactions, {visible}, 0)",
            "VisibleVersionTime": f"CONVERT_TZ(changed, '+00:00', {literal(zone)})",
            "VersionEpoch": "id << 20",
        }
        rows = await self._root.run(
            f"SELECT {', '.join(fields.values())} FROM {TABLE} WHERE {self._mine} ORDER BY ordinal"
        )
        return [CONSTANTS | dict(zip(fields, row, strict=True)) for row in rows]

    async def show(self, zone: str) -> tuple[list[str], list[list[str | None]]]:
        titles = (SHARED_DATA if self._cluster.settings.shared_data else SHARED_NOTHING).split()
        records = await self.records(zone)
        return titles, [[record[title] for title in titles] for record in records]


async def meta_query(cluster: Cluster, tables: list[list[str]], zone: str) -> str:
    """A query that gives the rows of partitions_meta for these (database, table) pairs."""

    def select(database: str, table: str, record: dict[str, str | None]) -> str:
        cells = ", ".join(
            f"CAST({literal(record.get(title))} AS {kind}) AS {quoted(name)}"
            for name, (title, kind) in META.items()
        )
        names = f"{literal(database)} AS DB_NAME, {literal(table)} AS TABLE_NAME"
        return f"SELECT {names}, {cells}, 0 AS IS_TEMP"

    selects = [select("", "", {}) + " FROM DUAL WHERE FALSE"]
    for database, table in tables:
        records = await Partitions(cluster, database, table).records(zone)
        selects += [select(database, table, record) for record in records]
    return " UNION ALL ".join(selects)


async def most_partitions(root: Pool, databases: list[str], tables: list[str]) -> int:
    """How many partitions the most partitioned of these tables has."""
    sql = f"SELECT COUNT(*) FROM {TABLE} WHERE db IN %s AND tbl IN %s GROUP BY db, tbl"
    return max((int(count) for (count,) in await root.run(sql, databases, tables)), default=0)
