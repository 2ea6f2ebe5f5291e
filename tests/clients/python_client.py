"""Speaks the protocol of driver.py through the Python driver that the argument names.

Each driver is imported only when it is used, so that their C libraries never share a process.
"""

import datetime
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

Json = dict[str, Any]

PARSERS: dict[str, Callable[[str], object]] = {
    "int": int,
    "text": str,
    "date": datetime.date.fromisoformat,
}


def describe(columns: Iterable[Sequence[object]], rows: Iterable[Iterable[object]]) -> Json:
    return {
        "columns": [list(column) for column in columns],
        "rows": [[c if c is None else [type(c).__name__, str(c)] for c in row] for row in rows],
    }


class Client:
    """What DB-API drivers have in common. None of these can cancel, so their users send KILL."""

    module = ""
    placeholder = "%s"

    def __init__(self, request: Json) -> None:
        self.library = import_module(self.module)
        self.login = {key: request[key] for key in ("host", "port", "user", "password", "database")}
        self.ca, self.prepare = request.get("ca"), request.get("prepare")
        self.connection = self.connect()

    def connect(self) -> Any:
        tls = {"ssl_ca": self.ca, "ssl_verify_cert": True, "ssl_verify_identity": True}
        return self.library.connect(**self.login, **(tls if self.ca else {}))

    def open_cursor(self, bound: bool) -> Any:
        return self.connection.cursor()

    def query(self, sql: str, values: Sequence[object] = ()) -> Json:
        self.cursor = self.open_cursor(bool(values))
        self.cursor.execute(sql.replace("?", self.placeholder), *([values] if values else []))
        return self.fetch()

    def fetch(self) -> Json:
        result = describe(self.cursor.description, self.cursor.fetchall())
        self.cursor.close()
        return result

    def tables(self) -> Json:
        return self.query("SHOW TABLES")

    def columns(self, table: str) -> Json:
        return self.query(f"SHOW COLUMNS FROM {table}")

    def kill_statement(self) -> str:
        return f"KILL QUERY {self.connection.thread_id()}"

    def canceller(self) -> Callable[[], None]:
        statement = self.kill_statement()

        def cancel() -> None:
            with self.connect() as other:
                other.cursor().execute(statement)

        return cancel


class PyMySQL(Client):
    module = "pymysql"


class MySQLClient(Client):
    module = "MySQLdb"

    def connect(self) -> Any:
        tls = {"ssl": {"ca": self.ca}, "ssl_mode": "VERIFY_IDENTITY"}
        return self.library.connect(**self.login, **(tls if self.ca else {}))


class ConnectorPython(Client):
    module = "mysql.connector"

    def open_cursor(self, bound: bool) -> Any:
        return self.connection.cursor(prepared=bound and self.prepare)

    def kill_statement(self) -> str:
        return f"KILL QUERY {self.connection.connection_id}"


class LibMySQLClient(ConnectorPython):
    """The same on MySQL's C library, whose OpenSSL must be loaded before the system's."""

    def __init__(self, request: Json) -> None:
        import_module("_mysql_connector")
        super().__init__(request)
        assert self.library.HAVE_CEXT


class Odbc(Client):
    module = "pyodbc"
    placeholder = "?"

    def connect(self) -> Any:
        tls = {"sslca": self.ca, "sslverify": 1}
        return self.library.connect(
            "DRIVER={MariaDB Unicode}", **self.login, **(tls if self.ca else {})
        )

    def tables(self) -> Json:
        self.cursor = self.connection.cursor().tables(catalog=self.login["database"])
        return self.fetch()

    def columns(self, table: str) -> Json:
        """The query behind SQLColumns assigns variables, which StarRocks cannot."""
        return self.query(
            "SELECT column_name, data_type FROM information_schema.columns"
            " WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position",
            [self.login["database"], table],
        )

    def canceller(self) -> Callable[[], None]:
        return lambda: self.cursor.cancel()


class SQLAlchemy(Client):
    module = "sqlalchemy"

    def connect(self) -> Any:
        url = "starrocks://{user}:{password}@{host}:{port}/default_catalog.{database}"
        tls = {"ssl_ca": self.ca, "ssl_verify_cert": True, "ssl_verify_identity": True}
        engine = self.library.create_engine(
            url.format(**self.login), connect_args=tls if self.ca else {}
        )
        return engine.connect()

    def query(self, sql: str, values: Sequence[object] = ()) -> Json:
        named = {f"value{at}": value for at, value in enumerate(values)}
        for name in named:
            sql = sql.replace("?", f":{name}", 1)
        result = self.connection.execute(self.library.text(sql), named)
        return describe(result.cursor.description, result.fetchall())

    def tables(self) -> Json:
        names = self.library.inspect(self.connection).get_table_names()
        return describe([["name"]], [[name] for name in names])

    def columns(self, table: str) -> Json:
        keys = "name", "type", "nullable"
        found = self.library.inspect(self.connection).get_columns(table)
        return describe(
            [[key] for key in keys], [[column[key] for key in keys] for column in found]
        )

    def canceller(self) -> Callable[[], None]:
        """As Superset does it."""
        number = self.connection.exec_driver_sql("SELECT CONNECTION_ID()").scalar()

        def cancel() -> None:
            with self.connect() as other:
                other.exec_driver_sql(f"KILL CONNECTION {number}")

        return cancel


CLIENTS: dict[str, type[Client]] = {
    "libmysqlclient": LibMySQLClient,
    "mariadb-odbc": Odbc,
    "mysql-connector-python": ConnectorPython,
    "mysqlclient": MySQLClient,
    "pymysql": PyMySQL,
    "sqlalchemy-starrocks": SQLAlchemy,
}


def run_and_cancel(client: Client, sql: str) -> Json:
    cancel = client.canceller()
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(client.query, sql)
        sys.stdin.readline()
        cancel()
        return outcome.result()


def serve(client: Client, request: Json) -> Json:
    match request["action"]:
        case "tables":
            return client.tables()
        case "columns":
            return client.columns(request["table"])
        case "change_user":
            client.connection.cmd_change_user(request["user"], request["password"], "ssb")
            return client.query("SELECT current_user(), concat(database())")
        case "cancel":
            return run_and_cancel(client, request["sql"])
    return client.query(request["sql"], [PARSERS[kind](text) for kind, text in request["values"]])


def main() -> None:
    while line := sys.stdin.readline():
        request = json.loads(line)
        reply: Json = {}
        try:
            if request["action"] == "connect":
                client = CLIENTS[sys.argv[1]](request)
            else:
                reply = serve(client, request)
        except Exception as error:
            reply = {"error": str(error)}
        print(json.dumps(reply, default=str), flush=True)


if __name__ == "__main__":
    main()
