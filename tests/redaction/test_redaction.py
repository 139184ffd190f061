"""Secrets and personal details are masked before any byte reaches a file; look-alikes are kept."""

import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Event, EventStore, Forensics, LLMCallLogConfig, Redaction
from tests.redaction.support import bytes_beside, masked

# Made up, and put together here so that no scanner takes them for real.
BODY = "Zx81Qm47Lp02Vb93Nc56Td18Hs64Jk29Wf70Ry35"
SECRETS = {
    "ann.lee+shop@example.co.uk": "EMAIL",
    "josé@example.es": "EMAIL",
    "415-555-0132": "PHONE",
    "555-123-4567": "PHONE",
    "(415) 555-0132": "PHONE",
    "415.555.0132": "PHONE",
    "+1 415 555 0132": "PHONE",
    "+14155550132": "PHONE",
    "+44 20 7946 0958": "PHONE",
    "010-1234-5678": "PHONE",
    "4111111111111111": "CARD",
    "4111 1111 1111 1111": "CARD",
    "5500-0000-0000-0004": "CARD",
    "3782 822463 10005": "CARD",
    "378282246310005": "CARD",
    "078-05-1120": "SSN",
    "sk-" + BODY + "abcdefgh": "API_KEY",
    "sk-proj-" + BODY + "_-" + BODY: "API_KEY",
    "sk-ant-api03-" + BODY + "-" + BODY + "AA": "API_KEY",
    "AKIA" + BODY[:16].upper(): "API_KEY",
    "ghp_" + BODY[:36]: "API_KEY",
    "github_pat_11" + BODY + "_" + BODY: "API_KEY",
    "xoxb-" + "1234567890-1234567890123-" + BODY[:24]: "API_KEY",
    "AIza" + BODY[:35]: "API_KEY",
    "sk_live_" + BODY[:24]: "API_KEY",
    "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0." + BODY: "JWT",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----": "PRIVATE_KEY",
}
KEPT = [
    "run-1767225600000", "order 123456789", "1767225600", "at 1767225600123456", "#W2378156 item 4983901480",
    "12345678-1234-4123-8123-123456789012", "550e8400-e29b-41d4-a716-446655440000", "4111111111111112",
    "1234 5678 9012 3456", "0.4111111111111111", "2026-01-02T03:04:05+00:00", "192.168.100.2001",
    "112-1234567-1234567", "years 2021 2022 2023 2024", "+1767225600", "+3.14159265358", "v1.22.333",
    "git@github.com:shop/app.git", "logo@2x.png", "+@pytest.mark.slow", r"x\n@pytest.mark.slow",
    "task-runner-configuration-settings", "sk-learn-is-a-very-nice-library", "max_tokens=4096",
    "the bearer instruments", "Your password is required.", 'password = form["password"]', "password: str",
    "connect(password=password)", "api_key=os.environ", "API_KEY=$API_KEY", "http://localhost:8080/a@b",
    "Return authorization: RMA-1234", "token = tokenizer.next_token()",
]  # fmt: skip


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:12])
def test_a_secret_is_masked_alike_wherever_it_stands(secret):
    placeholder = masked(secret)
    assert re.fullmatch(rf"\[{SECRETS[secret]}:[0-9a-f]{{6}}\]", placeholder)
    for frame in (
        "line\n{}",
        "see ({}).",
        "a={}&b",
        '"{}", "{}"',
        "{} {}",
        "请联系{}谢谢",
        "{}\n{}",
        "to:\t{}",
    ):
        assert masked(frame.format(secret, secret)) == frame.format(placeholder, placeholder)


