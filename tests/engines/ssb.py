"""Seeded data in the shape of the Star Schema Benchmark, with the flaws of real data.

About 1% of the measures and dimensions are NULL, about 1% of the foreign keys match no lookup
row, and every third customer has no orders. Nations and cities are skewed towards those that the
benchmark's queries name, so that all 13 return rows at the default size.
"""

import random
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import TypeVar

from engines.mariadb import MariaDB, filled_template

DEFAULT_LINES = 60_000
FIRST_DAY = date(1992, 1, 1)
LAST_ORDER_DAY = date(1998, 8, 2)
YEARS = range(1992, 1999)
CUSTOMERS, SUPPLIERS, PARTS = 1500, 200, 2000

# (name, password) of the demo's accounts. SERVICE is for turnout's own connections.
DEMO = ("demo", "demo")
ADMIN = ("admin", "admin")
SERVICE = ("turnout", "turnout-service")

TABLES = {
    "dates": """d_datekey DATE PRIMARY KEY, d_year INT, d_yearmonthnum INT, d_yearmonth VARCHAR(8),
        d_month VARCHAR(10), d_weeknuminyear INT, d_dayofweek VARCHAR(10)""",
    "customer": """c_custkey INT PRIMARY KEY, c_name VARCHAR(26), c_city VARCHAR(11),
        c_nation VARCHAR(16), c_region VARCHAR(13), c_mktsegment VARCHAR(11)""",
    "supplier": """s_suppkey INT PRIMARY KEY, s_name VARCHAR(26), s_city VARCHAR(11),
        s_nation VARCHAR(16), s_region VARCHAR(13)""",
    "part": """p_partkey INT PRIMARY KEY, p_name VARCHAR(23), p_mfgr VARCHAR(7),
        p_category VARCHAR(8), p_brand VARCHAR(10), p_color VARCHAR(12), p_size INT""",
    "lineorder": """lo_orderkey BIGINT, lo_linenumber INT, lo_custkey INT, lo_partkey INT,
        lo_suppkey INT, lo_orderdate DATE, lo_orderpriority VARCHAR(16), lo_shippriority INT,
        lo_quantity INT, lo_extendedprice INT, lo_ordtotalprice INT, lo_discount INT,
        lo_revenue INT, lo_supplycost INT, lo_tax INT, lo_commitdate DATE,
        lo_shipmode VARCHAR(11), KEY (lo_orderdate)""",
}

REGIONS = {
    "AFRICA": ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
    "AMERICA": ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"],
    "ASIA": ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
    "EUROPE": ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"],
    "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"],
}
REGION_OF = {nation: region for region, nations in REGIONS.items() for nation in nations}
SEGMENTS = ["AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"]
PRIORITIES = ["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"]
SHIP_MODES = ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]
COLORS = ["almond", "azure", "blue", "coral", "green", "ivory", "linen", "olive", "plum", "red"]

Row = tuple[object, ...]
T = TypeVar("T")


def _or_null(rng: random.Random, value: T) -> T | None:
    return None if rng.random() < 0.01 else value


def _foreign_key(rng: random.Random, key: int, rows: int) -> int | None:
    return rows + rng.randint(1, 20) if rng.random() < 0.01 else _or_null(rng, key)


def _place(rng: random.Random) -> Row:
    draw = rng.random()
    if draw < 0.14:
        nation, district = "UNITED KINGDOM", rng.choice([1, 5])
    else:
        nation = "UNITED STATES" if draw < 0.24 else rng.choice(list(REGION_OF))
        district = rng.randrange(10)
    city = f"{nation:<9.9}{district}"
    return _or_null(rng, city), _or_null(rng, nation), _or_null(rng, REGION_OF[nation])


def _dates() -> Iterator[Row]:
    day = FIRST_DAY
    while day.year in YEARS:
        week = day.timetuple().tm_yday // 7 + 1
        yield day, day.year, int(f"{day:%Y%m}"), f"{day:%b%Y}", f"{day:%B}", week, f"{day:%A}"
        day += timedelta(1)


