"""Keeping the addresses of a stranger's list out of the user's own network."""

import asyncio
import ipaddress
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from aspects_db.errors import BadInput
from aspects_db.settings import setting
from aspects_db.workspace import Workspace

HOSTS_SETTING = "ASPECTS_DB_PRIVATE_HOSTS"
ADVICE = f"If the hosts are your own, name them in {HOSTS_SETTING}, with commas between."

_SERVICES = ("FLICKR_API_URL", "COMMONS_API_URL")  # a sandbox serves its images there too
_PORTS = {"http": 80, "https": 443}
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_LOCAL_NAMES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
_INTERNET_6, _NAT_64 = map(ipaddress.IPv6Network, ("2000::/3", "64:ff9b::/96"))
# Clouds have services of their own at these, which Python may take for public.
_CLOUD = [ipaddress.IPv4Network(one) for one in ("192.0.0.0/24", "168.63.129.16/32")]


class PrivateAddress(OSError):
    pass


@dataclass(frozen=True)
class Guard:
    allowed: frozenset[tuple[str, int | None]] = frozenset()  # hosts, each with its port or any

    @classmethod
    def of(cls, workspace: Workspace) -> Self | None:
        refuses = workspace.spec.crawl.refuse_private_addresses
        return cls.from_settings(workspace.root) if refuses else None

    @classmethod
    def from_settings(cls, folder: Path | None = None) -> Self:
        """It lets through the hosts that the user has named."""
        named = (setting(HOSTS_SETTING, folder) or "").replace(",", " ").split()
        services = filter(None, (setting(name, folder) for name in _SERVICES))
        try:
            return cls(frozenset(map(_place, [*named, *services])))
        except ValueError:
            names = ", ".join([HOSTS_SETTING, *_SERVICES])
            raise BadInput(f"One of {names} is not HOST, HOST:PORT or a URL.") from None

    def allows(self, url: str) -> bool:
        host, port = _place(url)
        return not self.allowed.isdisjoint([(host, port), (host, None)])


def _place(address: str) -> tuple[str, int | None]:
    parts = urlsplit(address if "://" in address else f"//{address}")
    host = (parts.hostname or "").rstrip(".")
    return "localhost" if host in _THIS_MACHINE else host, parts.port or _PORTS.get(parts.scheme)


def is_public(text: str) -> bool:
    """Of an IP address. An IPv4 address that is wrapped in an IPv6 one counts as itself."""
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT_64:
            return is_public(str(ipaddress.IPv4Address(address.packed[-4:])))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(str(inner))
        return address in _INTERNET_6 and address.is_global
    return address.is_global and not address.is_multicast and not any(address in n for n in _CLOUD)


def public_socket(info: tuple[Any, ...]) -> socket.socket:
    """For each connection. No spelling of an address and no later answer from DNS gets past it."""
    family, kind, protocol, _, address = info
    if not is_public(address[0]):
        raise PrivateAddress
    return socket.socket(family, kind, protocol)


async def check_for_proxy(host: str) -> None:
    """A proxy makes the connection, so all that can be judged is what the name means here."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]"), None)
    except socket.gaierror:  # behind some proxies, no outside name is known
        name = host.rstrip(".")
        if "." not in name or name.endswith(_LOCAL_NAMES) or name.replace(".", "").isdigit():
            raise PrivateAddress from None
    else:
        if not all(is_public(str(info[4][0])) for info in found):
            raise PrivateAddress
