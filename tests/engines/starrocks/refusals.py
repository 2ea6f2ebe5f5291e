"""What StarRocks refuses a user who has every privilege that the query needs."""

import re

from engines.starrocks import lexer
from engines.starrocks.lexer import Nodes
from engines.starrocks.partitions import most_partitions
from engines.starrocks.session import Session
from engines.starrocks.state import Cluster
from engines.starrocks.wire import SqlError

# What the blacklist sees of a prepared statement's execution.
EXECUTION_TEXT = "/* omit */"


def check_blacklist(cluster: Cluster, sql: str) -> None:
    text = re.sub(r"\s+", " ", sql.strip().lower(), flags=re.ASCII)
    if cluster.settings.enable_sql_blacklist and any(
        re.search(pattern, text, re.ASCII) for pattern in cluster.blacklist.values()
    ):
        message = "Access denied; This sql is in blacklist, please contact your admin"
        raise SqlError(message, 5202, "42000")


async def check_partition_limits(session: Session, nodes: Nodes) -> None:
    """The stand-in prunes nothing, and takes a query with a WHERE for one within the limits."""
    tokens = list(lexer.walk(nodes))
    named = {token.value for token in tokens if token.is_name}
    external = any(name in session.cluster.catalogs for name in {*named, session.catalog})
    limit = int(session.variables[f"scan_{'hive' if external else 'olap'}_partition_num_limit"])
    needs_filter = external and not session.variables["allow_hive_without_partition_filter"]
    if not (limit or needs_filter) or lexer.has_limit_0(nodes) or "WHERE" in lexer.keys(tokens):
        return
    count = await most_partitions(session.cluster.root, [session.database, *named], [*named])
    if needs_filter and count > 1:
        raise SqlError("Partition pruning is invalid, please check: ...")
    if 0 < limit < count:
        raise SqlError(
            f"Exceeded the limit of {limit} max scan hive external partitions"
            if external
            else "Exceeded the limit of number of olap table partitions to be scanned. Number of "
            f"partitions allowed: {limit}, number of partitions to be scanned: {count}."
        )
