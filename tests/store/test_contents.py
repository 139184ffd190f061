import random

from agent_forensics import Forensics
from agent_forensics.store import contents
from agent_forensics.store.reader import Reader


def test_conversations_read_back_whole_in_any_order_however_little_is_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_LEAST_ROOM", 3000)
    monkeypatch.setattr(contents, "_LONG_RUN", 4)
    rng, history, sent = random.Random(1), [], []
    with Forensics(db_path=tmp_path / "f.db") as f:
        for turn in range(150):
            history += [{"role": "user", "content": f"message {turn}.{n}"} for n in range(rng.randint(1, 3))]
            first = rng.choice([0, 0, 0, rng.randrange(len(history))])
            sent.append(
                history[first : rng.choice([None, None, first + 9])] + history[:1] * rng.randint(0, 1)
            )
            f.llm_call(input={"messages": sent[-1]}, output="ok")
    reader, cache = Reader(tmp_path / "f.db"), contents.ContentCache()
    for _ in range(200):
        first, count = rng.randrange(150), rng.randint(1, 20)
        events = reader.select("seq > ? AND event_type = 'llm_call_start'", (2 * first,), cache, count)
        assert [event.input_data["messages"] for event in events] == sent[first : first + count]
        events[0].input_data["messages"].clear()  # each event has a list of its own
    reader.close()
