"""What a frontend knows: settings, catalogs, faults, and each connection's variables."""

import asyncio
import re
import zoneinfo
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from engines.starrocks.backend import Pool, literal
from engines.starrocks.journal import Journal
from engines.starrocks.wire import SqlError

DEFAULT_CATALOG = "default_catalog"
SERVER_VERSION = "8.0.33"
RELEASE = "3.5.0-standin"

Value = str | int
Json = dict[str, Any]

VARIABLES: dict[str, Value] = {
    "allow_hive_without_partition_filter": True,
    "auto_increment_increment": 1,
    "autocommit": True,
    "catalog": DEFAULT_CATALOG,
    "cbo_eq_base_type": "decimal",
    "character_set_client": "utf8",
    "character_set_connection": "utf8",
    "character_set_database": "utf8",
    "character_set_results": "utf8",
    "character_set_server": "utf8",
    "collation_connection": "utf8_general_ci",
    "collation_database": "utf8_general_ci",
    "collation_server": "utf8_general_ci",
    "count_distinct_implementation": "default",
    "div_precision_increment": 4,
    "enable_constant_execute_in_fe": True,
    "enable_eliminate_agg": True,
    "enable_groupby_use_output_alias": False,
    "enable_materialized_view_rewrite": True,
    "enable_profile": False,
    "enable_query_cache": False,
    "lower_upper_support_utf8": False,
    "enable_strict_order_by": True,
    "enable_strict_type": False,
    "event_scheduler": "OFF",
    "forward_to_leader": False,
    "group_concat_max_len": 1024,
    "init_connect": "",
    "interactive_timeout": 3600,
    "language": "/starrocks/share/english/",
    "license": "Apache License 2.0",
    "lower_case_table_names": 0,
    "materialized_view_rewrite_mode": "DEFAULT",
    "max_allowed_packet": 33554432,
    "max_execution_time": 3000000,
    "net_buffer_length": 16384,
    "net_read_timeout": 60,
    "net_write_timeout": 60,
    "performance_schema": False,
    "pipeline_dop": 0,
    "query_cache_size": 1048576,
    "query_cache_type": 0,
    "query_mem_limit": 0,
    "query_timeout": 300,
    "scan_hive_partition_num_limit": 0,
    "scan_olap_partition_num_limit": 0,
    "sql_auto_is_null": False,
    "sql_dialect": "StarRocks",
    "sql_mode": "ONLY_FULL_GROUP_BY",
    "sql_safe_updates": 0,
    "sql_select_limit": 2**63 - 1,
    "storage_engine": "olap",
    "system_time_zone": "Etc/UTC",
    "time_zone": "Etc/UTC",
    "transaction_isolation": "REPEATABLE-READ",
    "transaction_read_only": "OFF",
    "tx_isolation": "REPEATABLE-READ",
    "tx_read_only": "OFF",
    "version": SERVER_VERSION,
    "version_comment": RELEASE,
    "wait_timeout": 28800,
}
# SHOW VARIABLES leaves these out.
INVISIBLE = {"enable_strict_type"}

SQL_MODES = """REAL_AS_FLOAT PIPES_AS_CONCAT ANSI_QUOTES IGNORE_SPACE ONLY_FULL_GROUP_BY
    NO_UNSIGNED_SUBTRACTION NO_AUTO_VALUE_ON_ZERO NO_BACKSLASH_ESCAPES STRICT_TRANS_TABLES
    STRICT_ALL_TABLES NO_ZERO_IN_DATE NO_ZERO_DATE ERROR_FOR_DIVISION_BY_ZERO ANSI TRADITIONAL
    HIGH_NOT_PRECEDENCE NO_ENGINE_SUBSTITUTION PAD_CHAR_TO_FULL_LENGTH MODE_DOUBLE_LITERAL
    SORT_NULLS_LAST ERROR_IF_OVERFLOW ALLOW_THROW_EXCEPTION FORBID_INVALID_DATE
    GROUP_CONCAT_LEGACY"""
ANSI_IMPLIES = {"REAL_AS_FLOAT", "PIPES_AS_CONCAT", "ANSI_QUOTES", "IGNORE_SPACE"}
ANSI_IMPLIES |= {"ONLY_FULL_GROUP_BY"}


def known_variable(name: str) -> str:
    if name.lower() not in VARIABLES:
        raise SqlError(f"Unknown system variable '{name}'", 1193)
    return name.lower()


