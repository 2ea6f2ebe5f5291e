"""What scripts/demo runs once everything is built: turnout in front of both stand-ins."""

import argparse
import fcntl
import json
import os
import shutil
import signal
import socket
import sys
import textwrap
import urllib.parse
import urllib.request
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import demo_shop
import demo_traffic
from engines import ssb
from engines.kylin_models import SALES, STAR, STAR_LEFT
from engines.kylin_server import KylinServer
from engines.process import HOST, ROOT, SCRATCH, wait_for
from engines.starrocks.server import StarRocksServer
from integration.clients import mariadb_client, query, wait_until_routed
from integration.turnout import AS_SHIPPED, Turnout, default_settings, merge

FOLDER = SCRATCH / "demo"
TURNOUT_PORT, ADMIN_PORT, STARROCKS_PORT, KYLIN_PORT = 9033, 8033, 9030, 7070
PORTS = {
    TURNOUT_PORT: "turnout",
    ADMIN_PORT: "the dashboard",
    STARROCKS_PORT: "the StarRocks stand-in",
    KYLIN_PORT: "the Kylin stand-in",
}
ADMIN_URL = f"http://{HOST}:{ADMIN_PORT}"
API_TOKEN = "demo-token"
TRAFFIC_SECONDS = 3
# No index has lo_tax, but the advisor may propose one, as it is a dimension of the model.
MODELS = replace(SALES, dimensions=["lo_tax"]), STAR, STAR_LEFT
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

QUERIES = {
    "An aggregate that an index covers": """
        SELECT lo_orderpriority, SUM(lo_revenue) AS revenue, COUNT(DISTINCT lo_custkey) AS buyers
        FROM lineorder WHERE lo_orderdate >= '1997-01-01' AND lo_orderdate < '1998-01-01'
        GROUP BY lo_orderpriority ORDER BY revenue DESC LIMIT 3""",
    "A join that a model has precomputed": """
        SELECT c_nation, SUM(lo_revenue) AS revenue
        FROM lineorder LEFT JOIN customer ON lo_custkey = c_custkey
        WHERE c_region = 'ASIA' GROUP BY c_nation ORDER BY revenue DESC LIMIT 3""",
    "A function that Kylin lacks: Kylin aggregates, and StarRocks finishes": """
        SELECT SUBSTRING_INDEX(lo_orderpriority, '-', -1) AS priority, SUM(lo_revenue) AS revenue
        FROM lineorder GROUP BY 1 ORDER BY revenue DESC LIMIT 3""",
    "A column that no index has": """
        SELECT lo_tax, SUM(lo_revenue) AS revenue
        FROM lineorder GROUP BY lo_tax ORDER BY lo_tax LIMIT 3""",
    "An exact count, where Kylin has only an estimate": """
        SELECT COUNT(DISTINCT lo_partkey) AS parts FROM lineorder""",
    "Single rows": """
        SELECT lo_orderkey, lo_orderdate, lo_revenue FROM lineorder WHERE lo_orderkey = 7""",
}
UP_TO_NOW = """
    SELECT YEAR(lo_orderdate) AS year, COUNT(*) AS order_lines, SUM(lo_revenue) AS revenue
    FROM lineorder GROUP BY 1 ORDER BY 1 DESC LIMIT 3"""
LOAD = "INSERT INTO lineorder (lo_orderdate, lo_revenue) VALUES ('1999-01-04', 2500000)"
UNLOAD = "DELETE FROM lineorder WHERE lo_orderdate >= '1999-01-01'"


def check_ports() -> None:
    for port, purpose in PORTS.items():
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            sys.exit(f"scripts/demo: {purpose} needs port {port} on {HOST}: {cause}")


def secret(name: str, value: str) -> dict[str, str | None]:
    """A setting that reads the value from a file, so that the command line works from any shell."""
    (FOLDER / name).write_text(value)
    return {"env": None, "file": name}


def apply_policies() -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Authorization": f"Bearer {API_TOKEN}", "Content-Type": "application/json"}
    for comment, policy in demo_traffic.POLICIES.items():
        url = f"{ADMIN_URL}/api/policy?comment={urllib.parse.quote(comment)}"
        request = urllib.request.Request(url, json.dumps(policy).encode(), headers, method="PUT")
        opener.open(request).close()


def wait_until_fresh(turnout: Turnout) -> None:
    """Until Kylin may answer for every row of `ssb`."""

    def fresh() -> bool:
        models = json.loads(turnout.http("/api/indexes", API_TOKEN)[1])["items"]
        states = [model["state"] for model in models if model["project"] == "ssb"]
        return states == ["ready"] * len(MODELS)

    wait_for(fresh, "the freshness check")


