"""Python imports this at start-up, as `forensics run` puts its folder on PYTHONPATH.

Any Python 3 may get here, with or without the library, so it keeps to old syntax.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Lender:
    """Lends the few packages that recording needs to an environment that lacks them."""

    def __init__(self, folders: "dict[str, str]") -> None:
        self._folders = folders

    def find_spec(self, name: str, *_: object) -> "Any":
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


def _record() -> None:
    import json
    from importlib.machinery import EXTENSION_SUFFIXES

    run = json.loads(os.environ["FORENSICS_RUN"])
    if run["abi"] == EXTENSION_SUFFIXES[0]:
        sys.meta_path.append(_Lender(run["packages"]))
    try:
        from agent_forensics.launched.inside import prepare
    except ImportError:
        if not os.environ.get("FORENSICS_RUN_BEGUN"):  # else it is only some program that the agent runs
            sys.stderr.write(run["cannot"].replace("PYTHON", sys.executable) + "\n")
    else:
        prepare(run)


def _step_aside() -> None:
    """Leaves the path as it would have been, and runs the `sitecustomize` that this one hides."""
    here = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    try:
        _step_aside()  # first, since it may add to the path
    finally:
        if os.environ.get("FORENSICS_RUN"):
            _record()
