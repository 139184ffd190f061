"""A model behind an OpenAI-compatible address."""

import asyncio
import os
import random
import time
from collections.abc import Callable
from functools import cached_property
from ssl import SSLContext

import httpx
import msgspec

from agent_forensics.errors import ForensicsError
from agent_forensics.messages import parsed, read_reply, text_of
from agent_forensics.model.retry_after import retry_after
from agent_forensics.model.text import one_line, size
from agent_forensics.review.request import tokens_in
from agent_forensics.review.reviewer import KEY, LONGEST_ANSWER, UnusableError, identity_of

BACK_OFF_SECONDS = (0.5, 1, 2, 4)
LONGEST_PAUSE = 600  # a server that asks for more is left to the next run
_PATH = "/chat/completions"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SMALLEST_WINDOW = 2000  # tokens; a lower count is a server's quirk, and no sign of a cut


class UrlReviewer:
    """Redirects are not followed, so the session and the key go only where the user said."""

    def __init__(self, url: str, model: str, seconds: float, say: Callable[[str], None]) -> None:
        self.name, self.identity = model, identity_of(None, model)
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise ForensicsError("the review's URL has to begin with http:// or https://")
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix(_PATH) + _PATH)
        self._key = os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ForensicsError(f"{KEY} cannot be sent as a header")
        self._seconds, self._say = seconds, say
        self._not_before = 0.0  # one pause holds back every request

    async def ask(self, request: str) -> str:
        body = msgspec.json.encode({"model": self.name, "messages": [{"role": "user", "content": request}]})
        for back_off in (*BACK_OFF_SECONDS, None):
            while (left := self._not_before - time.monotonic()) > 0:
                await asyncio.sleep(left)
            asked, fault = 0.0, ForensicsError
            try:
                async with asyncio.timeout(self._seconds):
                    response, text = await self._post(body)
            except TimeoutError:  # not tried again, as it may have been paid for
                raise ForensicsError(f"{self._url.host} gave no answer in {self._seconds:g} s") from None
            except httpx.RequestError as error:
                problem = f"{self._url.host} could not be reached: {self._safe(str(error) or repr(error))}"
                fault = UnusableError if isinstance(error, httpx.ConnectError) else fault
            else:
                if response.is_success:
                    return self._answer_in(text, tokens_in(request))
                problem, asked = self._refusal(response, text), retry_after(response.headers)
            if asked > LONGEST_PAUSE:
                raise UnusableError(f"{problem}; it asks for a pause of {asked:,.0f} s")
            if asked:
                self._not_before = max(self._not_before, time.monotonic() + asked)
            if back_off is not None:
                self._say(f"{problem}; trying again in {max(asked, back_off):.3g} s.")
                await asyncio.sleep(back_off * random.uniform(1, 1.25))
        raise fault(problem)

    @cached_property
    def _certificates(self) -> SSLContext:
        return httpx.create_ssl_context()  # it takes longer to make than a client

    async def _post(self, body: bytes) -> tuple[httpx.Response, str]:
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        proxied, received = self._url.host not in _LOOPBACK, bytearray()
        async with (
            httpx.AsyncClient(timeout=None, verify=self._certificates, trust_env=proxied) as client,
            client.stream(
                "POST", self._url, content=body, headers=headers, follow_redirects=False
            ) as response,
        ):
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > LONGEST_ANSWER:
                    raise ForensicsError(f"{self._url.host} sent more than {size(LONGEST_ANSWER)}")
        return response, received.decode(errors="replace")

    def _refusal(self, response: httpx.Response, text: str) -> str:
        """What the server said, if trying again may help. Otherwise it is raised."""
        code, data = response.status_code, parsed(text)
        error = data.get("error", data) if isinstance(data, dict) else text
        said = self._safe(text_of(error.get("message") if isinstance(error, dict) else error))
        problem = f"{self._url.host} answered {code}" + (f" ({said})" if said else "")
        if code in (408, 429) or response.is_server_error:
            return problem
        if code in (401, 403):
            raise UnusableError(f"{problem}: check {KEY}")
        if 300 <= code < 400:
            raise UnusableError(f"{problem}, and redirects are not followed: name the final address")
        if code in (404, 405):
            raise UnusableError(f"{problem}: check the model's name, and the URL, which often ends in /v1")
        raise ForensicsError(f"{problem}; if the request is too long for the model, lower --max-tokens")

    def _answer_in(self, text: str, sent: int) -> str:
        data = parsed(text)
        if not (isinstance(data, dict) and data.get("choices")):
            raise ForensicsError(f"{self._url.host} sent no chat completion: {self._safe(text) or 'nothing'}")
        reply = read_reply(data)
        if _SMALLEST_WINDOW <= (read := reply.usage.input_tokens or 0) < sent / 2:
            raise ForensicsError(
                f"the server read only {read:,} of about {sent:,} tokens; give --max-tokens below that"
            )
        if reply.finish_reason == "length":
            raise ForensicsError("the answer was cut off at the model's limit; lower --max-tokens")
        return reply.message.text

    def _safe(self, text: str) -> str:
        """A server may repeat the key that it was given."""
        return one_line(text.replace(self._key, "…") if self._key else text, 200)
