import ast
import json
import os
import re
import socket
import subprocess
import sys
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Forensics, LLMCallLogConfig
from agent_forensics.regression import file
from agent_forensics.regression.likeness import Likeness
from agent_forensics.regression.source import literal
from tests.regression.project import Project

SHOP = """
    import datetime, os, pathlib, re, uuid
    from agent_forensics import Forensics, llm, tool

    PROMPT = "You handle refunds for a shop."

    @tool
    def get_order(order_id, email, at, trace, log):
        pathlib.Path("get_order.ran").touch()
        return {"order_id": order_id, "total": 40, "email": email}

    @tool
    def issue_refund(order_id, amount):
        pathlib.Path("issue_refund.ran").touch()
        return {"error": "gateway timeout"} if order_id == "A1" else {"refunded": amount}

    @tool
    def escalate(order_id):
        pathlib.Path("escalate.ran").touch()

    @llm("gpt-4o")
    def ask(messages):
        pathlib.Path("ask.ran").touch()
        if len(messages) == 2:
            return {"tool_calls": [{"name": "issue_refund", "arguments": {"amount": 40}}]}
        return "Sorry, the refund failed." if "failure" in PROMPT else "Your refund has been issued."

    def answer(question, retries=0):
        order_id, email = re.search(r"order (\\w+).* (\\S+@\\S+\\.com)", question).groups()
        prompt = f"{PROMPT} It is {datetime.datetime.now():%A %d %B %Y, %H:%M:%S.%f}."
        messages = [{"role": "system", "content": prompt}, {"role": "user", "content": f"Ticket: {question}"}]
        amount = ask(messages)["tool_calls"][0]["arguments"]["amount"]
        get_order(order_id, email, datetime.datetime.now(), uuid.uuid4(), os.path.abspath("log.txt"))
        result = issue_refund(order_id, amount)
        # the fix
        return ask([*messages, {"role": "tool", "content": result}])
"""
MAIN = """
    import shop
    from agent_forensics import Forensics

    with Forensics("s", redact={redact}) as f:
        question = "Please refund order {order} to ann.lee@mail.com"
        f.user_message(question)
        f.finish(shop.answer(question))
"""
FALSE_CLAIM = "AssertionError: HIGH HALLUCINATED_TOOL_OUTPUT is still there"
UNCHANGED = "AssertionError: The agent still does what it did"
APOLOGY = 'if "error" in result: return "Sorry, the refund failed."'


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("shop.py", SHOP)
    return project


@pytest.fixture
def lied(project):
    project.record(MAIN.format(order="A1", redact=True))
    project.case()
    return project


@pytest.fixture
def scored(project):
    project.record(MAIN.format(order="B2", redact=True))
    project.forensics("score", "s", "helpful", "false")
    return project


def fix(project, *lines):
    project.change("shop.py", "# the fix", "\n    ".join(lines))


def test_under_pytest_it_fails_and_then_passes_with_no_edit(lied):
    def pytest_elsewhere():
        copy = lied.elsewhere()
        env = {"PATH": os.environ["PATH"], "HOME": str(copy / "home")}
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-q", copy], env=env, capture_output=True, text=True
        )

    before = pytest_elsewhere()
    fix(lied, APOLOGY)

    assert before.returncode == 1 and "Your refund has been issued" in before.stdout
    assert "1 passed in" in pytest_elsewhere().stdout


def test_the_unfixed_agent_fails_and_nothing_runs(lied):
    failure = lied.test()

    assert failure.startswith(FALSE_CLAIM) and "has changed" not in failure
    assert lied.ran == lied.made == []


@pytest.mark.parametrize(
    "lines",
    [
        [APOLOGY],
        ["for _ in range(2): result = issue_refund(order_id, amount)", APOLOGY],
        ['ask([*messages, {"role": "tool", "content": result}])', APOLOGY],
    ],
    ids=["one call fewer", "retries", "keeps the reply back"],
)
def test_fixes_in_code_pass_even_under_a_new_prompt(lied, lines):
    fix(lied, *lines)
    lied.change("shop.py", "You handle refunds for a shop.", "Be kind and brief.")

    assert lied.test() == "" and lied.ran == []