@pytest.mark.parametrize("secret", [s for s in SECRETS if s.isascii()], ids=lambda secret: secret[:12])
def test_json_inside_a_string_is_masked_and_still_parses(secret):
    inner = json.loads(masked(json.dumps({"text": f"hello\n{secret}\nbye"})))["text"]
    assert re.fullmatch(r"hello\n\[\w+:\w{6}\]\nbye", inner)


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer {}", "authorization: Basic {}", '{{"Authorization": "Token {}"}}',
        "postgres://app:{}@db.example.com:5432/shop", "redis://:{}@cache", "DB_PASSWORD={} ./run",
        "password: {}", "password = '{}'", '{{"password": "{}"}}', r'{{\"client_secret\": \"{}\"}}',
        "my password is {}.", "mysql --password {}", "curl -u admin:{} https://x", "?api_key={}&q=1",
        "aws_secret_access_key = {}", "Cookie: sid={}; theme=dark", "Config(user='a', password='{}')",
        "x-api-key: {}",
    ],
)  # fmt: skip
def test_a_credential_is_known_by_what_stands_before_it(text):
    result = masked(text.format("s3cr3tV4lue"))
    assert "s3cr3t" not in result
    assert "V4lue" not in result
    assert result.startswith(text.format("|").partition("|")[0].removesuffix("sid="))


@pytest.mark.parametrize(
    "value",
    [
        {"password": "correct horse"}, {"user": {"newPassword": "correct horse"}}, {"pwd": ["correct horse"]},
        {"headers": {"X-Api-Key": "correct horse"}}, [("Authorization", "correct horse")],
        {"credentials": {"value": "correct horse"}}, {"name": "DB_PASSWORD", "value": "correct horse"},
        {"access_token": b"correct horse"}, {"token": "correct horse"}, {"cvv": 737737737},
        {"phone": "7377377370"}, {"ssn": "737737737"}, {"card": 4111111111111111}, "call me at 7377377370",
        {"phone": 7377377370.0}, [4111111111111111.0], ("password", "Correct horse"),
        "my password is horseradish.",
        ["curl", "-u", "admin:horse"], "redis://app:Ab1/horse+Q@cache:6379", {"session_key": "horse7" * 4},
    ],
)  # fmt: skip
def test_a_field_is_masked_for_its_name(value):
    assert not re.search("horse|737737|41111111", json.dumps(masked(value)))


@pytest.mark.parametrize(
    "value",
    [
        *KEPT,
        {"input_tokens": 42, "max_tokens": 9, "order": 123456789, "epoch": 1767225600000000},
        {"next_page_token": "abc123", "password": None, "has_password": True, "secret": ""},
        {"properties": {"password": {"type": "string", "description": "The password"}}},
        [["password", "user_name"], ["python", "-u", "run.py"], ["run", "--user", "1000:1000"], 4200.0, 1e15],
        "I think my password is incorrect. See http://localhost:8080/users/@me",
        {"token": "Hello", "logprob": -0.1},
        {"phone": "Pixel 9", "smartphone": {"price": 1234567}, "tests_pass": "yes"},
    ],
    ids=str,
)
def test_a_look_alike_is_kept(value):
    assert masked(value) == value


def test_a_url_keeps_its_host():
    assert re.fullmatch(
        r"pg://app:\[PASSWORD:\w{6}\]@db.example.com/x", masked("pg://app:p@ss@db.example.com/x")
    )


def test_nothing_secret_reaches_any_file_by_any_way_in(db):
    everything = "\n".join(SECRETS)
    with Forensics("chat-ann@example.com", "bot", db, user_id="bob@example.com") as f:
        f.decision(everything, input={everything: [everything]}, reasoning=everything)
        f.llm_call(input={"messages": [{"role": "system", "content": everything}]}, output=everything)
        f.prompt_state("first")
        f.prompt_state(everything)
        f.tool_call("t", input=everything.encode(), output=ValueError(everything), call_id="bob@example.com")
        with pytest.raises(ValueError, match="ann"), f.tool("mail"):
            raise ValueError(everything)
        EventStore(db).save(
            Event("bob@example.com", "e", everything, "a", everything, {}, "", "s", "bob@example.com")
        )
        f.failure_stats()
        f.save_markdown(db.parent)
        assert len(f.events()) == 9
        on_disk = bytes_beside(db)
    assert b"[EMAIL:" in on_disk
    for secret in [*SECRETS, BODY, "ann@example", "bob@example"]:
        assert secret.encode() not in on_disk


