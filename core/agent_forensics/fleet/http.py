"""HTTP for the targets that speak it, with faults sorted into those that pass and those that do not."""

from typing import Any

import httpx

from agent_forensics.errors import ForensicsError
from agent_forensics.fleet.address import OutageError, discreet, is_passing
from agent_forensics.model.retry_after import retry_after

MAX_REQUEST_BYTES = 3 << 20  # below the 4 MiB that collectors commonly accept
_TIMEOUT = httpx.Timeout(60, connect=10)


class Server:
    """Redirects are not followed, so data and credentials go only where the user said."""

    def __init__(self, url: str, credentials: str, **options: Any) -> None:
        self._url = url
        self._credentials = credentials
        self._client = httpx.Client(base_url=url, timeout=_TIMEOUT, **options)

    def close(self) -> None:
        self._client.close()

    def request(self, method: str, path: str, body: bytes = b"", **headers: str) -> httpx.Response:
        """The response, unless it is an outage or a refusal of the credentials."""
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        try:
            response = self._client.request(method, path, content=body, headers=named)
        except httpx.LocalProtocolError:  # the error's message would quote the header
            raise ForensicsError(f"{self._credentials} cannot be sent as a header") from None
        except httpx.RequestError as error:
            raise OutageError(f"{self._url}: {discreet(error) or type(error).__name__}") from None
        if is_passing(response.status_code):
            raise OutageError(
                f"{self._url} answered {response.status_code} {response.reason_phrase}",
                retry_after(response.headers),
            )
        if response.status_code in (401, 403):
            raise ForensicsError(f"{self._url} answered {response.status_code}: check {self._credentials}")
        return response

    def refusal(self, response: httpx.Response) -> ForensicsError:
        """An answer that trying again will not change."""
        return ForensicsError(f"{response.url} answered {response.status_code}: {discreet(response.text)}")