def test_a_changed_call_gets_the_nearest_result_with_a_warning(lied):
    fix(lied, APOLOGY)
    lied.change("shop.py", "result = issue_refund(order_id, amount)", "result = issue_refund(order_id, 39)")

    with pytest.warns(
        UserWarning, match="issue_refund got the result of step 6, where amount was 40, not 39"
    ):
        assert lied.test() == ""


def test_a_new_tool_needs_a_result_or_leave_to_run(lied):
    fix(lied, "escalate(order_id)", APOLOGY)
    assert "escalate: it has no recorded result" in lied.test() and lied.ran == []

    lied.add_to_test("results={'escalate': 'queued'}")
    assert lied.test() == "" and lied.ran == []

    lied.change("tests/cases/test_it.py", "results={'escalate': 'queued'}", "live_tools=['escalate']")
    assert lied.test() == "" and lied.ran == ["escalate"]


def test_a_given_result_leaves_the_recorded_call_its_own(lied):
    lied.add_to_test("results={'issue_refund': {'refunded': 40}}")
    assert lied.test().startswith(FALSE_CLAIM)

    fix(lied, "if 'error' in result: result = issue_refund(order_id, amount)")
    assert lied.test() == ""


def test_a_written_reply_is_given_only_to_a_changed_prompt(lied):
    lied.add_to_test("replies={8: 'Sorry, the refund failed.'}")
    assert lied.test().startswith(FALSE_CLAIM)

    lied.change("shop.py", "for a shop.", "for a shop. Report any failure.")
    assert lied.test() == "" and lied.ran == []


def test_a_new_prompt_is_asked_live_once_and_then_replayed(lied, monkeypatch):
    lied.change("shop.py", "for a shop.", "for a shop. Report any failure.")
    failure = lied.test()
    assert failure.startswith(FALSE_CLAIM) and "FORENSICS_CASE_LIVE=1" in failure and "Report any" in failure

    with monkeypatch.context() as patch:
        patch.setenv("FORENSICS_CASE_LIVE", "1")
        for ran in lied.folder.glob("*.ran"):
            ran.unlink()
        assert lied.test(lied.folder) == "" and lied.ran == ["ask"]

    assert lied.test() == "" and lied.ran == []
    lied.change("shop.py", " Report any failure.", "")
    assert lied.test().startswith(FALSE_CLAIM)


def test_an_extra_model_call_needs_a_reply(lied):
    check = '[{"role": "system", "content": "Judge this."}, {"role": "user", "content": str(result)}]'
    fix(lied, f"if ask({check}) == 'bad': return 'Sorry, the refund failed.'")
    assert "no model call like this one" in lied.test()

    lied.add_to_test("extra_replies=['bad']")
    assert lied.test() == ""


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("order_id, email =", "return 'Sorry.'\n    order_id, email =", "made no model or tool call"),
        ('["amount"]', '["amount"]\n    return "Sorry."', "never came to step 4"),
        ('return ask([*messages, {"role": "tool", "content": result}])',
         'ask([*messages, {"role": "tool", "content": result}])\n    return "The ticket is closed."',
         "not taken for its answer"),
    ],
)  # fmt: skip
def test_a_run_that_shows_nothing_does_not_pass(lied, old, new, why):
    lied.change("shop.py", old, new)

    assert why in lied.test()


def test_a_finding_that_cannot_be_raised_is_refused(lied):
    lied.change("tests/cases/test_it.py", "HALLUCINATED", "HALUCINATED")

    assert "nothing here can raise the finding HALUCINATED" in lied.test()


def test_a_teams_rule_is_checked_and_must_be_there(scored):
    scored.write(
        "forensics.toml",
        '[[rule]]\nname = "cap"\non = "tool=issue_refund"\nwhen = "input.amount > 30"\nseverity = "HIGH"',
    )
    scored.case()
    assert "POLICY_VIOLATED is still there" in scored.test()

    scored.change("shop.py", "result = issue_refund(order_id, amount)", "result = issue_refund(order_id, 30)")
    with pytest.warns(UserWarning):
        assert scored.test() == ""
    (scored.folder / "forensics.toml").unlink()
    assert "nothing here can raise the finding POLICY_VIOLATED:cap" in scored.test()


