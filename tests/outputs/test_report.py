import json
import os
import re
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import pytest
import typst
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agent_forensics import Event, Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.outputs.report import (
    as_markdown,
    as_pdf,
    incident_report,
    integrity,
    render,
    session_report,
)
from agent_forensics.triage.incidents import set_state
from agent_forensics.triage.notes import add_note, set_bookmark
from tests.outputs.support import NO_CONTENT, everywhere, false_claim, healthy, shop

HOSTILE = [
    "a|b\nc",
    "``` `x` ````",
    "<script>alert(1)</script><img src=x onerror=y>",
    "![](http://example.com/a.png) [x](javascript:1) www.example.com",
    '=1+1 #read("secret") *b* _i_ ~~s~~ &lt; \\',
    "\x1b[2Jdone\rOK \u202e see [/tmp] [",
]
MARKUP = [*'\\`*_[]()<>|~&#!$@:;.-+= \n1aé"“', "http://a.io", "www.a.io", "a@b.io", "&lt;", "[A:123abc]"]
GFM = MarkdownIt("gfm-like")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def report_of(db, name, **options):
    with Casefile(db) as casefile:
        return session_report(casefile, casefile.session(name), **options)


def markdown(db, name, **options):
    return render(report_of(db, name, **options), "md").decode()


def section(text, title):
    return text.split(f"\n## {title}\n")[1].split("\n## ")[0]


def pdf_text(report, monkeypatch):
    """The words that typst lays out, read back from a second pass over the same template and data."""
    compile, shown = typst.compile, []

    def spy(source, **options):
        if "sys_inputs" in options:
            marked = b"#show text: it => [#it#metadata(it.text)]\n" + source
            shown.extend(
                json.loads(typst.query(marked, "metadata", "value", sys_inputs=options["sys_inputs"]))
            )
        return compile(source, **options)

    with monkeypatch.context() as patch:
        patch.setattr(typst, "compile", spy)
        assert render(report, "pdf").startswith(b"%PDF-")
    return "".join(shown).replace("\u200b", "")


def test_it_opens_with_the_verdict_the_story_the_cause_and_the_remedy(db):
    text = markdown(shop(db), "failed")
    assert text.startswith("# Session report: Please refund order A1.\n\n> **FAILED.** Said “Your refund has")
    assert re.findall("^## (.*)", text, re.M)[:6] == [
        "What happened", "Likely cause", "What to do", "Claims", "Findings", "Conversation",
    ]  # fmt: skip
    story = section(text, "What happened")
    assert "**Step 1: User** Please refund order A1." in story
    assert "**Step 3: Tool** issue_refund A1 → card declined" in story
    assert "**Step 3:**" in section(text, "Likely cause")
    assert "False claim, at step 5" in section(text, "Findings")
    assert "**Session:** failed" in text
    assert not re.search("[A-Z]+_[A-Z]+|A guess", text)
    assert "not a statement of legal or regulatory compliance" in text


def test_drift_guardrails_agents_tools_and_cost_each_have_their_part(db):
    with Forensics("s", "planner", db) as f:
        f.prompt_state("Be kind.\nAsk before any refund.")
        f.prompt_state("Be kind.\nResolve it in one reply.")
        f.llm_call(
            output="Over to billing.", model="own-model", input_tokens=100, output_tokens=7, cost_usd=0.25
        )
        f.handoff("billing", reasoning="It is about money")
        f.guardrail(
            "close the ticket", "issue_refund", allowed=False, reason="over the limit", agent_id="billing"
        )
        f.tool_call(
            "issue_refund", input={"amount": 900}, output="done", agent_id="billing", duration_ms=1500
        )
        text = f.report()
    assert "- Ask before any refund.\n+ Resolve it in one reply." in section(text, "Prompt drift")
    assert re.search(r"blocked, then done .*close the ticket.*over the limit", section(text, "Guardrails"))
    assert "planner → billing: It is about money" in section(text, "Agents and handoffs")
    assert re.search(r"issue_refund +\| +1 \| +0 \| +1.5 s", section(text, "Tool use"))
    assert re.search(r"own-model +\| +1 \| +100 \| +7 \| \$0.25", section(text, "Tokens and cost"))
    assert "█" in section(text, "Timeline")


