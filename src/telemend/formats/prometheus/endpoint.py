"""A server's address and credentials. Secrets leave this module only in a header, for that server alone."""

import atexit
import base64
import json
import os
import re
import time
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

from telemend.support.errors import InputError
from telemend.support.files import PathLike

if TYPE_CHECKING:
    import httpx

MOST_REPLY_BYTES = 2**26
MOST_REDIRECTS = 5
_API = r"(?:/api/v\d/[a-z_]+|/graph|/query)?/*$"


class UnavailableError(InputError):
    """The server did not answer. It may do so later."""


class TooMuchError(InputError):
    """The answer is too large, or too slow to make. A shorter range may do."""


def is_url(source: object) -> bool:
    return isinstance(source, str) and re.match(r"(?i)\s*https?://", source) is not None


class Endpoint:
    """`address` is safe to show. `params` are those of the URL, which may not be.

    The token is in `token_file`, or in TELEMEND_<SERVICE>_TOKEN, or in the file TELEMEND_<SERVICE>_TOKEN_FILE names. It
    is the password if the URL has a user without one.
    """

    def __init__(self, url: str, service: str, token_file: PathLike | None = None, timeout: float = 60) -> None:
        try:
            parts = urlsplit(url.strip())
            # An unescaped / ? or # in a password leaves the rest of it outside the host's part.
            is_sound = is_url(url) and parts.hostname and parts.port != 0 and "@" not in parts.path + parts.fragment
            is_sound = is_sound and "@" not in parts.query.partition("=")[0]
        except ValueError:
            is_sound = False
        if not is_sound:
            raise InputError(
                f"the address of {service} is not like http://host:9090; in a password, write / ? # as %2F %3F %23"
            )
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{re.sub(_API, '', parts.path, count=1)}"
        self.params, self.timeout = parse_qsl(parts.query), timeout
        self._user, self._password = unquote(parts.username or ""), unquote(parts.password or "")
        self._variable = f"TELEMEND_{service.upper()}_TOKEN"
        self._token_file = token_file or os.environ.get(f"{self._variable}_FILE")
        self._token()

    def __repr__(self) -> str:
        return f"Endpoint({self.address!r})"

    def _token(self) -> str:
        """Read for each request, since platforms replace short-lived tokens in place."""
        token = os.environ.get(self._variable, "")
        if self._token_file:
            try:
                token = Path(self._token_file).expanduser().read_text("utf-8-sig", "replace")
            except OSError as error:  # without the name, which may be the token itself, given by mistake
                raise InputError(f"the token file cannot be read ({error.strerror}); check its path") from None
        if not re.fullmatch(r"[ -~]+" if self._token_file else r"[ -~]*", token := token.strip()):
            raise InputError(f"the token for {self.address} is not one line of ASCII; give nothing but the token")
        return token

    def _authorization(self) -> str:
        token = self._token()
        if self._user or self._password:
            return "Basic " + base64.b64encode(f"{self._user}:{self._password or token}".encode()).decode()
        return token and f"Bearer {token}"

    def scrubbed(self, text: str) -> str:
        """Servers and proxies may quote a request in their answer."""
        given = [value for name, value in self.params if re.search("(?i)token|key|secret|pass|auth|sig", name)]
        secrets = filter(None, (self._authorization().partition(" ")[2], self._token(), self._password, *given))
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "***").replace(json.dumps(secret)[1:-1], "***")
        return " ".join(text.split())[:300]

    def post(self, path: str, **content: Any) -> tuple[int, bytes]:
        """The status and body. Redirects are followed within the server only."""
        import httpx

        url = self.address + path
        for _ in range(MOST_REDIRECTS):
            try:
                response, body = self._exchange(url, content)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                problem = self.scrubbed(str(error) or type(error).__name__)
                break
            if not response.is_redirect:
                return self._checked(response.status_code), body
            url = urljoin(url, response.headers.get("location", ""))
            if urlsplit(url)[:2] != urlsplit(self.address)[:2]:
                other = self.scrubbed(f"{urlsplit(url).scheme}://{urlsplit(url).netloc.rpartition('@')[2]}")
                raise InputError(f"{self.address}: redirects to {other}; if you trust that server, give its address")
        else:
            problem = "it redirects in a circle"
        # Raised out here, so that it holds no reference to the request and its headers.
        raise UnavailableError(f"{self.address}: no answer ({problem}); check the address, or raise the timeout")

    def _exchange(self, url: str, content: dict[str, Any]) -> tuple["httpx.Response", bytes]:
        import httpx

        headers = {"Authorization": credentials} if (credentials := self._authorization()) else {}
        client, body = _client(_is_local(url)), bytearray()
        deadline = time.monotonic() + self.timeout
        with client.stream("POST", url, headers=headers, timeout=self.timeout, **content) as response:
            for piece in response.iter_bytes():
                body += piece
                if len(body) > MOST_REPLY_BYTES:
                    raise TooMuchError(f"{self.address}: a reply has over {MOST_REPLY_BYTES:,} bytes; select less")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("timed out")
        client.cookies.clear()  # the client is shared among servers
        return response, bytes(body)

    def _checked(self, status: int) -> int:
        if status in (401, 403):
            raise InputError(f"{self.address}: access is refused ({status}); put a valid token in {self._variable}")
        return status


def _is_local(url: str) -> bool:
    with suppress(ValueError):
        return ip_address(urlsplit(url).hostname or "").is_loopback
    return urlsplit(url).hostname == "localhost"


@cache
def _client(is_local: bool) -> "httpx.Client":
    """As in Prometheus' own tools, a proxy that the environment names is not used for this machine."""
    import httpx

    client = httpx.Client(transport=httpx.HTTPTransport() if is_local else None)
    atexit.register(client.close)
    return client