def test_equal_values_share_a_placeholder_however_they_are_spelled():
    assert masked("Ann@Example.com") == masked("ann@example.com") != masked("bob@example.com")
    assert masked("+1 (415) 555-0132") == masked("415-555-0132") == masked({"phone": "4155550132"})["phone"]


@pytest.mark.skipif(sys.platform != "linux", reason="the key file's place is set through XDG_CONFIG_HOME")
def test_placeholders_rest_on_a_key_that_is_not_in_the_database(tmp_path, monkeypatch):
    monkeypatch.delenv("FORENSICS_REDACTION_KEY")
    script = "import agent_forensics as a; f = a.Forensics(); f.error('a@b.co'); print(f.events()[-1].action)"

    def placeholder(home):
        env = os.environ | {"XDG_CONFIG_HOME": str(tmp_path / home)}
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env)

    assert placeholder("one") == placeholder("one") != placeholder("two")
    key = tmp_path / "one/forensics-tui/redaction.key"
    assert key.stat().st_mode & 0o077 == 0
    assert key.read_bytes() not in (tmp_path / "forensics.db").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="the key file's place is set through XDG_CONFIG_HOME")
def test_processes_agree_on_a_key_when_the_home_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.delenv("FORENSICS_REDACTION_KEY")
    (tmp_path / "home").touch()  # a file, in which not even root can make a folder
    env = os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    script = "import agent_forensics as a; f = a.Forensics(); f.error('a@b.co'); print(f.events()[-1].action)"
    runs = [subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env) for _ in range(2)]
    assert runs[0] == runs[1]
    assert next(tmp_path.glob("*/redaction.key")).stat().st_mode & 0o077 == 0


def test_a_fault_of_ours_does_not_copy_the_agents_secret_into_its_log(db, caplog):
    secret = "password=" + BODY
    with EventStore(db) as store:
        store.listeners.append(lambda records: 1 / 0)
        try:
            raise ValueError(secret)
        except ValueError:
            store.save(Event("", "error", "a", "b", {}, {}, ""))
    assert "ZeroDivisionError" in caplog.text
    assert BODY not in caplog.text


def test_patterns_can_be_added_and_values_allowed():
    custom = Redaction({"ticket": r"TCK-\d+"}, allow=["PHONE", r".*@shop\.example"])
    result = masked("TCK-12 help@shop.example ann@example.com 415-555-0132", custom)
    assert re.fullmatch(r"\[TICKET:\w{6}\] help@shop.example \[EMAIL:\w{6}\] 415-555-0132", result)
    assert masked("Blue falcon", Redaction([re.compile("blue (falcon)", re.I)])).startswith("[REDACTED:")


def test_redaction_can_be_turned_off(db):
    with Forensics(db_path=db, redact=False) as f:
        f.decision("a", input={"password": "x", "to": "ann@example.com"})
        assert f.events()[0].input_data == {"password": "x", "to": "ann@example.com"}


def test_a_pattern_that_would_stall_a_backtracking_engine_is_harmless():
    assert masked("a" * 50_000 + "!", Redaction([r"(a+)+$"])) == "a" * 50_000 + "!"


def test_a_pattern_that_rescans_without_end_masks_the_rest():
    assert re.search(r"\[REDACTED:\w{6}\]$", masked("a" * 400_000 + " the end", Redaction([r"a*b|a"])))


def test_a_pattern_that_cannot_run_in_linear_time_is_refused_at_once():
    with pytest.raises(ValueError, match="lookaround"):
        Redaction([r"(?<=id )\d+"])


filler = st.text("abc xyz,.\n:=\"'[]()\\@-+019é退", max_size=12)


@given(st.lists(st.tuples(filler, st.sampled_from(list(SECRETS))), max_size=4), filler)
def test_no_surroundings_let_a_secret_through_and_masking_twice_changes_nothing(pairs, tail):
    once = masked("".join(f"{before}, {secret} ," for before, secret in pairs) + tail)
    assert not any(secret in once for _, secret in pairs)
    assert masked(once) == once