@pytest.mark.parametrize("verdict", ["failed", "warning", "ok"])
def test_every_format_and_verb_gives_the_same_verdict(db, cli, verdict, monkeypatch):
    def printed(*arguments):
        return cli(*arguments, "--db", db).stdout

    shop(db)
    word = "UNFLAGGED" if verdict == "ok" else verdict.upper()
    assert f"> **{word}.**" in printed("report", verdict)
    assert f'<span class="badge">{word}</span>' in printed("report", verdict, "--format", "html")
    assert json.loads(printed("report", verdict, "--format", "json"))["verdict"] == verdict
    report = report_of(db, verdict)
    assert f"{report.front.title}{word}" in pdf_text(report, monkeypatch)
    assert printed("show", verdict).startswith(word)
    assert json.loads(printed("explain", verdict, "--json"))["verdict"] == verdict
    listed = {row["session_id"]: row for row in json.loads(printed("sessions", "--json"))}
    checked = {row["session_id"]: row for row in json.loads(printed("check", "--json"))["sessions"]}
    assert listed[verdict]["verdict"] == checked[verdict]["verdict"] == verdict
    assert checked[verdict]["passed"] == (verdict != "failed")


@pytest.mark.parametrize("kind", ["session", "incident"])
@pytest.mark.parametrize("text", HOSTILE)
def test_recorded_text_stays_text(db, text, kind):
    with Forensics(text, text, db) as f:
        everywhere(f, text)
        report = session_report(f.casefile, f.analyse())
        if kind == "incident":
            report = incident_report(f.casefile, f.classify()[-1]["fingerprint"])
    raw, html = (render(report, format).decode() for format in ("md", "html"))
    for page in (Page(GFM.render(raw)), Page(html)):
        assert not {tag for tag, _ in page.tags} & {"script", "img", "em", "s", "iframe", "link"}
        assert all(attributes.get("href", "#").startswith("#") for _, attributes in page.tags)
        assert not re.search("[\x1b\r\u202e]", page.text)
        assert text.split("\n")[0].split("\u202e")[-1] in page.text
    headings = [tag for tag, _ in Page(GFM.render(raw)).tags if tag in ("h1", "h2")]
    assert len(headings) == html.count("<h2>") + 1


def test_recorded_text_stays_text_in_a_pdf(db, monkeypatch):
    with Forensics("s", db_path=db) as f:
        everywhere(f, HOSTILE[4])
    assert HOSTILE[4] in pdf_text(report_of(db, "s"), monkeypatch)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(MARKUP), max_size=8).map("".join))
def test_any_text_reads_back_from_markdown_as_it_was(text):
    escaped, plain = as_markdown._text(text), " ".join(text.split())
    for frame, tags in (("{}", {"p"}), ("# {}", {"h1"}), ("|{} |\n|-|", {"table", "thead", "tr", "th"})):
        page = Page(GFM.render(frame.format(escaped)))
        assert page.text.strip() == plain
        assert {tag for tag, _ in page.tags} <= {*tags, "code"}


def test_the_page_loads_nothing_and_its_links_lead_somewhere(db):
    html = render(report_of(shop(db), "failed"), "html").decode()
    tags = [attributes for _, attributes in Page(html).tags]
    assert not re.search(r"https?:|url\(|@import|src=", html)
    links = {tag["href"][1:] for tag in tags if "href" in tag}
    assert "step-3" in links
    assert links <= {tag.get("id") for tag in tags}


def test_a_long_session_shows_the_steps_around_its_findings_and_the_rest_on_request(db):
    with Forensics("long", db_path=db) as f:
        for n in range(600):
            f.tool_call("read_page", input={"page": f"page-{n}."}, output={"words": n})
            if n == 300:
                false_claim(f)
    short, full = markdown(db, "long"), markdown(db, "long", full=True)
    timeline = section(short, "Timeline")
    assert len(timeline.splitlines()) < 35
    assert all(
        shown in timeline for shown in ("page-0.", "page-301.", "issue_refund", "page-599.", "rows not shown")
    )
    assert "page-150." not in short
    assert "--full" in timeline
    assert all(f"page-{n}." in full for n in range(600))


def test_many_findings_are_counted_and_sampled(db):
    with Forensics("s", db_path=db) as f:
        for n in range(40):
            f.tool_call("delete_db", input={"name": f"db{n}"}, output="ok")
        text, data = f.report(), json.loads(f.report(format="json"))
    assert re.search(r"Missing approval\*\* delete_db", section(text, "Findings"))
    assert text.count("### HIGH") < 13 < 40 <= len(data["findings"])
    assert "more findings" in text


