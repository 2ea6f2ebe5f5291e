"""For tests that take MariaDB's answers to unusual queries as the truth."""

from collections.abc import Iterator

import pytest

# In MariaDB 10.11, a hash join on <=> loses the NULL keys, and a condition that is pushed into a
# derived table can fail on an alias.
FAULTY = ("join_cache_hashed", "condition_pushdown_for_derived")


@pytest.fixture(scope="module")
def plain_optimizer(request: pytest.FixtureRequest) -> Iterator[None]:
    """Turns off, for new connections, the optimisations that give wrong answers."""
    if request.config.getoption("--live"):
        yield
        return
    mariadb = request.getfixturevalue("mariadb")
    [(before,)] = mariadb.execute("SELECT @@GLOBAL.optimizer_switch")
    mariadb.execute("SET GLOBAL optimizer_switch = %s", (",".join(f"{x}=off" for x in FAULTY),))
    yield
    mariadb.execute("SET GLOBAL optimizer_switch = %s", (before,))
