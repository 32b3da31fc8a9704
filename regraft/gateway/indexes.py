"""The package indexes that this machine is set up for, as a proxy for a sandbox that installs.

Each tool is asked which index it would use, so mirrors work, and no index is named here.
"""

import base64
import contextlib
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from regraft.gateway.request import Refusal, json_response, parse_json
from regraft.gateway.services import Services
from regraft.settings.project import Host, Project

LARGEST_DOWNLOAD = 512 << 20
MAIN_INDEX = re.compile(r"(--|(global|install|:env:)\.)index-url")


class Indexes(NamedTuple):
    """These are URLs, which may hold a login."""

    python: list[str]  # the main one first
    python_files: list[str]  # where those indexes keep their downloads
    npm: list[str]


@cache
def find_indexes() -> Indexes:
    from uv import find_uv_bin

    for_uv = [find_uv_bin(), "pip", "compile", "--emit-index-url", "--no-header", "--offline", "-"]
    # Both print lines that name index-url or extra-index-url. pip's is the mirror that most set.
    settings = _output(sys.executable, "-m", "pip", "config", "list").splitlines()
    settings += _output(*for_uv, "--python", sys.executable).splitlines()
    main = _urls(" ".join(line for line in settings if MAIN_INDEX.match(line)))
    extras = _urls(" ".join(line for line in settings if "extra-index-url" in line))
    python = main[:1] + extras
    npm = _urls(_output("npm", "config", "get", "registry")) if shutil.which("npm") else []
    return Indexes(python, [url for index in python for url in _downloads_of(index)], npm)


class IndexProxy:
    """It lets a job read from the indexes, and reach the `named` hosts. It serves no model."""

    def __init__(self, named: Sequence[Host]) -> None:
        indexes = find_indexes()
        self._logins = {
            _origin(url): login
            for url in (*indexes.python, *indexes.npm)
            if (login := urlsplit(url).netloc.rpartition("@")[0])
        }
        self._read_only = {_origin(url) for urls in indexes for url in urls}
        self._named = named
        hosts = [*named, *(Host(host=origin) for origin in sorted(self._read_only))]
        self.services = Services(
            Project(allow_hosts={"setup": hosts}), lambda _: None, LARGEST_DOWNLOAD
        )
        self.services.load_secrets()
        self.services.keep_secret(*map(_basic, self._logins.values()))
        self.variables = _variables(indexes)

    async def handle(self, path: str, body: bytes) -> tuple[int, str, bytes]:
        try:
            if path != "proxy":
                raise Refusal("model_not_allowed", "`setup` calls no model. Use `build`.", 403)
            asked = parse_json(body)
            if (origin := self._index_of(asked.get("url"))) in self._read_only:
                if asked.get("method") not in ("CONNECT", "GET", "HEAD"):
                    raise Refusal("invalid_request", "A package index may only be read.", 403)
                if (login := self._logins.get(origin)) and isinstance(asked.get("headers"), list):
                    asked["headers"].append(["Authorization", f"Basic {_basic(login)}"])
            return json_response(await self.services.fetch("setup", asked))
        except Refusal as refusal:
            return refusal.response()

    def advice(self) -> str:
        """Say what to do about the hosts that the job was refused, if there were any."""
        if not (hosts := ", ".join(sorted(self.services.blocked))):
            return ""
        return f"\nIt could not reach {hosts}. Name what it needs under `allow_hosts: setup:`."

    def _index_of(self, url: object) -> str:
        """Return the URL's origin, as the proxy will read it, or "" if the user named that host."""
        import httpx

        try:
            parsed = httpx.URL(str(url))
        except httpx.InvalidURL:
            raise Refusal("invalid_request", "That is not a request to proxy.") from None
        port = parsed.port or (443 if parsed.scheme == "https" else 80)
        is_named = any(host.admits(parsed.scheme, parsed.host, port) for host in self._named)
        return "" if is_named else f"{parsed.scheme}://{parsed.host}:{port}"


def _variables(indexes: Indexes) -> dict[str, str]:
    """Point the sandbox's tools at the indexes. The logins stay out here."""
    python, npm = (
        [re.sub(r"//[^/]*@", "//", url) for url in urls] for urls in (indexes.python, indexes.npm)
    )
    found = {
        "PIP_INDEX_URL": " ".join(python[:1]),
        "PIP_EXTRA_INDEX_URL": " ".join(python[1:]),
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_DEFAULT_INDEX": " ".join(python[:1]),
        "UV_EXTRA_INDEX_URL": " ".join(python[1:]),
        "npm_config_registry": " ".join(npm),
        "npm_config_audit": "false",
        "npm_config_fund": "false",
    }
    return {name: value for name, value in found.items() if value}


def _downloads_of(index: str) -> list[str]:
    """An index may keep its files on another host. The page of any one package shows which."""
    import httpx

    with contextlib.suppress(httpx.HTTPError):
        page = httpx.get(f"{index.rstrip('/')}/pip/", follow_redirects=True, timeout=20)
        links = [urljoin(str(page.url), link) for link in re.findall(r'href="(.*?)"', page.text)]
        return sorted({_origin(link) for link in links if ".whl" in link})
    return []


def _output(*command: str) -> str:
    """It runs from the root, where no repository's own settings can name an index."""
    return subprocess.run(command, cwd="/", input="", capture_output=True, text=True).stdout


def _urls(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"https?://[^\s'\\]+", text)))


def _origin(url: str) -> str:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{parts.hostname}:{port}"


def _basic(login: str) -> str:
    user, _, password = map(unquote, login.partition(":"))
    return base64.b64encode(f"{user}:{password}".encode()).decode()