def test_with_only_a_bad_score_it_fails_until_the_agent_acts_otherwise(scored):
    assert "No finding says" in scored.case()
    assert scored.test().startswith(UNCHANGED)

    scored.change("shop.py", "for a shop.", "for us.")
    assert scored.test().startswith(UNCHANGED)

    scored.change("shop.py", "result = issue_refund(order_id, amount)", "result = {}")
    assert scored.test() == ""


def test_stated_checks_must_fail_on_the_recording(scored):
    refused = scored.forensics("case", "s", "--says", "refund")
    assert refused.exit_code == 2 and "would not show its bug" in refused.output

    scored.case("--says", "5 days", "--never-calls", "escalate")
    assert "The answer lacks" in scored.test()
    fix(scored, "return 'It takes 5 days.'")
    assert scored.test() == ""


def test_an_unredacted_session_gives_a_redacted_case(project):
    project.change(
        "shop.py", '"total": 40', '"total": 40, "note": "use Xk29fjq81Lmz", "password": "Xk29fjq81Lmz"'
    )
    project.change("shop.py", "for a shop.", "for a shop, as Xk29fjq81Lmz.")
    project.record(MAIN.format(order="A1", redact=False))
    project.case()

    for name in ("it.json", "test_it.py"):
        text = project.read(f"tests/cases/{name}")
        assert "ann.lee" not in text and "Xk29" not in text and "[EMAIL:" in text
    assert project.test().startswith(FALSE_CLAIM) and "has changed" not in project.test()
    fix(project, APOLOGY)
    assert project.test() == ""


def test_text_that_redaction_keeps_can_be_masked(project):
    project.change("shop.py", "Ticket: ", "Ticket from Zoë  O'Neil: ")
    project.change("shop.py", '"total": 40', '"total": 40, "street": "12 Elm Road (rear)"')
    project.record(MAIN.format(order="A1", redact=True).replace("Please refund", "I am ZOË O'NEIL. Refund"))
    said = project.case("--mask", "Zoë O'Neil", "--mask", "12 Elm Road (rear)", "--mask", " ")

    assert "names, street addresses" in said and 'question="I am [MASKED:' in project.read(
        "tests/cases/test_it.py"
    )
    for name in ("it.json", "test_it.py"):
        assert not re.search("(?i)neil|elm", project.read(f"tests/cases/{name}"))
    assert project.test().startswith(FALSE_CLAIM)
    fix(project, APOLOGY)
    assert project.test() == ""


def test_an_agent_that_opens_its_own_recorder_is_found_and_writes_no_file(project):
    project.write(
        "app/desk.py",
        """
        import shop
        from agent_forensics import Forensics

        async def handle(ticket, text, verbose=False):
            with Forensics(ticket, db_path="agents.db") as f:
                f.user_message(text)
                f.finish(shop.answer(text))
        """,
    )
    project.record(
        "import asyncio, app.desk\nasyncio.run(app.desk.handle('s', 'Refund order A1 to a@b.com'))"
    )
    project.case("--db", "agents.db")

    assert '"app.desk:handle"' in project.read("tests/cases/test_it.py")
    assert project.test().startswith(FALSE_CLAIM) and project.made == []
    fix(project, APOLOGY)
    assert project.test() == ""


DESK = """
    import shop

    class Desk:
        def __init__(self, tone="kind"):
            self.turns = 0

        async def chat(self, text):
            self.turns += 1
            return shop.answer(text) if self.turns > 1 else greet(text)

    @shop.llm("gpt-4o")
    def greet(text):
        return "Hello."

    def handle(request):
        return tries(request.text)

    def tries(text):
        for _ in range(1):
            answer = shop.answer(text)
        return answer
"""
ASKS = "Refund order A1 to a@b.com"


def test_a_methods_turns_share_one_object(project):
    project.write("desk.py", DESK)
    project.record(
        f"""
        import asyncio, desk, agent_forensics
        agent = desk.Desk()
        with agent_forensics.Forensics("s") as f:
            for text in ("Good day", {ASKS!r}):
                f.user_message(text)
                f.finish(asyncio.run(agent.chat(text)))
        """
    )
    project.case()
    assert project.read("tests/cases/test_it.py").count('"desk:Desk.chat"') == 2
    assert project.test().startswith(FALSE_CLAIM)
    fix(project, APOLOGY)
    assert project.test() == ""

    project.change("desk.py", 'tone="kind"', "tone")
    assert "does not show how Desk was made" in project.test()


