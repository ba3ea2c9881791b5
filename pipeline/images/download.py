"""One try at one URL, and what the reply means."""

import re
import string
import time
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote, urljoin

from urllib3 import BaseHTTPResponse, Retry, exceptions
from urllib3.util import Url, parse_url

from aspects_db.db.downloads import Problem
from aspects_db.pipeline.images.connections import get
from aspects_db.pipeline.images.failures import Failure
from aspects_db.pipeline.images.prepare import MAX_BYTES

DEADLINE_SECONDS = 30
MAX_REDIRECTS = 5

_CHUNK = 1 << 18
_BROKE_OFF = "the reply broke off"
_PLACEHOLDER = re.compile(r"/photo_unavailable\w*\.\w+$")
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*(<[!?a-zA-Z]|\{\s*\")")
_IMAGE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF|BM|II\*\0|MM\0\*")
_ROBOT = re.compile(r"\s*(?!unavailable_after|max-)([\w.*-]+)\s*:")


def download(url: str) -> bytes | Problem | Failure:
    """The bytes at a URL. It neither waits to retry nor keeps to a rate limit: fetch_all does."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    target = _web_address(url)
    if target is None:
        return Problem.GONE
    host = target.netloc or ""
    earlier = None
    for _ in range(MAX_REDIRECTS + 1):
        try:
            reply = get(target, deadline)
            try:
                location = reply.get_redirect_location()
                if not location:
                    result = _interpret(reply, host)
                    if result == earlier or not _may_be_cut(reply, result):
                        return result
                    if earlier is not None:
                        return Failure(host, _BROKE_OFF)
                    earlier = result
                    continue
            finally:
                _release(reply)
        except (exceptions.HTTPError, OSError) as error:
            return Failure(host, _explain(error))
        # Headers are read as Latin-1, whatever the server meant.
        target = _web_address(quote(location, string.punctuation, "latin-1"), target.url)
        if target is None or _PLACEHOLDER.search(target.path or ""):
            return Problem.GONE
    return Failure(host, "too many redirects")


def host_of(url: str) -> str | None:
    """The name under which a URL's rate limit is kept, if it is an http(s) URL."""
    target = _web_address(url)
    return target and target.netloc


def _web_address(url: str, base: str = "") -> Url | None:
    try:
        target = parse_url(urljoin(base, url.strip()))
    except ValueError:
        return None
    return target if target.scheme in ("http", "https") and target.host else None


def _interpret(reply: BaseHTTPResponse, host: str) -> bytes | Problem | Failure:
    if reply.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return Problem.GONE
    if reply.status not in (HTTPStatus.OK, HTTPStatus.NON_AUTHORITATIVE_INFORMATION):
        pause = _pause_asked(reply)
        advice = f", asking for a wait of {pause:,.0f} s" if pause else ""
        return Failure(host, f"HTTP {reply.status}{advice}", pause)
    if any(map(_opts_out, reply.headers.getlist("X-Robots-Tag"))):
        return Problem.OPTED_OUT
    if (reply.length_remaining or 0) > MAX_BYTES:
        return Problem.OVERSIZED
    chunks, size = [], 0
    while chunk := reply.read(_CHUNK):
        if (size := size + len(chunk)) > MAX_BYTES:
            return Problem.OVERSIZED
        chunks.append(chunk)
    data = b"".join(chunks)
    if not data:
        return Failure(host, "an empty reply")
    if _is_page(data, reply.headers.get("Content-Type", "").lower()):
        return Failure(host, "a web page in place of the image")
    return data


def _may_be_cut(reply: BaseHTTPResponse, result: bytes | Problem | Failure) -> bool:
    """With no stated length, a broken connection looks like the end. Only asking again tells."""
    if reply.length_remaining is not None or reply.chunked or not isinstance(result, bytes):
        return False
    return not result.endswith((b"\xff\xd9", b"IEND\xaeB`\x82"))  # how JPEGs and PNGs end


def _release(reply: BaseHTTPResponse) -> None:
    """Keep the connection if little of the reply is left unread."""
    if reply.connection is None:
        return
    if reply.length_remaining is not None and reply.length_remaining < _CHUNK:
        reply.drain_conn()
    else:
        reply.close()
    reply.release_conn()


def _pause_asked(reply: BaseHTTPResponse) -> float | None:
    if reply.status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        return None
    with suppress(exceptions.InvalidHeader, ValueError, OverflowError):
        return Retry().parse_retry_after(reply.headers.get("Retry-After", ""))
    return 0 if reply.status == HTTPStatus.TOO_MANY_REQUESTS else None


def _opts_out(header: str) -> bool:
    """The header lists rules, for every robot or, after "name:", for that one."""
    ours = True
    for rule in header.lower().split(","):
        if robot := _ROBOT.match(rule):
            ours, rule = robot[1] in ("aspects-db", "*"), rule[robot.end() :]
        if ours and {"noai", "noimageai"} & set(rule.replace(";", " ").split()):
            return True
    return False


def _is_page(data: bytes, content_type: str) -> bool:
    """Proxies, sign-in portals and ailing servers send their errors with status 200."""
    if _IMAGE.match(data) or "svg" in content_type:
        return False
    return "html" in content_type or bool(_MARKUP.match(data))


def _explain(error: Exception) -> str:
    match error:
        case exceptions.ProxyError():
            return f"the proxy failed ({_explain(error.original_error)})"
        case exceptions.NameResolutionError():
            return "the host name is not known"
        case exceptions.NewConnectionError():
            return f"no connection ({getattr(error.__cause__, 'strerror', error)})"
        case exceptions.TimeoutError() | TimeoutError():
            return "timed out"
        case exceptions.ProtocolError():
            return _BROKE_OFF
    return str(error)
