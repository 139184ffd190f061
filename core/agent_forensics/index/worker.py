"""The program of a worker process. Its job comes on stdin, and it ends as soon as that is closed."""

import gc
import os
import pickle
import sys
import threading
from typing import BinaryIO

from agent_forensics.index.cache import SessionCache
from agent_forensics.index.derived import DerivedIndex
from agent_forensics.index.sessions import SessionIndex
from agent_forensics.index.workers import Job
from agent_forensics.store.reader import Reader


def main() -> None:
    # On Windows, loading a library can hang while another thread is reading the standard input itself.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    job: Job = pickle.load(pipe)
    threading.Thread(target=_end_with, args=[pipe], daemon=True).start()
    if job.background and sys.platform != "win32":
        os.nice(15)
    gc.freeze()
    gc.set_threshold(50_000)  # analysis makes many objects and hardly any cycles
    cache = SessionCache(Reader(job.evidence), job.config, priced=True)
    first, *along = indexes = [_index(name, cache) for name in job.indexes]
    for index in indexes:
        index.sidecar.join(job.indexes[index.name])
    first.work_off(job.ceiling, job.owner, *along)


def _index(name: str, cache: SessionCache) -> DerivedIndex:
    if name == "sessions":
        return SessionIndex(cache)
    from agent_forensics.index.operations import OperationIndex

    return OperationIndex(cache)


def _end_with(pipe: BinaryIO) -> None:
    pipe.read()
    os._exit(0)


if __name__ == "__main__":
    main()
    os._exit(0)  # closing a sidecar would make the others wait
