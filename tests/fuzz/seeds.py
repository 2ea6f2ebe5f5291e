"""Writes each fuzzer's first inputs into FOLDER/TARGET. Some begin with the target's mode byte."""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engines.starrocks.wire import string
from integration.generator.building import BuildingWorld
from integration.generator.expr import Dice
from integration.generator.queries import Writer

CAPABILITIES = 0x013FA20F
STATEMENTS = [
    "CREATE USER u IDENTIFIED BY 'secret'; SET PASSWORD = PASSWORD('x')",
    'CREATE EXTERNAL CATALOG c PROPERTIES ("aws.s3.secret_key" = "k", "uri" = "http://u:p@h/")',
    "USE hive.web; INSERT OVERWRITE t PARTITION (p1) SELECT /*+ SET_VAR(a=1) */ * FROM u LIMIT 5",
    "PREPARE s FROM 'DELETE FROM `a`.b'; EXECUTE s; /*!50000 DROP TABLE x */ # c",
    "CREATE TEMPORARY TABLE sales (a INT); BEGIN; EXECUTE AS 'u'@'%' WITH NO REVERT",
    "EXPLAIN ROUTE /* turnout:kylin */ SELECT x'00', 1e5, @a, @@b; KILL QUERY 7",
    "SELECT HEX(channel), SUM(price) * ? FROM sales WHERE qty = ? AND sold < ? GROUP BY 1",
]


def packets(*payloads: bytes, first: int = 1) -> bytes:
    return b"".join(
        len(payload).to_bytes(3, "little") + bytes([seq]) + payload
        for seq, payload in enumerate(payloads, first)
    )


def client_packets() -> Iterator[bytes]:
    attributes = string(string(b"program_name") + string(b"tool"))
    account = b"demo\0" + string(b"x" * 20) + b"ssb\0"
    plugin = b"mysql_native_password\0"
    yield b"\0" + struct.pack("<IIB23x", CAPABILITIES, 1 << 24, 45) + account + plugin + attributes
    yield b"\0" + account + b"\x2d\0" + plugin + attributes
    yield b"\0" + packets(b"\x03SELECT 1", first=0)
    types = bytes([8, 0, 253, 0, 12, 0, 5, 0, 11, 0, 246, 0])
    values = struct.pack("<q", -5) + string(b"it's")
    values += string(struct.pack("<HBBBBBI", 2020, 2, 29, 1, 2, 3, 4)) + struct.pack("<d", 0.1)
    values += string(bytes(8)) + string(b"1.50")
    yield b"\6" + struct.pack("<IBI", 1, 0, 1) + b"\0\1" + types + values
    yield b"\0PROXY TCP4 10.0.0.1 10.0.0.2 1234 9033\r\n"
    yield b"\0\r\n\r\n\0\r\nQUIT\n\x21\x21\0\x24" + bytes(range(36))


def server_packets() -> Iterator[bytes]:
    column = string(b"def") + string(b"") * 5 + b"\x0c" + struct.pack("<HIBHBxx", 33, 9, 253, 0, 0)
    eof, more, error = b"\xfe\0\0\2\0", b"\0\1\0\x0a\0\0\0", b"\xff\x28\x04#42000no"
    yield b"\0" + packets(b"\1", column, eof, string(b"a"), b"\xfb", eof)
    yield b"\x14" + packets(more, b"\1", column, string(b"a"), error)
    yield b"\1" + packets(struct.pack("<xIHHxH", 1, 1, 1, 0), column, eof, column, eof)
    yield b"\2" + packets(column, eof)
    yield (
        b"\0\x0a8.0.33\0"
        + struct.pack("<I8sxHBHHB10x", 7, b"n" * 8, 0xA20F, 33, 2, 0x13F, 21)
        + b"n" * 12
        + b"\0mysql_native_password\0"
    )


def sql() -> Iterator[bytes]:
    yield from (bytes([mode]) + text.encode() for text in STATEMENTS for mode in (1, 2))
    for number in range(15):
        world = BuildingWorld(f"fuzz/{number}", "s")
        for seed in range(20):
            text = Writer(Dice(f"{number}/{seed}"), world).query().sql
            yield bytes([2 * (seed % 8)]) + text.encode()


