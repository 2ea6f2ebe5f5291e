"""A StarRocks and a Kylin, reached only through what the real ones offer."""

import json
import re
import urllib.error
import urllib.request
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, Self
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from integration.clients import Connection, connect

PUBLIC_JSON = "application/vnd.apache.kylin-v4-public+json"
INTERNAL_JSON = "application/vnd.apache.kylin-v4+json"
# None has a default: a guessed password would lock Kylin's account.
REQUIRED = (
    "TURNOUT_TEST_STARROCKS",
    "TURNOUT_TEST_STARROCKS_USER",
    "TURNOUT_STARROCKS_PASSWORD",
    "TURNOUT_TEST_KYLIN",
    "TURNOUT_KYLIN_PASSWORD",
)


class ClusterError(Exception):
    pass


@dataclass(frozen=True)
class StarRocks:
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    def connect(self, database: str | None = None) -> Connection:
        return connect(self, self.user, self.password, database)


@dataclass(frozen=True)
class Kylin:
    url: str
    user: str
    password: str = field(repr=False)

    def call(
        self, method: str, path: str, body: Any = None, accept: str = PUBLIC_JSON, **parameters: Any
    ) -> Any:
        """The reply's `data`."""
        login = b64encode(f"{self.user}:{self.password}".encode()).decode()
        request = urllib.request.Request(
            f"{self.url}/kylin/api{path}?{urlencode(parameters)}",
            None if body is None else json.dumps(body).encode(),
            {"Accept": accept, "Accept-Language": "en", "Content-Type": "application/json"},
            method=method,
        )
        request.add_unredirected_header("Authorization", f"Basic {login}")
        try:
            with urllib.request.urlopen(request, timeout=600) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            text = error.read().decode(errors="replace")[:600]
            raise ClusterError(f"Kylin answers {method} {path} with {error.code}: {text}") from None

    def query(self, project: str, sql: str) -> Any:
        return self.call(
            "POST", "/query", {"project": project, "sql": sql, "forced_to_index": True}
        )

    def zone(self) -> tzinfo:
        name = self.call("GET", "/admin/instance_info")["instance.timezone"]
        if offset := re.fullmatch(r"GMT([+-])(\d\d?):?(\d\d)?", name):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(size if offset[1] == "+" else -size)
        return ZoneInfo(name)

    def milliseconds(self, day: str) -> str:
        """The start of a day, as the bound of a segment."""
        return str(int(datetime.fromisoformat(day).replace(tzinfo=self.zone()).timestamp()) * 1000)


@dataclass(frozen=True)
class Clusters:
    starrocks: StarRocks
    kylin: Kylin
    source: str  # HOST:PORT of StarRocks, as Kylin reaches it

    @property
    def passwords(self) -> dict[str, str]:
        """The environment for a turnout in front of them."""
        return {
            "TURNOUT_STARROCKS_PASSWORD": self.starrocks.password,
            "TURNOUT_KYLIN_PASSWORD": self.kylin.password,
        }

    @classmethod
    def named_in(cls, environment: Mapping[str, str]) -> Self:
        if missing := [name for name in REQUIRED if name not in environment]:
            raise ClusterError(f"set {', '.join(missing)}; docs/testing.md describes them")
        frontend, user, password, url, kylin_password = (environment[name] for name in REQUIRED)
        host, _, port = frontend.rpartition(":")
        if not host or not port.isdigit():
            raise ClusterError(f"TURNOUT_TEST_STARROCKS must be HOST:PORT, not {frontend!r}")
        if not re.match("https?://", url):
            raise ClusterError(f"TURNOUT_TEST_KYLIN must be http://HOST:PORT, not {url!r}")
        kylin_user = environment.get("TURNOUT_TEST_KYLIN_USER", "ADMIN")
        return cls(
            StarRocks(host.strip("[]"), int(port), user, password),
            Kylin(re.sub(r"(/kylin(/api)?)?/?$", "", url), kylin_user, kylin_password),
            environment.get("TURNOUT_TEST_KYLIN_SOURCE", frontend),
        )