@pytest.mark.parametrize(
    "text",
    [
        "AZURE_OPENAI_KEY={}", "SECRET_KEY_BASE={}", "VAULT_TOKEN={}", "DB_PASSWORD=a,b){}", "a=1; Pwd={};",
        "<password>{}</password>", '<add key="ApiKey" value="{}"/>', "- name: DB_PASSWORD\n  value: {}",
        "password: |\n  {}", "'password' => '{}'", 'password: str = "{}"', "{{'password': b'{}'}}",
        "os.environ['API_KEY'] = '{}'", "[(b'authorization', b'Basic {}')]", "[('x-api-key', '{}')]",
        "Authorization: ApiKey {}", "auth=('bob', '{}')", "CREATE USER a WITH PASSWORD '{}'",
        "mysql -u root -p{}", "pg://a@b.co:{}@db/x", "pg%3A%2F%2Fa%3A{}%40db", "%22password%22%3A%22{}%22",
        "Bearer%20{}", '{{"token": "{}"}}', "\x1b[32mghp_{}\x1b[0m", "**Password:** {}", "Your API key is {}",
        "nvapi-{}", "1→-----BEGIN PRIVATE KEY-----\n2→{}\n3→-----END PRIVATE KEY-----",
    ],
)  # fmt: skip
def test_a_secret_is_masked_in_the_files_and_output_that_agents_read(text):
    once = masked(text.format(BODY))
    assert BODY[:8] not in once
    assert BODY[-8:] not in once
    assert masked(once) == once


@pytest.mark.parametrize(
    "value",
    [
        {"OPENAI_KEY": BODY}, {"password_confirmation": BODY}, {"Name": "DB_PASSWORD", "Value": BODY},
        {"SecretString": BODY}, {"auth": ("bob", BODY)}, ["mysql", "--password", BODY],
        "415\u2011555\u20110132", "(415)-555-0132", "415-555-0132x12", "tel:%2B14155550132",
        "12/2026 4111 1111 1111 1111", {"http.request.header.authorization": [f"Basic {BODY}"]},
    ],
    ids=ascii,
)  # fmt: skip
def test_other_spellings_are_masked(value):
    assert not re.search(f"{BODY}|0132|4111", re.sub(r"\[\w+:\w+\]", "", str(masked(value))))


@pytest.mark.parametrize(
    "value",
    [
        "lodash@4.17.21.tgz", "y = x@self.weight", "if password == expected:", "Invalid password: too short",
        "tests_pass: yes", "token = getAccessTokenFromCache();", "ORD-415-555-0132", "PWD=/home/u1",
        "docker://nginx:1.2@sha256:abc", "-----BEGIN PRIVATE KEY----- is how the file starts.",
        {"authorization": {"status": "declined", "amount": 40}}, {"authorization": "approved"},
        {"token": "USDC", "total_token": 4200, "pass": 12, "PRODUCT_KEY": 20260102},
    ],
    ids=str,
)  # fmt: skip
def test_code_and_ordinary_results_are_kept(value):
    assert masked(value) == value


@pytest.mark.parametrize("sampling", [None, LLMCallLogConfig(log_full_output_sample_rate=1)])
def test_an_address_split_across_a_streams_chunks_is_masked(db, sampling):
    with Forensics(db_path=db, llm_log=sampling) as f:

        @f.llm("m")
        def stream():
            for piece in ("Write to ann", "@exam", "ple.com now"):
                for choice, text in enumerate((piece, " no ")):
                    yield {"choices": [{"index": choice, "delta": {"content": text}}]}

        @f.tool
        def download():
            yield from (b"ann@exam", b"ple.com")

        assert list(stream())[2]["choices"][0]["delta"]["content"] == "@exam"
        list(download())
        _, answer, _, result = f.events()
    pieces = [chunk["choices"][0]["delta"]["content"] for chunk in answer.output_data["response"]]
    assert pieces[::2] == [f"Write to {masked('ann@example.com')}", "", " now"]
    assert pieces[1::2] == [" no "] * 3
    assert result.output_data == masked("ann@example.com")
