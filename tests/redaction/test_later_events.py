"""A secret that one event names is masked in the later events of its session."""

import json
import random
from urllib.parse import quote

import pytest

from agent_forensics import Event, Forensics, LLMCallLogConfig
from agent_forensics.capture import session_secrets
from agent_forensics.capture.alike import is_alike
from agent_forensics.capture.encoder import encoder_for
from agent_forensics.capture.redaction import named_placeholder
from agent_forensics.recording.replaying import ReplayError
from tests.ingest.coding_support import at, claude, claude_call, claude_reply, claude_user
from tests.ingest.support import event_count, json_lines
from tests.redaction.support import bytes_beside, noise

SECRET = "hunter2-xk9"
ENV = f"DB_HOST=db\nDB_PASSWORD={SECRET}\n"
COMMAND = f"psql -h db -W {SECRET}"


def tag(secret=SECRET):
    return named_placeholder("SECRET", secret)


def restart():
    """Forgets all that a new process would not know."""
    session_secrets.secrets_for.cache_clear()
    encoder_for.cache_clear()


def assert_nowhere(db, text=SECRET):
    assert text.encode() not in bytes_beside(db)


@pytest.fixture
def f(db):
    with Forensics("s", db_path=db) as forensics:
        yield forensics


def test_it_has_the_same_placeholder_in_every_part_of_later_events(f, db, cli):
    f.tool_call("shell", {"command": "cat .env"}, ENV)
    f.tool_call("shell", {"command": COMMAND, SECRET: [f"x{SECRET}x"]}, error=ValueError(SECRET))
    f.llm_call([{"role": "user", "content": f"try {SECRET}"}], f"I used {SECRET}.", "m")
    f.decision(f"use {SECRET}", reasoning=f"as {SECRET} works")
    f.finish(SECRET)

    assert tag() in json.dumps(f.events()[1].output_data)
    assert f.events()[2].input_data["command"] == f"psql -h db -W {tag()}"
    assert_nowhere(db)
    assert cli("verify", "--db", db).exit_code == 0


@pytest.mark.parametrize(
    ("naming", "secret"),
    [
        ({"password": "Sunshine7!"}, "Sunshine7!"),
        ({"password": 'a"b\\c9/d@é'}, 'a"b\\c9/d@é'),
        ({"Authorization": f"Bearer {noise(30)}"}, noise(30)),
        ("postgres://app:s3cr3t-pw@db/shop", "s3cr3t-pw"),
        ("SMS_API_KEY=xKqPzLmWvBnRtYcD", "xKqPzLmWvBnRtYcD"),
    ],
)
def test_however_it_was_named_and_is_escaped(f, naming, secret):
    f.tool_call("read", {}, naming)
    for spelling in (secret, quote(secret, safe=""), json.dumps(secret, ensure_ascii=False)[1:-1]):
        f.user_message(f"so {spelling} it is")
        stored = f.events()[-1].input_data["content"]
        assert stored[:-6] in (f"so {named_placeholder(kind, secret)}" for kind in ("SECRET", "PASSWORD"))
        assert is_alike(stored, f"so {spelling} it is")


@pytest.mark.parametrize(
    "word", ["postgres", "changeme", "password1", "administrator", "12345678", "ab12", "my-database-secret"]
)
def test_a_password_that_is_a_common_word_stays_one_elsewhere(f, word):
    f.tool_call("login", {"password": word})
    f.user_message(f"see {word} there")
    assert f.events()[0].input_data != {"password": word}
    assert f.events()[-1].input_data["content"] == f"see {word} there"


def test_it_holds_for_each_recorder_of_the_session_and_for_no_other_session(f, db):
    for session in ("s", "warm"):  # the second time, the text's redacted form is remembered
        with Forensics(session, db_path=db) as first:
            first.llm_call([{"role": "user", "content": ENV}], "ok")
    for session, expected in (("s", tag()), ("warm", tag()), ("other", SECRET)):
        with Forensics(session, db_path=db) as later:
            later.llm_call([{"role": "user", "content": SECRET}], "ok")
            assert f'"{expected}"' in json.dumps(later.events()[-2].input_data)


def test_nothing_is_masked_with_redaction_off(db):
    with Forensics("s", db_path=db, redact=False) as f:
        f.tool_call("shell", {}, ENV)
        f.user_message(SECRET)
        assert f.events()[-1].input_data["content"] == SECRET


def test_the_chunks_of_a_stream_do_not_spell_it(f, db):
    @f.llm("m")
    def model():
        yield from ({"delta": piece} for piece in ("It is hun", "ter2", "-xk9."))

    f.tool_call("shell", {}, ENV)
    list(model())
    assert tag() in json.dumps(f.events()[-1].output_data)
    assert_nowhere(db, "-xk9")


