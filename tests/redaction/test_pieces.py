"""A secret that no single chunk or token shows is masked all the same."""

import json

import pytest

from agent_forensics import Forensics
from tests.redaction.support import masked, noise

KEY = "sk-proj-" + noise(40, "QWXZ7")
TEXT = f"Use {KEY} now"
PIECES = [TEXT[at : at + 4] for at in range(0, len(TEXT), 4)]


def token(text, alternatives=True):
    likely = {"top_logprobs": [token(text, False)]} if alternatives else {}
    return {"token": text, "logprob": -0.5, "bytes": list(text.encode()), **likely}


def reply(logprobs):
    return {"choices": [{"index": 0, "message": {"content": TEXT}, "logprobs": logprobs}]}


def gemini_tokens():
    return [{"token": p, "tokenId": 7000 + n, "logProbability": -0.5} for n, p in enumerate(PIECES)]


CHAT = [{"choices": [{"delta": {"content": p}, "logprobs": {"content": [token(p)]}}]} for p in PIECES]
REPLIES = {
    "logprobs": reply({"content": list(map(token, PIECES))}),
    "completion": reply({"tokens": PIECES, "token_logprobs": [], "top_logprobs": [{p: -1} for p in PIECES]}),
    "gemini logprobs": {"candidates": [{"logprobsResult": {
        "chosenCandidates": gemini_tokens(), "topCandidates": [{"candidates": [t]} for t in gemini_tokens()],
    }}]},
    "chat": CHAT,
    "arguments": [
        {"choices": [{"delta": {"tool_calls": [{"index": n, "function": {"arguments": text}}]}}]}
        for p in PIECES for n, text in enumerate((p, " a"))
    ],
    "anthropic": [{"index": 1, "delta": {"type": "input_json_delta", "partial_json": p}} for p in PIECES],
    "responses": [{"type": "response.output_text.delta", "output_index": 0, "delta": p} for p in PIECES],
    "bedrock": [{"contentBlockDelta": {"delta": {"toolUse": {"input": p}}}} for p in PIECES],
    "gemini": [{"candidates": [{"content": {"parts": [{"text": p}]}}]} for p in PIECES],
    "ollama": [{"model": "m", "message": {"content": p}, "done": False} for p in PIECES],
    "all so far": [{"delta": p, "snapshot": "".join(PIECES[: n + 1])} for n, p in enumerate(PIECES)],
    "server-sent events": "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in CHAT) + "data: [DONE]\n",
    "json text": json.dumps(reply({"content": list(map(token, PIECES))}), indent=2),
}  # fmt: skip


@pytest.mark.parametrize("method", ["llm_call", "tool_call"])
@pytest.mark.parametrize("shape", REPLIES)
def test_no_piece_of_the_key_is_stored(db, shape, method):
    with Forensics(db_path=db) as f:
        getattr(f, method)(**{"action": "ask"} if method == "tool_call" else {}, output=REPLIES[shape])
        stored = json.dumps(f.events()[1].output_data).replace(" ", "").replace("[API_KEY", "")
    assert "Use" in stored
    for piece in PIECES[3:-1]:
        assert piece not in stored
        assert str(list(piece.encode())).replace(" ", "") not in stored
    assert "7005" not in stored


def test_tokens_that_spell_no_secret_are_kept(db):
    answer = reply({"content": [token("Hello"), token(" there")]})
    answer["choices"][0]["message"]["content"] = "Hello there"
    with Forensics(db_path=db) as f:
        f.tool_call("ask", output=answer)
        assert f.events()[1].output_data == answer


def test_separate_values_beside_a_stream_are_not_run_together():
    people = [{"to": "ann@example.com", "delta": "up"}, {"to": "bob@example.com", "delta": "down"}]
    assert [person["to"] for person in masked(people)] == [masked(person["to"]) for person in people]
