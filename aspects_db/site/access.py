"""Who may reach the site, and under which names."""

import ipaddress
import socket
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from aspects_db.errors import BadInput
from aspects_db.pipeline.review.tokens import token_hashes
from aspects_db.workspace import Workspace

URL_SETTING = "ASPECTS_DB_REVIEW_URL"


@dataclass(frozen=True)
class Access:
    needs_token: bool
    names: frozenset[str]  # that a Host header may carry
    public_url: str | None  # behind a proxy, or under a name that this machine does not know

    @classmethod
    def of(cls, workspace: Workspace, host: str) -> Self:
        public_url = _public_url(workspace)
        names = {"localhost", "127.0.0.1", "::1", host.lower()}
        if public_url:
            names.add(urlsplit(public_url).hostname or "")
        if is_wildcard(host):
            names.add(socket.gethostname().lower())
        needs_token = bool(public_url) or not _is_loopback(host)
        if needs_token and not token_hashes(workspace.root):
            raise BadInput(
                f"Others can reach a site on {public_url or host}, so each reviewer needs a token. "
                "Make them with `aspects-db review token NAME`, then serve again."
            )
        return cls(needs_token, frozenset(names), public_url)


def is_wildcard(host: str) -> bool:
    return host in ("0.0.0.0", "::")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _public_url(workspace: Workspace) -> str | None:
    if not (url := workspace.setting(URL_SETTING)):
        return None
    try:
        parts = urlsplit(url.lower())
        if parts.scheme in ("http", "https") and parts.hostname and parts.path in ("", "/"):
            usual_port = ":443" if parts.scheme == "https" else ":80"
            return f"{parts.scheme}://{parts.netloc.removesuffix(usual_port)}"
    except ValueError:
        pass
    raise BadInput(f"{URL_SETTING} must be an address with no path, as https://review.example.org.")