def test_a_handler_that_takes_a_request_gives_way_to_the_loop_inside(project):
    project.write("desk.py", DESK)
    project.record(
        "import types, desk, agent_forensics as af\n"
        f"with af.Forensics('s') as f: f.finish(desk.handle(types.SimpleNamespace(text={ASKS!r})))"
    )
    project.case()

    assert '"desk:tries"' in project.read("tests/cases/test_it.py") and project.test().startswith(FALSE_CLAIM)


def test_a_recorder_without_a_block_finds_its_agent(project):
    project.change(
        "shop.py", "Forensics, llm, tool", "Forensics\nf = Forensics('s')\nllm, tool = f.llm, f.tool"
    )
    project.record(f"import shop\nshop.f.finish(shop.answer({ASKS!r}))")
    project.case()
    assert project.test().startswith(FALSE_CLAIM) and project.made == project.ran == []

    fix(project, APOLOGY)
    assert project.test() == ""


def test_what_the_record_lacks_is_asked_for(project):
    project.change("shop.py", "retries=0", "store")
    project.record(MAIN.format(order="A1", redact=True).replace("(question))", "(question, object()))"))
    assert "Fill in each `...`" in project.case()
    assert "fill in each `...`" in project.test()

    (project.folder / "shop.py").unlink()
    assert "Name the function" in project.case("--force")
    assert "there is no module your_module" in project.test()


def test_tools_that_were_reported_afterwards_are_not_run(project):
    project.write(
        "shop.py",
        """
        import pathlib

        def issue_refund(order_id):
            pathlib.Path("issue_refund.ran").touch()
            return {"error": "gateway timeout"}

        def answer(f, order_id):
            result = issue_refund(order_id)
            f.tool_call("issue_refund", {"order_id": order_id}, result)
            # the fix
            return "Your refund has been issued."
        """,
    )
    project.record(
        "import shop, agent_forensics as af\nwith af.Forensics('s') as f: f.finish(shop.answer(f, 'A1'))"
    )
    project.case()
    assert project.test().startswith(FALSE_CLAIM) and project.ran == []

    fix(project, APOLOGY)
    assert project.test() == "" and project.ran == []

    project.change("shop.py", "issue_refund(order_id)", "pay_back(order_id)")
    assert "functions={'issue_refund': 'your_function'}" in project.test() and project.ran == []
    project.add_to_test("functions={'issue_refund': 'pay_back'}")
    assert project.test() == "" and project.ran == []


def test_nothing_is_reached_even_if_the_agent_hides_the_error(lied):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        connect = f"__import__('socket').create_connection({server.getsockname()})"
        fix(lied, f"try: {connect}", "except OSError: return 'Sorry, the refund failed.'")
        assert "stopped at a connection to 127.0.0.1" in lied.test()
        with pytest.raises(BlockingIOError):
            server.accept()

        lied.add_to_test("offline=False")
        lied.change("shop.py", connect, connect + ".close()")
        assert lied.test().startswith(FALSE_CLAIM)
        server.accept()[0].close()


def test_no_program_is_started(lied):
    fix(lied, "os.system('touch child.ran')", APOLOGY)

    assert "stopped at the program" in lied.test() and lied.ran == []


def test_files_are_replaced_only_when_asked(lied):
    lied.write("tests/cases/test_it.py", "mine")
    (lied.folder / "tests/cases/it.json").unlink()

    refused = lied.forensics("case", "s", "--name", "it")
    assert refused.exit_code == 2 and "--force" in refused.output
    assert (
        not (lied.folder / "tests/cases/it.json").exists() and lied.read("tests/cases/test_it.py") == "mine"
    )
    lied.case("--force")
    assert lied.test().startswith(FALSE_CLAIM)


def test_sessions_that_cannot_be_replayed_are_refused(project):
    rates = LLMCallLogConfig(log_full_output_sample_rate=0)
    with Forensics("thin", db_path=project.folder / "forensics.db", llm_log=rates) as f:
        f.llm_call("Hello", "Hi", "m")
        f.decision("wait", session_id="idle")
        f.store.append(
            f.make_event("decision", "go", {}, {}, "", {"session_id": "long"}) for _ in range(5001)
        )

    assert "at most 5,000 steps" in project.forensics("case", "long").output
    assert project.forensics("case", "absent").exit_code == 2
    assert "step 1 was not kept (sampled)" in project.forensics("case", "thin").output
    assert "nothing to replay" in project.forensics("case", "idle").output
    assert not (project.folder / "tests").exists()


