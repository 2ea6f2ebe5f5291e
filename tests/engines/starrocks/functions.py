"""StarRocks functions and casts that MariaDB lacks or means differently."""

from engines.starrocks.wire import SqlError

UNITS = ["YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND"]

# (name, number of arguments) -> MariaDB's expression
TEMPLATES = {
    ("APPROX_COUNT_DISTINCT", 1): "COUNT(DISTINCT {0})",
    ("NDV", 1): "COUNT(DISTINCT {0})",
    ("MULTI_DISTINCT_COUNT", 1): "COUNT(DISTINCT {0})",
    ("COUNT", 0): "COUNT(*)",
    ("COUNT_IF", 1): "COUNT(IF({0}, 1, NULL))",
    ("ANY_VALUE", 1): "MIN({0})",
    # In HAVING, MariaDB 10.11's own NULLIF of an aggregate can lose every row.
    ("NULLIF", 2): "(CASE WHEN ({0}) = ({1}) THEN NULL ELSE {0} END)",
    ("DAYOFWEEK_ISO", 1): "(WEEKDAY({0}) + 1)",
    ("WEEK_ISO", 1): "WEEK({0}, 3)",
    ("TO_DATE", 1): "DATE({0})",
    ("STR2DATE", 2): "DATE(STR_TO_DATE({0}, {1}))",
    ("ADD_MONTHS", 2): "(TIMESTAMP({0}) + INTERVAL ({1}) MONTH)",
    ("TIMESTAMPADD", 3): "TIMESTAMPADD({0}, {1}, TIMESTAMP({2}))",
    ("FLOOR", 1): "CAST(FLOOR({0}) AS SIGNED)",
    ("CEIL", 1): "CAST(CEIL({0}) AS SIGNED)",
    ("CEILING", 1): "CAST(CEIL({0}) AS SIGNED)",
    ("SIGN", 1): "(SIGN({0}) * 1e0)",
    ("STARTS_WITH", 2): "(LEFT({0}, CHAR_LENGTH({1})) = {1})",
    ("ENDS_WITH", 2): "(RIGHT({0}, CHAR_LENGTH({1})) = {1})",
}
for _unit in UNITS:
    TEMPLATES[f"{_unit}S_ADD", 2] = f"(TIMESTAMP({{0}}) + INTERVAL ({{1}}) {_unit})"
    TEMPLATES[f"{_unit}S_SUB", 2] = f"(TIMESTAMP({{0}}) - INTERVAL ({{1}}) {_unit})"
    TEMPLATES[f"{_unit}S_DIFF", 2] = f"TIMESTAMPDIFF({_unit}, {{1}}, {{0}})"

# MariaDB has these, and StarRocks does not.
MISSING = {"FORMAT", "WEEKDAY"}

DATE_SHIFTS = {"DATE_ADD": "+", "ADDDATE": "+", "DATE_SUB": "-", "SUBDATE": "-"}

TRUNCATIONS = {
    "year": "MAKEDATE(YEAR({0}), 1)",
    "quarter": "MAKEDATE(YEAR({0}), 1) + INTERVAL QUARTER({0}) - 1 QUARTER",
    "month": "DATE({0}) - INTERVAL DAYOFMONTH({0}) - 1 DAY",
    "week": "DATE({0}) - INTERVAL WEEKDAY({0}) DAY",
    "day": "DATE({0})",
    "hour": "TIMESTAMP(DATE_FORMAT({0}, '%Y-%m-%d %H:00:00'))",
    "minute": "TIMESTAMP(DATE_FORMAT({0}, '%Y-%m-%d %H:%i:00'))",
    "second": "TIMESTAMP(DATE_FORMAT({0}, '%Y-%m-%d %H:%i:%s'))",
}

CASTS = {
    **dict.fromkeys(
        ["TINYINT", "SMALLINT", "INT", "INTEGER", "BIGINT", "SIGNED", "UNSIGNED"],
        "CAST(TRUNCATE({0}, 0) AS SIGNED)",
    ),
    **dict.fromkeys(["CHAR", "VARCHAR", "STRING", "TEXT"], "CAST({0} AS CHAR)"),
    **dict.fromkeys(
        ["DECIMAL", "DECIMAL32", "DECIMAL64", "DECIMAL128", "NUMERIC", "NUMBER"],
        "CAST({0} AS DECIMAL{1})",
    ),
    "LARGEINT": "CAST({0} AS DECIMAL(39, 0))",
    "BOOLEAN": "(({0}) <> 0)",
    "FLOAT": "CAST({0} AS FLOAT)",
    "DOUBLE": "CAST({0} AS DOUBLE)",
    "DATE": "CAST({0} AS DATE)",
    "DATETIME": "TIMESTAMP({0})",
    "BINARY": "CAST({0} AS BINARY)",
    "VARBINARY": "CAST({0} AS BINARY)",
}


def rounded(value: str, places: str | None, decimal: bool) -> str:
    """StarRocks rounds halves away from zero, where MariaDB rounds a double's to even.

    Without `places`, a double becomes a BIGINT.
    """
    digits = int(places or 0)
    half = f"ABS({value}) * {10**digits} MOD 1 = 0.5"
    nudged = f"({value}) + IF({half}, SIGN({value}), 0) * 0.{'0' * digits}1"
    if decimal:
        return f"ROUND({nudged}, {digits})"
    result = f"ROUND(({nudged}) * 1e0, {digits})"
    return f"({result} * 1e0)" if places else f"CAST({result} AS SIGNED)"


def call(name: str, arguments: list[str]) -> str | None:
    """MariaDB's form of a call whose arguments are translated, if it needs another."""
    if template := TEMPLATES.get((name, len(arguments))):
        return template.format(*arguments)
    if name in DATE_SHIFTS and len(arguments) == 2:
        value, step = arguments
        step = step if step.upper().startswith("INTERVAL") else f"INTERVAL ({step}) DAY"
        return f"(TIMESTAMP({value}) {DATE_SHIFTS[name]} {step})"
    if name == "DATE_TRUNC" and len(arguments) == 2:
        unit, value = arguments[0][1:-1].lower(), arguments[1]
        if unit not in TRUNCATIONS:
            raise SqlError(f"date_trunc function can't support argument {arguments[0]}")
        value = f"TIMESTAMP({value})" if value[0] in "'\"" else value
        # COALESCE gives the result the type of the argument: DATE or DATETIME.
        return f"COALESCE({TRUNCATIONS[unit].format(value)}, {value})"
    return None