def variable_value(name: str, text: str) -> Value:
    """Checks and normalises what SET gives a variable."""
    wrong = SqlError(f"Variable '{name}' can't be set to the value of '{text}'", 1231, "42000")
    default = VARIABLES[name]
    if isinstance(default, bool):
        if text.lower() not in ("0", "1", "true", "false", "on", "off"):
            raise wrong
        return text.lower() in ("1", "true", "on")
    if isinstance(default, int):
        if not text.isdigit():
            raise wrong
        return int(text)
    if name == "sql_mode":
        modes = {mode.strip() for mode in text.upper().split(",")} - {""}
        if not modes <= set(SQL_MODES.split()):
            raise wrong
        return ",".join(sorted(modes | ANSI_IMPLIES if "ANSI" in modes else modes))
    if name == "time_zone":
        if offset := re.fullmatch(r"([+-]?)(\d\d?):(\d\d)", text):
            return f"{offset[1] or '+'}{offset[2]:0>2}:{offset[3]}"
        try:
            zoneinfo.ZoneInfo(mariadb_zone(text))
        except (KeyError, ValueError, OSError):
            raise SqlError(f"Unknown or incorrect time zone: '{text}'", 1298) from None
    return text


def mariadb_zone(zone: Value) -> str:
    return "Asia/Shanghai" if zone == "CST" else str(zone)


def mariadb_settings(variables: dict[str, Value]) -> str:
    """The arguments of the SET that makes MariaDB heed these variables."""
    modes = {"PIPES_AS_CONCAT", "ONLY_FULL_GROUP_BY"} & set(str(variables["sql_mode"]).split(","))
    return (
        f"sql_mode={literal(','.join(['STRICT_ALL_TABLES', *sorted(modes)]))}, "
        f"time_zone={literal(mariadb_zone(variables['time_zone']))}, "
        f"sql_select_limit={variables['sql_select_limit']}, "
        f"max_statement_time={variables['query_timeout']}"
    )


@dataclass
class Catalog:
    """An external catalog. It shows MariaDB's databases, renamed by `databases` if given.

    The next two are by table name, and change only the text of SHOW CREATE TABLE."""

    type: str = "hive"
    properties: dict[str, str] = field(default_factory=dict)
    databases: dict[str, str] | None = None
    input_formats: dict[str, str] = field(default_factory=dict)
    partition_columns: dict[str, str] = field(default_factory=dict)
    cached_tables: dict[tuple[str, str], tuple[int, int | None]] = field(default_factory=dict)


@dataclass
class Fault:
    kind: str
    match: str = ""
    times: int | None = None
    rows: int = 0
    code: int = 1064
    seconds: float | None = None
    replacement: str = ""
    released: asyncio.Event = field(default_factory=asyncio.Event)


FAULT_KINDS = {"error", "hang", "delay", "drop", "error_after_rows", "drop_after_rows"}
FAULT_KINDS |= {"no_greeting", "refuse_login", "shutting_down", "replace"}


@dataclass(slots=True)
class Settings:
    """What tests may change while a frontend runs; docs/starrocks-stand-in.md explains each."""

    access_control: str = "native"
    enable_sql_blacklist: bool = False
    shared_data: bool = False
    lagging_follower: bool = False
    transactions: str = "insert_only"
    require_tls: bool = False
    proxy_protocol: bool = False
    extra_capabilities: int = 0
    ignored_variables: tuple[str, ...] = ()


class Cluster:
    def __init__(self, root: Pool, port: int) -> None:
        self.root = root
        self.port = port
        self.journal = Journal(root, lambda: self.settings.lagging_follower)
        self.declaring = asyncio.Lock()  # held while partitions are declared or renewed
        self.log: deque[Json] = deque(maxlen=20_000)
        self.faults: list[Fault] = []
        self.reset()

    def reset(self) -> None:
        self.settings = Settings()
        self.variables = dict(VARIABLES)
        self.catalogs = {"hive": Catalog()}
        self.row_filters: list[Json] = []
        self.rewrites: list[Json] = []
        self.blacklist: dict[int, str] = {}
        self.clear_faults()
        self.log.clear()

    def clear_faults(self) -> None:
        for fault in self.faults:
            fault.released.set()
        self.faults = []

    def fault(self, *kinds: str, sql: str = "") -> Fault | None:
        """Uses up one turn of the first fault that applies."""
        for fault in self.faults:
            if fault.kind in kinds and fault.times != 0 and re.search(fault.match, sql, re.I):
                fault.times = fault.times and fault.times - 1
                return fault
        return None

    async def definitions(self, sql: str, *arguments: object) -> list[list[str]]:
        """The result of a query as root that only DDL or a grant can change."""
        key = sql, repr(arguments)
        return await self.journal.until_definition(key, lambda: self.root.run(sql, *arguments))

    def check_catalog(self, name: str) -> None:
        if name != DEFAULT_CATALOG and name not in self.catalogs:
            raise SqlError(f"Unknown catalog '{name}'", 5078, "42000")

    def stored_database(self, catalog: str, database: str) -> str:
        """MariaDB's name for a database."""
        self.check_catalog(catalog)
        renamed = self.catalogs[catalog].databases if catalog in self.catalogs else None
        if renamed is None or not database:
            return database
        if database not in renamed:
            raise SqlError(f"Unknown database '{database}'", 5501, "3F000")
        return renamed[database]

    def under_ranger(self, catalog: str) -> bool:
        properties = self.catalogs[catalog].properties if catalog in self.catalogs else {}
        own = "ranger.plugin.hive.service.name" in properties
        return own or self.settings.access_control == "ranger"