def test_sampling_keeps_no_half_of_it_and_learns_from_what_it_leaves_out(db):
    config = LLMCallLogConfig(
        log_full_input_sample_rate=1, log_full_output_sample_rate=1, max_input_log_chars=9
    )
    with Forensics("s", db_path=db, llm_log=config) as f:
        f.llm_call([{"role": "user", "content": ENV}], f"{SECRET} is the one")
        f.llm_call([{"role": "user", "content": f"{SECRET} is the one"}], "ok")
    assert_nowhere(db, SECRET[:8])


@pytest.mark.parametrize("padding", ["", " Be brief." * 20])
def test_a_prompt_that_had_it_before_it_was_named_has_not_drifted(f, padding):
    prompt = f"Sign in as ann / {SECRET}.{padding}"
    for turn in ("one", "two"):
        f.prompt_state(prompt)
        f.llm_call({"system": prompt, "messages": [{"role": "user", "content": turn}]}, "ok", "m")
        f.tool_call("login", {"password": SECRET}, turn)
    assert not [finding for finding in f.analyse().findings() if "DRIFT" in finding.type]


def test_a_new_prompt_loses_it_and_drifts_only_when_it_changes(f, db):
    f.tool_call("shell", {}, ENV)
    for prompt in (f"Use {SECRET}", f"Use {SECRET}", f"Never use {SECRET}"):
        f.prompt_state(prompt)
    assert [event.event_type for event in f.events()[2:]] == ["prompt_state", "prompt_state", "prompt_drift"]
    assert_nowhere(db)


def test_saving_an_event_again_adds_nothing(f):
    texts = {"a": COMMAND, "b": ENV, "c": COMMAND}
    for _ in range(2):
        for key, text in texts.items():
            f.store.save(Event(at(0), "decision", "a", "note", {"text": text}, {}, "", "s", key))
    assert len(f.events()) == 3


def test_a_replay_in_another_process_matches_only_the_same_secret_and_masks_it(db):
    def run(recorder, command):
        @recorder.tool
        def shell(line):
            return ENV if line == "cat .env" else "connected"

        return shell("cat .env") and shell(command)

    with Forensics("old", db_path=db) as old:
        run(old, COMMAND)
    restart()
    with Forensics("new", db_path=db) as new, new.replay("old"):
        assert run(new, COMMAND) == "connected"
    assert new.replay_diff("old", "new")["matching"]
    assert_nowhere(db)
    with Forensics("wrong", db_path=db) as wrong, pytest.raises(ReplayError), wrong.replay("old"):
        run(wrong, COMMAND + "0")


def _chat(count):
    texts = [ENV, f"I see {SECRET}", "go on", f"Using {SECRET}"][:count]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
    return [{"session_id": "s", "messages": messages}]


def _log(count):
    return [
        {"session_id": "s", "event_id": f"e{n}", "timestamp": at(n), "operation": "tool_call"}
        | {"tool": "shell", "input": {"line": text}, "output": "ok"}
        for n, text in enumerate([ENV, COMMAND, "ls", COMMAND][:count])
    ]


def _claude(count):
    replies = [claude_reply(f"r{n}", {"type": "text", "text": f"Using {SECRET}"}) for n in range(2)]
    return claude(claude_user("go"), *claude_call(ENV, failed=False), *replies[: count // 2])


def _claude_names_it(count):
    texts = [ENV, f"Using {SECRET}"][: count // 2]
    replies = (claude_reply(f"r{n}", {"type": "text", "text": text}) for n, text in enumerate(texts))
    return claude(claude_user("go"), *replies)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("lines", [_chat, _log, _claude, _claude_names_it])
def test_a_growing_file_is_masked_and_importing_it_again_adds_nothing(lines, restarts, cli, db):
    counts = []
    for count in (2, 2, 4, 4):
        if restarts:
            restart()
        assert cli("import", "--db", db, input=json_lines(lines(count))).exit_code == 0
        counts.append(event_count(db))
    assert counts[0] == counts[1] < counts[2] == counts[3]
    assert_nowhere(db)


def test_a_dump_of_many_passwords_displaces_neither_the_first_secret_nor_the_latest(f):
    many = [f"k7-{noise(12, seed=n)}" for n in range(1000)]
    f.tool_call("shell", {}, ENV)
    f.tool_call("dump", {}, [{"password": each} for each in many])
    f.user_message([SECRET, many[500], many[-1]])
    assert f.events()[-1].input_data["content"] == [tag(), many[500], tag(many[-1])]


def test_texts_are_alike_whichever_of_their_secrets_each_has_masked():
    draw = random.Random(1)
    secrets = [SECRET, "Sunshine7!", noise(20)]
    for _ in range(200):
        words = draw.choices([*secrets, "a", " ", "[", "\n"], k=8)
        one, other = (
            "".join(tag(word) if word in secrets and draw.random() < 0.5 else word for word in words)
            for _ in range(2)
        )
        assert is_alike(one, other)
        assert not is_alike(one, other + "x")
    assert not is_alike(tag(), "hunter3-xk9")
    assert not is_alike(tag(), tag("hunter3-xk9"))
