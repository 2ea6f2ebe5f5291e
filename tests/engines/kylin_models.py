"""Model specifications for the Kylin stand-in: the format, the demo's models and the benchmark's.

A column is written `column`, or `alias.column` where the name alone is ambiguous. A table is
`database.table`, and its alias defaults to its name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

PROJECT = "ssb"


@dataclass(frozen=True)
class Join:
    """Joins `table` by `on`, which maps each foreign key to a column of `table`."""

    table: str
    on: Mapping[str, str]
    type: str = "INNER"
    alias: str | None = None
    relation: str = "MANY_TO_ONE"
    flatten: bool = True
    # A further condition that is not an equality, in Kylin SQL with `alias.column` names.
    non_equi: str | None = None


@dataclass(frozen=True)
class Index:
    """One layout. Ids default to 1, 10001, ... and to 20000000001, ... for table indexes."""

    dimensions: Sequence[str]
    # Spelled as in `Model.measures`; None means all of them. COUNT(*) is always included.
    measures: Sequence[str] | None = None
    table: bool = False
    id: int | None = None


@dataclass(frozen=True)
class Segment:
    """Covers [start, end): ISO dates or date-times in the server's zone. Neither: a full build."""

    start: str | None = None
    end: str | None = None
    # The layout ids to build; None means all.
    layouts: Sequence[int] | None = None
    # The multi-partition values to build; None means all that the model defines.
    partitions: Sequence[Sequence[str]] | None = None
    status: str = "READY"


@dataclass(frozen=True)
class Model:
    """A model, with the segments that are built when it is defined.

    A measure is `FUNCTION(columns)`, then optionally a return type: `COUNT(*)`, `SUM(x)`,
    `COUNT(x)`, `MIN(x)`, `MAX(x)`, `COUNT_DISTINCT(x) bitmap`, `COUNT_DISTINCT(x, y) hllc(10)`,
    `TOP_N(summed, key) topn(100,4)`, `PERCENTILE_APPROX(x)`.
    """

    name: str
    fact: str
    indexes: Sequence[Index]
    measures: Sequence[str] = ()
    joins: Sequence[Join] = ()
    # Name to Kylin SQL expression. The name then serves as a column of the fact table.
    computed: Mapping[str, str] = field(default_factory=dict)
    # Model dimensions beyond those in `indexes`.
    dimensions: Sequence[str] = ()
    partition: str | None = None
    partition_format: str = "yyyy-MM-dd"
    multi_partition: Sequence[str] = ()
    partition_values: Sequence[Sequence[str]] = ()
    filter: str | None = None
    segments: Sequence[Segment] = (Segment(),)
    # Whether each build also takes snapshots of the lookup tables.
    snapshots: bool = False
    online: bool = True
    model_type: str = "BATCH"
    # 0 and 1 are classic storage, 3 Delta and 4 Iceberg.
    storage_type: int = 0
    cost: int = 50


def yearly(first: int = 1992, last: int = 1998) -> tuple[Segment, ...]:
    """One segment for each year from `first` to `last`."""
    return tuple(Segment(f"{y}-01-01", f"{y + 1}-01-01") for y in range(first, last + 1))


_LOOKUP_KEYS = {
    "dates": {"lo_orderdate": "d_datekey"},
    "customer": {"lo_custkey": "c_custkey"},
    "supplier": {"lo_suppkey": "s_suppkey"},
    "part": {"lo_partkey": "p_partkey"},
}


def ssb_joins(*tables: str, kind: str = "INNER", database: str = "ssb") -> tuple[Join, ...]:
    """The usual joins from lineorder to the named lookups, or to all four."""
    return tuple(Join(f"{database}.{t}", _LOOKUP_KEYS[t], kind) for t in tables or _LOOKUP_KEYS)


def _dimensions(names: str) -> Index:
    return Index(names.split())


def _lineorder(
    name: str,
    joins: Sequence[Join],
    indexes: Sequence[Index],
    measures: Sequence[str],
    computed: Mapping[str, str],
) -> Model:
    return Model(
        name,
        "ssb.lineorder",
        indexes,
        measures,
        joins,
        computed,
        partition="lo_orderdate",
        segments=yearly(),
    )


_DISCOUNTED = {"cc_discounted": "lo_extendedprice * lo_discount"}
_PROFIT = {"cc_profit": "lo_revenue - lo_supplycost"}

DEMO_MEASURES = (
    "COUNT(*)",
    "SUM(lo_revenue)",
    "SUM(lo_supplycost)",
    "SUM(lo_quantity)",
    "SUM(cc_discounted)",
    "COUNT(lo_revenue)",
    "MIN(lo_revenue)",
    "MAX(lo_revenue)",
    "COUNT_DISTINCT(lo_custkey) bitmap",
    "COUNT_DISTINCT(lo_partkey) hllc(10)",
)

SALES = _lineorder(
    "sales",
    (),
    [_dimensions("lo_orderdate lo_shipmode lo_orderpriority lo_discount lo_quantity")],
    DEMO_MEASURES,
    _DISCOUNTED,
)
STAR = _lineorder(
    "star",
    ssb_joins(),
    [
        _dimensions(
            "lo_orderdate d_year d_yearmonthnum d_yearmonth d_weeknuminyear lo_discount lo_quantity"
        ),
        _dimensions(
            "d_year d_yearmonth c_region c_nation c_city s_region s_nation s_city"
            " p_mfgr p_category p_brand"
        ),
    ],
    DEMO_MEASURES,
    _DISCOUNTED,
)
STAR_LEFT = _lineorder(
    "star_left",
    ssb_joins(kind="LEFT"),
    [_dimensions("lo_orderdate d_year c_region c_nation c_mktsegment s_region p_category")],
    DEMO_MEASURES,
    _DISCOUNTED,
)
DEMO_MODELS = (SALES, STAR, STAR_LEFT)

# A model's INNER joins cannot be left out of a query, so each flight needs its own model.
SSB_MODELS = (
    _lineorder(
        "flight1",
        ssb_joins("dates"),
        [_dimensions("d_year d_yearmonthnum d_weeknuminyear lo_discount lo_quantity")],
        ["SUM(cc_discounted)"],
        _DISCOUNTED,
    ),
    _lineorder(
        "flight2",
        ssb_joins("dates", "part", "supplier"),
        [_dimensions("d_year p_category p_brand s_region")],
        ["SUM(lo_revenue)"],
        {},
    ),
    _lineorder(
        "flight3",
        ssb_joins("dates", "customer", "supplier"),
        [
            _dimensions("d_year c_region c_nation s_region s_nation"),
            _dimensions("d_year d_yearmonth c_nation c_city s_nation s_city"),
        ],
        ["SUM(lo_revenue)"],
        {},
    ),
    _lineorder(
        "flight4",
        ssb_joins(),
        [
            _dimensions("d_year c_region c_nation s_region s_nation p_mfgr p_category"),
            _dimensions("d_year c_region s_nation s_city p_category p_brand"),
        ],
        ["SUM(cc_profit)", "SUM(lo_revenue)", "SUM(lo_supplycost)"],
        _PROFIT,
    ),
)