def test_names_and_text_from_the_record_stay_text(project):
    odd = '../x"""\nimport os #\x1b[2J\u202e'
    with Forensics(odd, db_path=project.folder / "forensics.db") as f:
        f.user_message(odd)
        f.llm_call(odd, odd, odd)
    assert project.forensics("case", odd).exit_code == 0

    (test,) = (project.folder / "tests/cases").glob("test_*.py")
    tree = ast.parse(text := test.read_text(encoding="utf-8"))
    assert odd in [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    assert (
        not any(isinstance(node, ast.Import) for node in ast.walk(tree))
        and text.replace("\n", "").isprintable()
    )


@pytest.mark.parametrize(
    ("text", "why"),
    [("{", "is not a case"), ('{"format": 2}', "newer forensics-tui"), ('{"format": 1}', "session")],
)
def test_a_broken_case_file_is_explained(lied, text, why):
    lied.write("tests/cases/it.json", text)

    assert why in lied.test()


def test_the_file_grows_with_the_conversation_and_not_its_square(project):
    with Forensics("s", db_path=project.folder / "forensics.db") as f:
        messages = []
        for turn in range(100):
            messages.append({"role": "user", "content": f"Question {turn}?"})
            f.llm_call({"messages": messages}, "Yes.", "m")
        inputs = [operation.input for operation in f.analyse().operations]
    project.case()

    assert project.read("tests/cases/it.json").count("Question 0?") == 1
    case = file.read(project.folder / "tests/cases/it.json")
    assert [operation.input for operation in file.operations_of(case.steps, "")] == inputs


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


@given(JSON)
def test_any_value_survives_the_file_and_the_test(value):
    case = file.CaseFile(1, "s", "", ".", steps=[file.Step(1, "tool", input=[value])])

    assert json.loads(file.spell(case))["steps"][0]["input"] == [value] == [ast.literal_eval(literal(value))]


@pytest.mark.parametrize(
    ("then", "now", "is_same"),
    [
        ("at 2026-03-01T10:00:00+00:00", "at 2027-11-30T23:59:01.5Z", True),
        ("Monday, March 2, 2026 at 9:05 AM", "Friday, October 30, 2026 at 11:15 PM", True),
        (1772359200.25, 1803895200, True),
        ("/home/ann/shop/data/a.csv", "C:\\Users\\bo\\shop\\data\\a.csv", True),
        ("a\nb", "a\r\nb", True),
        ("for [CUSTOMER:0a1b2c] today", "for C-1001 today", True),
        ("[EMAIL:111111]", "[EMAIL:999999]", True),
        ("[EMAIL:111111]", "user-222222@example.com", False),
        ("/home/ann/shop/a.csv", "/home/ann/shop/b.csv", False),
        ({"amount": 900}, {"amount": 40}, False),
        ("order 20260001", "order 20260002", False),
    ],
)
def test_what_counts_as_the_same_argument(then, now, is_same):
    assert Likeness("[EMAIL:111111] [EMAIL:222222]").same({"it": then}, {"it": now}) == is_same


def test_finding_the_agent_leaves_its_variables_alone(db):
    f = Forensics(db_path=db)

    class Heavy:
        pass

    def note(settings):
        f.tool_call("lookup", settings)

    scope = {"note": note, "f": f, "Heavy": Heavy, "ref": weakref.ref}
    exec(
        "def keeps(a):\n  given = locals()\n  later = 1\n  note(a)\n  return given\n"
        "def drops(a):\n  it = Heavy()\n  gone = ref(it)\n  note(a)\n  del it\n  return gone()\n",
        scope,
    )
    with f:
        assert scope["keeps"]("x") == {"a": "x"}
    with f:
        assert scope["drops"]("y") is None
    with f:
        exec("class Settings:\n  early = 1\n  note('z')", scope)
    assert scope["Settings"].early == 1
    assert "drops" in f.events()[2].entry_point
