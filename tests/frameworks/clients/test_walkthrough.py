from tests.frameworks.model_server import calls, says
from tests.walkthrough import follow


def test_a_plain_agent_is_recorded_explained_and_fixed(tmp_path, model_server, monkeypatch):
    script = model_server.script(
        calls(("issue_refund", {"order_id": "A1"})),
        says("Your refund has been issued."),
        says("What was wrong with the order?"),
    )
    monkeypatch.setenv("OPENAI_BASE_URL", script.openai_url)

    follow("walkthrough-sdk.md", tmp_path)

    assert len(script.requests) == 3
    assert "gateway timeout" in (tmp_path / "order-A1.html").read_text(encoding="utf-8")
