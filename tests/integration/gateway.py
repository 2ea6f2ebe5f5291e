"""An HTTP gateway in front of the Kylin stand-in, which can spoil what passes through it."""

import http.client
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from engines.kylin_server import KylinControl
from engines.process import HOST, free_port

DROPPED = {"date", "content-length", "transfer-encoding", "connection", "accept-encoding"}


def _rewrite(body: bytes, changes: Mapping[str, str] | None) -> bytes:
    for old, new in (changes or {}).items():
        body = body.replace(old.encode(), new.encode())
    return body


@contextmanager
def gateway(
    kylin: KylinControl,
    *,
    requests: Mapping[str, str] | None = None,
    replies: Mapping[str, str] | None = None,
    clock_ahead: float = 0,
    cookies: bool = True,
) -> Iterator[str]:
    """Gives its URL. `requests` and `replies` map text in those bodies to other text."""
    dropped = DROPPED if cookies else {*DROPPED, "set-cookie"}

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            body = _rewrite(self.rfile.read(int(self.headers["Content-Length"] or 0)), requests)
            headers = {k: v for k, v in self.headers.items() if k.lower() not in dropped}
            connection = http.client.HTTPConnection(kylin.host, kylin.port, timeout=60)
            try:
                connection.request(self.command, self.path, body or None, headers)
                response = connection.getresponse()
                reply = response.read()
            finally:
                connection.close()
            reply = _rewrite(reply, replies)
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in dropped:
                    self.send_header(name, value)
            self.send_header("Date", formatdate(time.time() + clock_ahead, usegmt=True))
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer((HOST, free_port()), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
