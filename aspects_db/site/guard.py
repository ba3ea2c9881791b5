"""What every request must pass, and the headers that every reply carries."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aspects_db.site.access import URL_SETTING, Access

MAX_BODY_BYTES = 32_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # A page elsewhere can point its own name at this address, and so become "same origin".
        if _host_name(host) not in {*self._access.names, scope["server"][0]}:
            return PlainTextResponse(
                f"The review site does not answer to that host name. To use it, set {URL_SETTING}.",
                400,
            )
        if scope["method"] in ("GET", "HEAD"):
            return None
        own_origin = headers.get("origin") in (
            None,
            f"http://{host}",
            self._access.public_url or "",
        )
        if not own_origin or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return PlainTextResponse("Refused: the request came from another site.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return PlainTextResponse(f"A request may hold {MAX_BODY_BYTES:,} bytes at most.", 413)
        return None


def _host_name(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
