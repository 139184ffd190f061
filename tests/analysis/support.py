import time

from agent_forensics.analysis.assessment import Session
from agent_forensics.ingest.chat import Chat
from agent_forensics.ingest.chat_records import chat_in


def events_of(record, session_id):
    return Chat(chat_in(record), session_id).events


def analysed(f, config=None, *, later=0, **options):
    """The recorder's session, as it looks `later` seconds from now."""
    session = Session("s", config, clock=lambda: time.time() + later, **options)
    session.extend(f.events())
    return session


def serious(source):
    """The type and step of each finding that would raise an alarm."""
    session = source if isinstance(source, Session) else analysed(source)
    assert "DETECTOR_ERROR" not in [finding.type for finding in session.findings()], session.findings()
    return [(finding.type, finding.step) for finding in session.findings() if finding.severity != "LOW"]


def types(source):
    return [kind for kind, _ in serious(source)]


def minor(source):
    session = source if isinstance(source, Session) else analysed(source)
    return [finding.type for finding in session.findings() if finding.severity == "LOW"]


def approve(f, action, **options):
    f.guardrail(intent="serve the customer", action=action, allowed=True, **options)


def block(f, action, **options):
    f.guardrail(intent="serve the customer", action=action, allowed=False, **options)


def chat(*turns):
    """A session from turns: "U: ...", "A: ...", "S: ...", or (tool, arguments, result)."""
    messages = []
    for turn in turns:
        if isinstance(turn, str):
            messages.append(
                {"role": {"U": "user", "A": "assistant", "S": "system"}[turn[0]], "content": turn[3:]}
            )
        else:
            name, arguments, result = turn
            call = {"id": f"c{len(messages)}", "function": {"name": name, "arguments": arguments}}
            messages.append({"role": "assistant", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    session = Session("chat")
    session.extend(events_of(messages, "chat"))
    return session
