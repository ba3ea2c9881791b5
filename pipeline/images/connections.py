"""Pooled HTTP connections on which a whole reply has a deadline.

This is urllib3, the layer under requests, whose own work on a request costs as much as decoding
a photo. Proxies and certificates are found as requests finds them.
"""

import base64
import http.client
import io
import os
import socket
import ssl
import time
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_to_bytes

import requests.utils
import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import LocationValueError, ProxyError
from urllib3.util import Url, parse_url

from aspects_db import __version__

USER_AGENT = f"aspects-db/{__version__}"
SILENCE_SECONDS = 10
MAX_CONNECTIONS = 64

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")  # the sandbox, which no proxy could reach
_PROXY_NAMES = [
    name
    for kind in ("http", "https", "all", "no")
    for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY")
]
_deadline: ContextVar[float] = ContextVar("deadline")


def get(url: Url, deadline: float) -> urllib3.BaseHTTPResponse:
    """Send one request. Reading its reply fails once time.monotonic() passes the deadline."""
    _deadline.set(deadline)
    headers = {"User-Agent": USER_AGENT}
    if url.auth:
        headers["Authorization"] = _credentials(url.auth)
    proxy = _proxy_for(f"{url.scheme}://{url.netloc}", tuple(map(os.environ.get, _PROXY_NAMES)))
    authorities = None
    if url.scheme == "https":
        authorities = os.environ.get("REQUESTS_CA_BUNDLE") or requests.utils.DEFAULT_CA_BUNDLE_PATH
    return _pools(proxy, authorities, os.getpid()).urlopen(
        "GET",
        url._replace(auth=None, fragment=None).url,
        headers=headers,
        timeout=_time_to_wait(),
        retries=False,
        redirect=False,
        preload_content=False,
    )


@lru_cache(maxsize=1024)
def _proxy_for(origin: str, settings: tuple[str | None, ...]) -> str | None:
    """The look-up reads the whole environment, so it is repeated only when the settings change."""
    if parse_url(origin).host in _LOOPBACK:
        return None
    return requests.utils.select_proxy(origin, requests.utils.get_environ_proxies(origin))


def _credentials(user_and_password: str) -> str:
    return f"Basic {base64.b64encode(unquote_to_bytes(user_and_password)).decode()}"


@lru_cache(maxsize=8)
def _pools(proxy: str | None, authorities: str | None, process: int) -> urllib3.PoolManager:
    """They outlive a call, so that the next finds its connections open, but not a fork."""
    options: dict[str, Any] = {"num_pools": 32, "maxsize": MAX_CONNECTIONS}
    if authorities:  # read once, not for each connection
        options["ssl_context"] = ssl.create_default_context(cafile=authorities)
    pools = _through(proxy, options) if proxy else urllib3.PoolManager(**options)
    pools.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}
    return pools


def _through(proxy: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    try:
        url = parse_url(proxy if "://" in proxy else f"http://{proxy}")
        headers = {"Proxy-Authorization": _credentials(url.auth)} if url.auth else {}
        return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=headers, **options)
    except LocationValueError:
        # urllib3's own message would quote the proxy's password.
        raise ProxyError("", ValueError("its address is not an http(s) URL")) from None


def _time_to_wait() -> float:
    left = _deadline.get() - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return min(left, SILENCE_SECONDS)


class _DeadlineReader(io.RawIOBase):
    """A socket's timeout starts afresh with each byte, so a dripping reply never meets it."""

    def __init__(self, source: socket.socket, stream: io.RawIOBase) -> None:
        self._source = source
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (wait := _time_to_wait()) < SILENCE_SECONDS:
            self._source.settimeout(wait)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Reply(http.client.HTTPResponse):
    def __init__(self, source: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(source, *arguments, **options)
        self.fp = io.BufferedReader(_DeadlineReader(source, self.fp.detach()), 1 << 16)


class _Connection(HTTPConnection):
    response_class = _Reply


class _SecureConnection(HTTPSConnection):
    response_class = _Reply


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _SecureConnection
