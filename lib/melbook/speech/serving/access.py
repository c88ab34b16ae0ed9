"""Who may use the server. It speaks in someone's voice, so by default only programs on this machine may."""

import hmac
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

from melbook.errors import MelbookError

SHORTEST_TOKEN = 8


def is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ip_address(name.strip("[]")).is_loopback
    return name.lower() == "localhost"


@dataclass(frozen=True)
class Access:
    """The address that HTTP listens on, the token that it asks for, and more names by which it may be reached."""

    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    other_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.token is None and not (is_loopback(self.host) and all(map(is_loopback, self.other_names))):
            raise MelbookError(
                "With this --host or --allow-host, others could speak in this voice, so the server needs a token. "
                "Set MELBOOK_TOKEN, or give --token, to a long password of your choice."
            )
        if self.token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", self.token):
            raise MelbookError(f"The token needs at least {SHORTEST_TOKEN} ASCII characters, and no spaces.")

    def _is_own_name(self, name: str) -> bool:
        """Another site can point its own name at this machine, and its pages would then pass for ours."""
        if self.token is None:
            return is_loopback(name)
        with suppress(ValueError):
            return bool(ip_address(name.strip("[]")))
        machine = socket.gethostname()
        return name in map(str.lower, ("localhost", self.host, machine, f"{machine}.local", *self.other_names))

    def refusal(self, headers: Mapping[str, str], *, is_page: bool) -> str | None:
        """Why a request is refused whatever its token. A link on another site may lead to the page, and no further."""
        host = headers.get("Host", "").lower()
        if not self._is_own_name(re.sub(r":\d+$", "", host)):
            return "The Host header is not this server's name. To add a name, start the server with --allow-host."
        is_own_origin = headers.get("Origin", f"http://{host}").lower() in (f"http://{host}", f"https://{host}")
        if not is_own_origin or not (is_page or headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")):
            return "Pages of other sites may not use this server."
        return None

    def admits(self, authorization: str) -> bool:
        scheme, _, given = authorization.partition(" ")
        return self.token is None or (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self.token.encode())
        )
