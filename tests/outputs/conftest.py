import threading

import pytest

from agent_forensics.outputs.alerts import webhook
from tests.outputs.support import Hook


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr(webhook, "BACK_OFF_SECONDS", (0.01, 0.02))
    with Hook() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.answering.set()
        server.shutdown()