def start(stack: ExitStack, busy: bool) -> Turnout:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()

    print(f"==> Starting the StarRocks stand-in with {ssb.DEFAULT_LINES:,} order lines")
    mariadb = ssb.server(FOLDER)
    stack.callback(mariadb.stop)
    mariadb.start()
    starrocks = StarRocksServer(mariadb, STARROCKS_PORT)
    stack.callback(starrocks.stop)
    starrocks.start().partition_ssb()

    print("==> Starting the Kylin stand-in and building its models")
    kylin = KylinServer(source_port=mariadb.port, port=KYLIN_PORT, log=FOLDER / "kylin.log")
    stack.callback(kylin.kill)
    kylin.start().define_models(MODELS)
    demo_shop.create(starrocks, kylin)

    print("==> Starting turnout")
    (FOLDER / "api.token").write_text(API_TOKEN)
    changes = {
        "listen": f"{HOST}:{TURNOUT_PORT}",
        "starrocks": {"password": secret("starrocks.password", ssb.SERVICE[1])},
        "kylin": {"password": secret("kylin.password", kylin.password)},
        "databases": [
            {"database": name, "kylin_project": name} for name in ("ssb", demo_shop.NAME)
        ],
        "shadow": {"one_in": 20},
        "admin": {
            "listen": f"{HOST}:{ADMIN_PORT}",
            "tokens": [{"name": "demo", "token": {"file": "api.token"}, "role": "admin"}],
        },
    }
    shipped = merge(default_settings(starrocks, kylin), AS_SHIPPED)
    turnout = Turnout(FOLDER, merge(shipped, changes))
    stack.callback(turnout.stop)
    turnout.start().wait_for_kylin()
    apply_policies()
    wait_until_fresh(turnout)
    print("==> Running some applications' queries, for the dashboard to show")
    demo_traffic.burst(turnout, TRAFFIC_SECONDS)
    if busy:
        print("==> Corrupting an index of shop.orders, for a shadow check to catch")
        demo_shop.spoil(kylin, turnout, API_TOKEN)
    return turnout


def show(turnout: Turnout, title: str, text: str) -> None:
    sql = textwrap.dedent(text).strip()
    output = mariadb_client(turnout, f"{sql};\nSHOW LAST ROUTE\\G", "--table").stdout
    rows, _, fields = output.partition("*" * 27 + " 1. row ")
    route = dict(line.strip().partition(": ")[::2] for line in fields.splitlines())
    print(f"\n-- {title}\n{sql};\n{rows}Answered by {route['engine']} ({route['reason']})")
    print(textwrap.fill(route["detail"], 100))


def show_queries(turnout: Turnout) -> None:
    for title, text in QUERIES.items():
        show(turnout, title, text)
    with turnout.connect(*ssb.ADMIN) as connection:
        print(f"\n-- A load after Kylin's last build\n{LOAD};")
        query(connection, LOAD)
        wait_until_routed(connection, UP_TO_NOW, "split")
        show(turnout, "Kylin answers for the built years, and StarRocks adds the rest", UP_TO_NOW)
        print(f"\n-- Undoing the load, so that all of ssb is built again\n{UNLOAD};")
        query(connection, UNLOAD)
    wait_until_fresh(turnout)


def show_next_steps(turnout: Turnout, detached: bool) -> None:
    config = turnout.config.relative_to(ROOT)
    print(f"""
The demo is ready. Both engines are stand-ins, so it shows routing and says nothing about speed.

  Dashboard   {ADMIN_URL}/   Sign in as admin/admin, or as demo/demo to only look
  Connect     mariadb --comments -h {HOST} -P {TURNOUT_PORT} -u demo -pdemo ssb
              (admin/admin may also write; port {STARROCKS_PORT} is the StarRocks stand-in itself)
  Ask why     EXPLAIN ROUTE SELECT ...;  or, after a query,  SHOW LAST ROUTE;
  Gaps        shop.orders, which only admin may read, has unbuilt and stale months on purpose
  History     build/turnout history --config {config}
              curl -H 'Authorization: Bearer {API_TOKEN}' '{ADMIN_URL}/api/history?limit=5'
  Log         {turnout.log_file.relative_to(ROOT)}
  Stop        {"scripts/demo --stop" if detached else "Ctrl-C"}""")


def detach() -> int:
    """Continues in a new process, and returns the pipe on which it says that it is ready."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        os.setsid()
        return writing
    os.close(writing)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: os.kill(child, signal.SIGTERM))
    sys.exit(0 if os.read(reading, 1) else 1)


def leave_terminal(ready: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    os.write(ready, b".")


def interrupt(*_: object) -> NoReturn:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pid_file", type=Path)
    parser.add_argument("--detach", action="store_true")
    parser.add_argument("--busy", action="store_true")
    arguments = parser.parse_args()
    check_ports()
    ready = detach() if arguments.detach else None
    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)
    with arguments.pid_file.open("a") as lock, suppress(KeyboardInterrupt), ExitStack() as stack:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit("scripts/demo: the demo is already running")
        arguments.pid_file.write_text(f"{os.getpid()}\n")
        turnout = start(stack, arguments.busy)
        show_queries(turnout)
        show_next_steps(turnout, arguments.detach)
        if ready is not None:
            leave_terminal(ready)
        if arguments.busy:
            demo_traffic.trickle(turnout)
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