def _parts(rng: random.Random) -> Iterator[Row]:
    for key in range(1, PARTS + 1):
        maker = f"MFGR#{key % 5 + 1}"
        category = f"{maker}{key // 5 % 5 + 1}"
        brand = f"{category}{key // 25 % 40 + 1}"
        name = " ".join(rng.sample(COLORS, 2))
        details = category, brand, rng.choice(COLORS), rng.randint(1, 50)
        yield key, name, maker, *(_or_null(rng, value) for value in details)


def _order_lines(rng: random.Random, count: int) -> Iterator[Row]:
    buyers = [key for key in range(1, CUSTOMERS + 1) if key % 3]
    order = 0
    while count:
        order += 1
        day = FIRST_DAY + timedelta(rng.randint(0, (LAST_ORDER_DAY - FIRST_DAY).days))
        customer = _foreign_key(rng, rng.choice(buyers), CUSTOMERS)
        priority = _or_null(rng, rng.choice(PRIORITIES))
        items = [
            (rng.randint(1, PARTS), rng.randint(1, 50))
            for _ in range(min(count, rng.randint(1, 7)))
        ]
        count -= len(items)
        total = sum(_unit_price(part) * quantity for part, quantity in items)
        for number, (part, quantity) in enumerate(items, 1):
            price, discount = _unit_price(part) * quantity, rng.randint(0, 10)
            yield (
                order,
                number,
                customer,
                _foreign_key(rng, part, PARTS),
                _foreign_key(rng, rng.randint(1, SUPPLIERS), SUPPLIERS),
                day,
                priority,
                0,
                _or_null(rng, quantity),
                _or_null(rng, price),
                total,
                _or_null(rng, discount),
                _or_null(rng, price * (100 - discount) // 100),
                _or_null(rng, _unit_price(part) * 6 // 10),
                rng.randint(0, 8),
                _or_null(rng, day + timedelta(rng.randint(30, 90))),
                _or_null(rng, rng.choice(SHIP_MODES)),
            )


def _unit_price(part: int) -> int:
    return 90_000 + part * 37 % 20_001


def generate(lines: int = DEFAULT_LINES, seed: int = 1) -> dict[str, list[Row]]:
    """The rows of each table. The lookup tables depend on the seed alone."""
    rng = random.Random(seed)
    return {
        "dates": list(_dates()),
        "customer": [
            (key, f"Customer#{key:09}", *_place(rng), _or_null(rng, rng.choice(SEGMENTS)))
            for key in range(1, CUSTOMERS + 1)
        ],
        "supplier": [(key, f"Supplier#{key:09}", *_place(rng)) for key in range(1, SUPPLIERS + 1)],
        "part": list(_parts(rng)),
        "lineorder": list(_order_lines(rng, lines)),
    }


def load(server: MariaDB, database: str = "ssb", lines: int = DEFAULT_LINES, seed: int = 1) -> None:
    """Creates the tables, and the database if need be, and fills them."""
    server.execute(f"CREATE DATABASE IF NOT EXISTS `{database}`")
    with server.connect(database) as connection, connection.cursor() as cursor:
        for table, rows in generate(lines, seed).items():
            cursor.execute(f"CREATE TABLE {table} ({TABLES[table]})")
            if rows:
                marks = ", ".join(["%s"] * len(rows[0]))
                cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        cursor.execute(f"ANALYZE TABLE {', '.join(TABLES)}")


def create_accounts(server: MariaDB) -> None:
    server.create_user(*DEMO, ["SELECT ON ssb.*"])
    server.create_user(*ADMIN, ["ALL ON *.*"])
    # The StarRocks stand-in takes PROCESS for StarRocks' OPERATE privilege.
    server.create_user(*SERVICE, ["SELECT, SHOW VIEW, PROCESS ON *.*"])


def server(folder: Path) -> MariaDB:
    """A MariaDB, not yet started, that holds the default data and the accounts."""

    def ssb(empty: MariaDB) -> None:
        load(empty)
        create_accounts(empty)

    return MariaDB(folder, template=filled_template(ssb))