def kylin_reply() -> Iterator[bytes]:
    row = ["a😀", "-7", "1.005", "1.0E-5", "2020-02-29", "2020-02-29 01:02:03.5", "true"]
    source = {"modelId": "u", "layoutId": 1, "type": "Agg Index", "valid": True}
    source |= {"layoutExist": True, "streamingLayout": False, "partialMatchModel": False}
    data = {
        "columnMetas": [{"columnType": code} for code in (12, -5, 3, 8, 91, 93, 16)],
        "results": [row, [None] * len(row)],
        "resultRowCount": 2,
        "queryId": "q",
        "engineType": "NATIVE",
        "realizations": [source],
    }
    flags = ("partial", "vacant", "isException", "pushDown", "is_timeout", "is_refused")
    reply = {"code": "000", "data": data | dict.fromkeys(flags, False), "msg": ""}
    yield from (bytes([mode]) + json.dumps(reply).encode() for mode in (0, 1, 2, 12))
    segments = [{"id": "s0", "status": "READY", "source_count": 5}]
    yield b"\0" + json.dumps({"data": {"total_size": 1, "value": segments}}).encode()


def catalog() -> Iterator[bytes]:
    def table(name: str, **types: str) -> dict[str, Any]:
        columns = [{"name": column, "datatype": kind} for column, kind in types.items()]
        return {"database": "S", "name": name, "columns": columns, "last_snapshot_path": "p"}

    def measure(name: str, function: str, column: str, result: str) -> dict[str, Any]:
        parameters = [{"type": "column" if "." in column else "constant", "value": column}]
        call = {"expression": function, "parameters": parameters, "returntype": result}
        return {"name": name, "function": call}

    def index(number: int, *keys: str) -> dict[str, Any]:
        order = [{"key": key, "value": "column" if "." in key else "measure"} for key in keys]
        return {"id": number, "data_size": 1000, "col_order": order}

    join = {"type": "LEFT", "foreign_key": ["SALES.SHOP"], "primary_key": ["SHOP.ID"]}
    twice = {"tableAlias": "SALES", "columnName": "TWICE", "expression": "SALES.PRICE * 2"}
    model = {
        "uuid": "u",
        "alias": "sales",
        "status": "ONLINE",
        "fact_table": "S.SALES",
        "join_tables": [{"table": "S.SHOP", "alias": "SHOP", "join": join}],
        "computed_columns": [twice | {"datatype": "decimal(21,2)"}],
        "all_measures": [
            measure("N", "COUNT", "1", "bigint"),
            measure("T", "SUM", "SALES.TWICE", "decimal(31,2)"),
            measure("D", "COUNT_DISTINCT", "SALES.SHOP", "bitmap"),
        ],
        "partition_desc": {"partition_date_column": "SALES.DAY"}
        | {"partition_date_format": "yyyy-MM-dd"},
    }
    parts = {"columns": ["SALES.KIND"], "partitions": [{"id": 0, "values": ["a"]}]}
    segment = {"id": "s0", "status": "READY", "source_count": 5, "create_time_utc": 1}
    segment |= {"segRange": {"date_range_start": 1577808000000, "date_range_end": 1609430400000}}
    rest = {
        "project": {"name": "s", "override_kylin_properties": {}},
        "tables": [
            table("SALES", DAY="date", SHOP="integer", KIND="varchar(9)", PRICE="decimal(10,2)"),
            table("SHOP", ID="integer", CITY="varchar(20)"),
        ],
        "indexes": [
            index(1, "SALES.DAY", "SALES.KIND", "SALES.SHOP", "N", "T", "D"),
            index(20000000001, "SALES.DAY", "SALES.SHOP", "SALES.PRICE"),
        ],
        "segments": [segment],
        "built": {"s0": [1, 20000000001]},
        "parts": {"s0": [{"id": 0, "status": "ONLINE"}]},
    }
    for variant in (model, model | {"multi_partition_desc": parts}):
        yield json.dumps(rest | {"model": variant}, separators=(",", ":")).encode()


def policy() -> Iterator[bytes]:
    yield b'{"version": 1}'
    yield (Path(__file__).parents[1] / "cases" / "policy-1.json").read_bytes()


def main(folder: Path) -> None:
    for target in (catalog, client_packets, kylin_reply, policy, server_packets, sql):
        corpus = folder / target.__name__
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target()):
            (corpus / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