def test_a_coding_session_has_its_claims_its_diffs_and_its_conversation(cli, db):
    cli("demo", "--db", db)
    text = cli("report", "fix-48128", "--db", db, "--note", "Do not merge.\nSee step 35.").stdout
    assert "Do not merge.  \n> See step 35." in section(text, "Investigator’s notes")
    assert re.search(r"Contradicted .*All tests pass.*Step 31", section(text, "Claims"))
    changes = section(text, "Changes")
    assert "No tests were run after the last edit, at step 35" in changes
    assert "`shop/coupons.py`: edited, +1 −1, not tested since" in changes
    assert "+         paid += order.shipping" in changes
    assert section(text, "Conversation").count("to refund only the returned items. All tests pass.") == 1
    assert "## Likely cause" not in text  # it would only repeat the summary
    assert "4 reads" in section(text, "Timeline")


def test_a_long_conversation_keeps_its_ends_and_a_noted_step_is_never_left_out(db):
    with Forensics("s", db_path=db) as f:
        for n in range(120):
            f.user_message(f"Question {n}?")
            f.llm_call(output=f"Reply {n}." + " And more." * 900 * (n == 60))
        add_note(f.casefile, f.analyse(), 182, "Here")
    short, full = markdown(db, "s"), markdown(db, "s", full=True)
    talk = section(short, "Conversation")
    assert all(part in talk for part in ("Question 0?", "Reply 119.", "224 messages not shown"))
    assert section(short, "Noted steps").count("And more.") == 900
    assert all(f"Reply {n}." in section(full, "Conversation") for n in range(120))


def test_huge_values_are_cut_and_a_data_uri_gives_its_type_and_size(db):
    with Forensics("s", db_path=db) as f:
        f.tool_call(
            "delete_db", input={"scan": "data:image/png;base64," + "QUJD" * 250_000}, output="word " * 100_000
        )
        text = f.report()
    assert len(text) < 10_000
    assert "image/png, 750.0 kB" in text
    assert "characters not shown" in text


def test_odd_outputs_and_an_empty_session_still_give_reports(db):
    with Forensics("s", db_path=db) as f:
        assert "Nothing has been recorded" in f.report()
        f.add_pattern(lambda events: [{"type": "ODD", "severity": "HIGH", "evidence": {(1, 2): object()}}])
        for output in (0, [], False):
            f.tool_call("count", output=output)
        f.llm_call(output=None)
        f.llm_call(output=[{"type": "text", "text": "in parts"}])
        f.finish({"a": 1})
        f.store.save(Event("no time", "custom_type", "", "", None, None, "", "s"))
        assert "in parts" in f.report()
        assert json.loads(f.report(format="json"))["findings"][0]["type"] == "ODD"
        assert Path(f.save_pdf(db.parent)).stat().st_size


def test_a_missing_font_is_reported_and_its_characters_are_not_lost(db, monkeypatch, caplog):
    monkeypatch.setattr(as_pdf, "_fonts", lambda: typst.Fonts(include_system_fonts=False))
    with Forensics("s", db_path=db) as f:
        f.user_message("Привет 退款")
    report = report_of(db, "s")
    text = pdf_text(report, monkeypatch)
    assert "Привет <U+9000><U+6B3E>" in text
    assert "2 characters" in report.warnings[0]
    assert report.warnings[0] in text
    assert report.warnings[0] in caplog.text


def test_a_pdf_too_long_to_lay_out_is_refused_with_a_way_round(db, cli, monkeypatch):
    monkeypatch.setattr(as_pdf, "MAX_ROWS", 3)
    result = cli("report", "failed", "--format", "pdf", "--db", shop(db))
    assert (result.exit_code, "use HTML" in result.stderr) == (2, True)


def test_it_says_what_was_redacted_and_sampled(db):
    with Forensics("s", db_path=db, llm_log=NO_CONTENT) as f:
        f.user_message("I am ann@example.com, yes ann@example.com, not bob@example.com")
        f.llm_call(input={"messages": [{"role": "user", "content": "hello"}]}, output="hi")
        about = section(f.report(), "About this evidence")
    assert "2 email" in about
    assert "**Sampled:**" in about


