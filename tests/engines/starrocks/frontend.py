"""The stand-in's process: its MySQL port, and an HTTP port for health and control."""

import asyncio
import json
import socket
import ssl
import sys
from contextlib import suppress
from http import HTTPStatus

from engines.process import HOST
from engines.starrocks import partitions, state, statements, wire
from engines.starrocks.backend import Pool
from engines.starrocks.connection import Connection
from engines.starrocks.login import Login
from engines.starrocks.partitions import Partitions
from engines.starrocks.session import Session
from engines.starrocks.state import Catalog, Cluster, Fault, Json
from engines.starrocks.wire import SqlError


class Frontend:
    def __init__(self, options: Json) -> None:
        self._options = options
        self._cluster = Cluster(Pool(options["mariadb_port"]), options["port"])
        self._sessions: dict[int, Session] = {}
        self._tls: ssl.SSLContext | None = None
        if options["certificate"]:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(options["certificate"], options["key"])

    async def run(self) -> None:
        for sql in partitions.SCHEMA + statements.SCHEMA:
            await self._cluster.root.run(sql)
        await self._cluster.journal.sync()
        listener = socket.create_server((HOST, self._options["port"]), backlog=1024)
        listener.setblocking(False)
        await asyncio.start_server(self._serve_http, HOST, self._options["http_port"])
        clients: set[asyncio.Task[None]] = set()
        number = self._options["number"] << 24
        while True:
            client, _ = await asyncio.get_running_loop().sock_accept(listener)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            number += 1
            task = asyncio.create_task(self._serve_mysql(client, number))
            clients.add(task)
            task.add_done_callback(clients.discard)

    async def _serve_mysql(self, client: socket.socket, number: int) -> None:
        try:
            login = Login(self._cluster, client, number)
            channel = await login.greet(self._tls)
        except (OSError, ValueError):
            client.close()
            return
        try:
            with suppress(OSError, ValueError):
                try:
                    session = self._sessions[number] = await login.authenticate(channel)
                except SqlError as error:
                    if error.code not in (5203, 5204):  # a closed database gets no reply
                        await channel.send(error.packet())
                    return
                await channel.send(wire.ok())
                await Connection(channel, login, session, self._sessions).serve()
        finally:
            channel.close()
            if ended := self._sessions.pop(number, None):
                ended.backend.close()

    async def _serve_http(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError):
            request, *headers = (await reader.readuntil(b"\r\n\r\n")).decode().lower().splitlines()
            size = next((int(h[15:]) for h in headers if h.startswith("content-length:")), 0)
            status, answer = await self._route(request.split()[1], await reader.readexactly(size))
            body = json.dumps(answer).encode()
            writer.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode()
                + body
            )
        writer.close()

    async def _route(self, path: str, body: bytes) -> tuple[HTTPStatus, object]:
        if path == "/api/health":
            if self._cluster.fault("shutting_down"):
                return HTTPStatus.INTERNAL_SERVER_ERROR, {"status": "FAILED"}
            return HTTPStatus.OK, {"online_backend_num": 1, "total_backend_num": 1, "status": "OK"}
        if not path.startswith("/control/"):
            return HTTPStatus.NOT_FOUND, {}
        try:
            return HTTPStatus.OK, await self._control(
                path.removeprefix("/control/"), json.loads(body)
            )
        except (SqlError, AttributeError, KeyError, TypeError, ValueError) as error:
            return HTTPStatus.BAD_REQUEST, repr(error)

    async def _control(self, command: str, arguments: Json) -> object:
        cluster = self._cluster
        match command:
            case "reset":
                cluster.reset()
            case "configure":
                await cluster.journal.follow()
                for name, value in arguments.items():
                    setattr(cluster.settings, name, value)
            case "add_catalog":
                name = arguments.pop("name")
                cluster.catalogs[name] = Catalog(**arguments)
            case "add_row_filter":
                cluster.row_filters.append(arguments)
            case "add_rewrite":
                cluster.rewrites.append(arguments)
            case "set_fault" if arguments["kind"] in state.FAULT_KINDS:
                cluster.faults.append(Fault(**arguments))
            case "clear_faults":
                cluster.clear_faults()
            case "release":
                for fault in cluster.faults:
                    if fault.match == arguments["match"]:
                        fault.released.set()
                        fault.released = asyncio.Event()
            case "partition_by":
                table = Partitions(cluster, *arguments.pop("table").split(".", 1))
                await table.declare(**arguments)
            case "compact":
                await Partitions(cluster, *arguments["table"].split(".", 1)).compact()
            case "log":
                return list(cluster.log)
            case "clear_log":
                cluster.log.clear()
            case "connections":
                return [
                    {"id": s.id, "user": s.account.name, "peer": s.peer, "running": s.running}
                    for s in self._sessions.values()
                ]
            case _:
                raise ValueError(f"unknown command or fault: {command} {arguments}")
        return None


if __name__ == "__main__":
    asyncio.run(Frontend(json.loads(sys.argv[1])).run())
