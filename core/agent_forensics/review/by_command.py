"""A model behind a shell command, which reads the request and prints the answer."""

import asyncio
import os
import signal
from contextlib import suppress

from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import one_line, size
from agent_forensics.review.reviewer import LONGEST_ANSWER, UnusableError, identity_of, name_of

_NOT_RUN = (126, 127)  # a shell's codes for a program that it could not start


class CommandReviewer:
    """The request is only ever the command's input, never part of its line."""

    def __init__(self, command: str, model: str | None, seconds: float) -> None:
        self.name, self.identity = model or name_of(command), identity_of(command, model)
        self._command, self._seconds = command, seconds

    async def ask(self, request: str) -> str:
        pipe = asyncio.subprocess.PIPE
        environment = {k: v for k, v in os.environ.items() if not (k.startswith("FORENSICS_") and "KEY" in k)}
        # In a session of its own, it cannot draw on our terminal, and all that it starts can be ended.
        starting = asyncio.create_task(
            asyncio.create_subprocess_shell(
                self._command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
            )
        )
        try:
            process = await asyncio.shield(starting)
        except asyncio.CancelledError:
            await _end(await starting)
            raise
        assert process.stdin and process.stdout and process.stderr
        complaints = asyncio.create_task(_tail(process.stderr))
        answer = bytearray()
        try:
            async with asyncio.timeout(self._seconds):
                process.stdin.write(request.encode(errors="replace"))
                process.stdin.close()
                while chunk := await process.stdout.read(1 << 16):
                    answer += chunk
                    if len(answer) > LONGEST_ANSWER:
                        raise ForensicsError(f"the command printed more than {size(LONGEST_ANSWER)}")
                code, said = await process.wait(), await complaints
        except BaseException as error:
            await _end(process)
            if isinstance(error, TimeoutError):
                raise ForensicsError(f"the command gave no answer in {self._seconds:g} s") from None
            raise
        if code:
            last = (said or answer.decode(errors="replace")).strip().rpartition("\n")[2]
            problem = f"the command exited with {code}: {one_line(last, 300)}".removesuffix(": ")
            raise (UnusableError if code in _NOT_RUN else ForensicsError)(problem)
        return answer.decode(errors="replace")


async def _tail(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(1 << 16):
        kept = (kept + chunk)[-4000:]
    return kept.decode(errors="replace")


async def _end(process: asyncio.subprocess.Process) -> None:
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    with suppress(TimeoutError):
        async with asyncio.timeout(1):  # its pipes close once they have been read to the end
            assert process.stdout
            await process.stdout.read()
            await process.wait()
