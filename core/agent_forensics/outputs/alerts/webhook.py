"""Posts alerts to one URL. The URL is a secret, so it is in no log line and no error."""

import logging
import threading
import time
from collections import Counter, deque

import httpx
import msgspec

from agent_forensics.errors import ForensicsError
from agent_forensics.model.retry_after import retry_after
from agent_forensics.model.text import plural
from agent_forensics.outputs.alerts.payloads import Alert, Service, payload

TIMEOUT_SECONDS = 5.0
BACK_OFF_SECONDS = (0.5, 1, 2, 4, 8)
FLOOD_MESSAGES, FLOOD_SECONDS = 10, 60.0
_LONGEST_SLEEP = 300  # a longer pause is the caller's to make
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_log = logging.getLogger("agent_forensics")
_posting = threading.local()

# httpx logs each request's URL, and httpcore its host and the reply's headers.
for _name in ("httpx", "httpcore.connection", "httpcore.http11", "httpcore.proxy", "httpcore.socks"):
    logging.getLogger(_name).addFilter(lambda _: not getattr(_posting, "now", False))


class BadWebhookError(ForensicsError, ValueError):
    """What was given as a webhook is no web address."""


class Webhook:
    """Use it from one thread at a time."""

    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(url.strip())
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise BadWebhookError("a webhook is an http:// or https:// address")
        self._service = _service_of(self._url)
        self._sent: deque[float] = deque(maxlen=FLOOD_MESSAGES)
        self._not_before = 0.0

    @property
    def asked_to_wait(self) -> float:
        """The seconds that are left of the server's last `Retry-After`."""
        return max(0, self._not_before - time.monotonic())

    def pause(self) -> float:
        """Seconds until the server and the cap on floods allow another message."""
        capped = self._sent[0] + FLOOD_SECONDS - time.monotonic() if len(self._sent) == FLOOD_MESSAGES else 0
        return max(capped, self.asked_to_wait)

    def post(self, alerts: list[Alert], dropped: Counter[str] | None = None) -> bool:
        """Sends one message, again while that may help, and says whether it was accepted."""
        if self.asked_to_wait:
            return False
        body = msgspec.json.encode(payload(self._service, alerts, dropped or Counter()))
        self._sent.append(time.monotonic())
        for back_off in (*BACK_OFF_SECONDS, None):
            asked = 0.0
            try:
                response = self._request(body)
            except (httpx.HTTPError, OSError) as error:
                problem = type(error).__name__  # its message may hold the address
            else:
                if response.is_success:
                    return True
                problem = f"HTTP {response.status_code}"
                if response.status_code not in (408, 429) and not response.is_server_error:
                    break
                asked = retry_after(response.headers)
            if back_off is None or asked > _LONGEST_SLEEP:
                self._not_before = time.monotonic() + asked
                problem += f", and it asked for a pause of {asked:,.0f} s" if asked else ""
                break
            time.sleep(max(back_off, asked))
        _log.error("%s could not be sent to the webhook: %s", plural(len(alerts), "alert"), problem)
        return False

    def _request(self, body: bytes) -> httpx.Response:
        _posting.now = True
        try:
            with httpx.stream(
                "POST", self._url, content=body, headers={"Content-Type": "application/json"},
                timeout=TIMEOUT_SECONDS, follow_redirects=False, trust_env=self._url.host not in _LOOPBACK,
            ) as response:  # fmt: skip
                return response  # the body is never read, so its size does not matter
        finally:
            _posting.now = False


def _service_of(url: httpx.URL) -> Service:
    """Known by the path, so that a relay in front of either service works too."""
    if url.path.endswith("/slack") or url.path.startswith("/services/"):
        return "slack"
    return (
        "discord"
        if url.path.startswith(("/api/webhooks/", "/api/v9/webhooks/", "/api/v10/webhooks/"))
        else "generic"
    )
