import json
import re
import unicodedata
from pathlib import Path
from urllib.parse import quote

import pytest

from agent_forensics import Forensics
from agent_forensics.outputs.report import incident_report, masked, render, session_report
from agent_forensics.triage.notes import add_note
from tests.outputs.support import everywhere, false_claim
from tests.outputs.test_report import pdf_text

NAME = "Zoë Quixotl"
TRACES = re.compile(r"(?i)zoe|zoë|zo\\+u00eb|zo%c3|quix|xotl")
SPELLINGS = [
    NAME, "ZOË QUIXOTL", "zoe_quixotl_77", "ZoeQuixotl", "/home/zoe.quixotl/a.py", "Zoë\n  Quixotl",
    json.dumps({"to": f"\n{NAME}"}), unicodedata.normalize("NFD", NAME), "**Zoë** Quixotl", quote(NAME),
]  # fmt: skip


def busy(f, text):
    everywhere(f, text)
    f.tool_call("Write", input={"file_path": f"{text}.py", "content": f"a = {text!r}\n"}, output="Created")
    f.tool_call("shell", input={"command": f"pytest {text}"}, output={"output": "1 failed", "exit_code": 1})
    f.tool_call("send_email", input={"to": text}, output=f"Sent to {text}")
    f.finish(f"All tests pass for {text}.")
    f.score("solved", False, comment=text)
    f.add_pattern(lambda events: [{"type": "ODD", "severity": "HIGH", "step": 2, "evidence": {text: [text]}}])
    add_note(f.casefile, f.analyse(), 2, text)


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_name_is_gone_from_every_part_of_every_format(db, text, monkeypatch):
    with Forensics(text, text, db, tags={"customer": text}) as f:
        busy(f, text)
        plain = session_report(f.casefile, f.analyse(), note=text, full=True)
        incident = incident_report(f.casefile, f.classify()[-1]["fingerprint"], note=text)
    assert TRACES.search(render(plain, "md").decode())
    for report in (masked(plain, [NAME]), masked(incident, [NAME])):
        for format in ("md", "html", "json"):
            assert not TRACES.findall(render(report, format).decode()), format
    report = masked(plain, [NAME])
    assert (report.verdict, report.warnings, TRACES.findall(report.id)) == (plain.verdict, [], [])
    assert json.loads(render(report, "json")).keys() == json.loads(render(plain, "json")).keys()
    if text == NAME:
        words = pdf_text(report, monkeypatch)
        assert "[MASKED-1]" in words and not TRACES.findall(words)


@pytest.mark.parametrize("shift", range(0, 21, 3))
def test_a_name_that_a_cut_goes_through_leaves_no_piece(db, shift):
    text = "-" * shift + "Quixotlwyvern is in, " * 120
    with Forensics("s", db_path=db) as f:
        busy(f, text)
        for format in ("md", "json"):
            assert not re.findall(
                r"(?i).{0,20}(?:quix|vern).{0,9}", f.report(format=format, mask=["Quixotlwyvern"])
            )


def test_a_short_name_spoils_no_other_word_and_no_key(db):
    with Forensics("s", db_path=db) as f:
        f.user_message("Eve never asked. See eve_7, getEve and EVE.")
        false_claim(f)
        data = json.loads(f.report(format="json", mask="Eve"))
        assert "Eve never" in f.report()
    assert data["title"].startswith("[MASKED-1] never asked.")
    assert "[MASKED-1]_7, get[MASKED-1] and [MASKED-1]." in json.dumps(data)
    assert data["findings"][0]["severity"] == "HIGH"


def test_a_first_name_goes_too_but_not_a_word_that_only_resembles_it(db):
    with Forensics("s", db_path=db) as f:
        f.user_message("I am Bill Long")
        f.finish("Thanks, Bill. Billing will not take long.")
        with pytest.warns(UserWarning, match="Still there by itself"):
            assert "Thanks, [MASKED-1]. Billing will not take long." in f.report(
                format="html", mask=["Bill Long"]
            )


def test_a_name_across_the_changed_words_of_a_prompt_and_a_number_in_evidence(db):
    with Forensics("s", db_path=db) as f:
        f.prompt_state("Serve /home/quixotl well.")
        f.prompt_state(f"Serve {NAME} well.")
        f.add_pattern(lambda events: [{"type": "ODD", "severity": "LOW", "evidence": {"account": [48213]}}])
        with pytest.warns(UserWarning, match="Still there by itself: “Quixotl”"):
            text = f.report(format="json", mask=[NAME, "48213"])
    assert "Serve [MASKED-1] well." in text and "Quixotl" not in text and "48213" not in text


def test_files_have_masked_names_of_their_own(db, tmp_path):
    paths = []
    for session in ("ticket-quixotl", "ticket-QUIXOTL", "ticket-7"):
        with Forensics(session, db_path=db) as f:
            f.user_message("I am Quixotl")
            paths.append(Path(f.save_markdown(tmp_path / "out", mask=["quixotl"])))
    assert len(set(paths)) == 3 and paths[2].name == "forensics-report-ticket-7-masked.md"
    assert not any(TRACES.search(path.name + path.read_text("utf-8")) for path in paths)


def test_the_command_says_what_it_did_not_find_and_refuses_what_cannot_be_masked(db, cli):
    with Forensics("s", db_path=db) as f:
        f.user_message("I am 王伟, of Quixotl Ltd")
    done = cli("report", "s", "--db", db, "--mask", "王伟", "--mask", "Quixotle")
    assert "Not found, so not masked: “Quixotle”." in done.stderr
    assert "王" not in done.stdout and "Quixotle" not in done.stdout and "**Masked:**" in done.stdout
    for text in ("", " .", "a", "x" * 201):
        assert cli("report", "s", "--db", db, "--mask", text).exit_code == 2
