"""What the encoder remembers of earlier calls changes its speed, and never what it stores."""

from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Event, Redaction
from agent_forensics.capture.encoder import Encoder
from agent_forensics.model.records import to_event

TEXTS = ("Hello", "Write to ann@example.org", "Long. " * 400 + "Or to bo@example.org")


def encoded(encoder, messages):
    return encoder.encode(
        Event("", "llm_call_start", "a", "llm_call", {"messages": messages}, {}, "", "s", "e")
    )


@given(
    st.lists(st.tuples(st.sampled_from(["add", "edit", "drop"]), st.integers(0, 15), st.sampled_from(TEXTS)))
)
def test_a_conversation_that_grows_shrinks_or_is_edited_is_stored_as_it_was_sent(changes):
    warm, messages = Encoder(Redaction()), [{"role": "user", "content": f"Turn {at}"} for at in range(16)]
    encoded(warm, messages)
    for change, at, text in changes:
        if change == "add":
            messages.append({"role": "tool", "content": text})
        elif change == "edit":
            messages[at % len(messages)]["content"] = text
        elif len(messages) > 1:
            del messages[-1 - at % len(messages)]
        now, fresh = encoded(warm, messages), encoded(Encoder(Redaction()), messages)

        assert (now.body, now.parts, now.digest) == (fresh.body, fresh.parts, fresh.digest)
        assert "@" not in str(to_event(now).input_data)