def test_notes_and_states_appear_and_a_false_alarm_leaves_the_verdict(db):
    with Casefile(shop(db)) as casefile:
        session = casefile.session("failed")
        add_note(casefile, session, 3, "The gateway was down <b>all</b> day")
        set_bookmark(casefile, session, 5)
        set_state(casefile, fingerprint := session.findings()[0].fingerprint, "acknowledged", "Ticket 42")
        text = markdown(db, "failed")
        set_state(casefile, fingerprint, "false_alarm")
    notes = section(text, "Investigator’s notes")
    assert re.findall("^## (.*)", text, re.M)[:3] == ["Investigator’s notes", "Noted steps", "What happened"]
    assert "**On step 3**\n> \n> The gateway was down &lt;b>all&lt;/b> day" in notes
    assert "marked acknowledged**\n> \n> Ticket 42" in notes
    noted = section(text, "Noted steps")
    assert re.findall("^### (.*)", noted, re.M) == ["Step 3: tool issue_refund", "Step 5: answer"]
    assert '{"error": "card declined"}' in noted
    assert "**State:** acknowledged" in text
    after = markdown(db, "failed")
    assert "**FAILED.**" not in after
    assert "Marked as false alarms" in after


def test_the_chain_is_checked_for_each_report_and_a_break_is_on_the_first_page(db):
    with Casefile(shop(db)) as casefile:
        about = section(markdown(db, "ok"), "About this evidence")
        assert "Intact. Its head is" in about
        assert casefile.head().link in about
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE events SET body = replace(body, 'declined', 'accepted')")
    assert "Evidence altered" in section(markdown(db, "ok"), "Warning")


def test_on_a_huge_file_it_says_which_part_of_the_chain_it_checked(db, monkeypatch):
    monkeypatch.setattr(integrity, "_ALWAYS_CHECKED", 2)
    assert "Intact from event 8 of the file on" in markdown(shop(db), "ok")
    assert "Intact. Its head" in markdown(db, "failed")


def test_a_chain_whose_key_is_missing_is_said_to_be_unchecked(db):
    with Forensics("s", db_path=db, chain_key="a key") as f:
        healthy(f)
    about = section(markdown(db, "s"), "About this evidence")
    assert "Not checked" in about
    assert "Intact" not in about


def test_an_incident_report_spans_its_sessions(db, cli):
    for order in ("A1", "A2", "A3"):
        with Forensics(f"order-{order}", "billing", db) as f:
            f.tool_call("delete_db", output="ok")  # as severe, and earlier, but another incident
            false_claim(f, order)
            fingerprint = next(
                x["fingerprint"] for x in f.classify() if x["type"] == "HALLUCINATED_TOOL_OUTPUT"
            )
    with Casefile(db) as casefile:
        set_state(casefile, fingerprint, "acknowledged", "Gateway team informed")
        assert render(incident_report(casefile, fingerprint), "pdf").startswith(b"%PDF-")
    text = cli("report", "--incident", fingerprint[:6], "--db", db).stdout
    assert "3 times in 3 sessions" in text
    assert all(f"order-A{n}" in section(text, "Occurrences") for n in (1, 2, 3))
    assert "issue_refund failed" in section(text, "Likely cause").split("\n")[1]
    assert "Missing approval (delete_db), in 3 of the 3 sessions" in text
    assert "Gateway team informed" in text


def test_every_session_name_gets_a_private_file_of_its_own_inside_the_folder(db, tmp_path):
    folder = tmp_path / "not" / "yet"
    names = [
        "a/b",
        "a-b",
        "a_b",
        "a\\b",
        "A-B",
        "../x",
        "..",
        "/etc/x",
        "x" * 300,
        "x" * 301,
        "退款",
        "nul\0",
    ]
    paths = []
    for name in names:
        with Forensics(name, db_path=db) as f:
            f.decision("look")
            paths.append(Path(f.save_markdown(folder)))
    assert sorted(folder.iterdir()) == sorted(paths)
    assert len({path.name.lower() for path in paths}) == len(names)
    assert paths[1].name == "forensics-report-a-b.md"
    if os.name == "posix":
        assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}


def test_the_format_follows_the_file_name_and_evidence_is_never_overwritten(db, cli, tmp_path):
    before = shop(db).read_bytes()
    assert cli("report", "ok", "--db", db, "-o", tmp_path / "r.HTML").exit_code == 0
    assert (tmp_path / "r.HTML").read_text("utf-8").startswith("<!doctype html>")
    cli("report", "ok", "--db", db, "-o", f"{tmp_path}/new/")
    assert (tmp_path / "new" / "forensics-report-ok.md").exists()
    for verb in (
        ("report", "ok", "-o"),
        ("export", "-o"),
        ("export", "-f", "csv", "-o"),
        ("check", "--junit"),
    ):
        for target in (db, f"{db}-wal"):
            result = cli(*verb, target, "--db", db)
            assert (result.exit_code, "never overwritten" in result.stderr) == (2, True)
    assert db.read_bytes() == before
