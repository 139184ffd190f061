import json

import pytest

from agent_forensics import Event, Forensics
from agent_forensics.view.changes import changes_of
from agent_forensics.view.changes.patch import patch_of

DIFF = "diff --git a/{0} b/{0}\n--- a/{0}\n+++ b/{0}\n@@ -4,3 +4,3 @@\n a\n-b\n+c\n d\n"
REFUSAL = "Give exactly one action in each reply. None of the two that you gave was run."


@pytest.fixture
def f(db):
    with Forensics("s", db_path=db) as recorder:
        recorder.context_injection("environment", {"cwd": "/srv/app"})
        yield recorder


def run(f, command, output="", code=0):
    f.tool_call("bash", input={"command": command}, output={"output": output, "exit_code": code})


def edit(f, path="a.py", old="b", new="c", result="Edited"):
    f.tool_call("Edit", {"file_path": f"/srv/app/{path}", "old_string": old, "new_string": new}, result)


def files(f):
    return [(file.path, file.state, file.added, file.removed) for file in changes_of(f.analyse()).files]


def test_the_json_has_what_succeeded_and_null_for_what_is_unknown(f, cli, db):
    edit(f, new="c\nd")
    edit(f, "other.py", result={"error": "String to replace not found"})
    run(f, "perl -pi -e 's/a/b/' c.py")
    run(f, "pytest -q | tail -1", "2 failed, 5 passed in 1s")
    printed = json.loads(cli("changes", "s", "--json", "--db", db).stdout)
    assert [[file[key] for key in ("path", "added", "removed", "steps")] for file in printed["files"]] == [
        ["a.py", 2, 1, [2]], ["c.py", None, None, [6]],
    ]  # fmt: skip
    assert [(each["step"], each["exit_code"]) for each in printed["commands"]] == [(6, 0), (8, 0)]
    assert [(each["step"], each["passed"], each["failed"]) for each in printed["tests"]] == [(8, 5, 2)]


def test_the_command_prints_inert_text_and_says_what_a_patch_leaves_out(f, cli, db):
    run(f, "cat > new.py <<'EOF'\n\x1b[2Jhello\nEOF")
    edit(f)
    edit(f, "../../etc/hosts")
    assert "+␛[2Jhello" in cli("changes", "s", "--db", db).stdout
    assert "hello" not in cli("changes", "s", "--stat", "--db", db).stdout.split("Commands")[0]
    patch = cli("changes", "s", "--patch", "--db", db)
    assert patch.stdout_bytes.endswith(b"+\x1b[2Jhello\n") and "a.py" not in patch.stdout
    assert "Left out a.py: at step 4, the lines around the edit are not on record." in patch.stderr
    assert "Left out /etc/hosts: it is not among the files of the working folder." in patch.stderr
    assert cli("changes", "s", "--patch", "--json", "--db", db).exit_code == 2


@pytest.mark.parametrize(
    ("after", "passing", "words"),
    [
        ([], None, "No tests were run."),
        ([("pytest", "3 passed in 1s", 0)], True, "passed after the last edit (3 passed, at step 4)."),
        ([("pytest | tail", "1 failed in 1s", 0)], False, "The tests failed after the last edit"),
        ([("pytest", "bash: pytest: command not found", 127)], None, "could not be run"),
        ([("python test_it.py", "Error: no", 0)], None, "No test runner was run, only scripts"),
        ([("pytest", "1 failed in 1s", 1), ("python test_it.py", "", 0)], False, "The tests failed"),
        ([("python test_it.py", "Ran 2 tests in 0.1s\n\nOK", 0)], True, "2 passed"),
        ([("pytest", "no tests ran in 0.1s", 0)], None, "no test ran"),
        ([("pytest", "3 passed in 1s", 0), ("echo x >> a.py", "", 0)], None, "No tests were run after"),
        ([("pytest", "3 passed in 1s", 0), ("echo x >> README.md", "", 0)], True, "last edit to code"),
        ([("pytest", "1 failed, 8 passed", 1), ("pytest -k a", "1 passed", 0)], False, "a wider run failed"),
    ],
)  # fmt: skip
def test_whether_the_tests_passed_after_the_last_edit(f, after, passing, words):
    edit(f)
    for command in after:
        run(f, *command)
    changes = changes_of(f.analyse())
    assert changes.passing is passing and words in changes.tested


def test_a_sed_script_is_never_shown_as_lines_of_the_file(f):
    run(f, "sed -i '4,7d' a.py")
    ((hunk,),) = (file.hunks for file in changes_of(f.analyse()).files)
    assert not hunk.lines and hunk.note.endswith("not on record: sed -i 4,7d a.py")


def test_git_diff_gives_the_line_after_an_edit(f):
    run(f, "sed -n '4,5p' a.py", "a\nb\n")
    edit(f)
    assert "a.py" in patch_of(f.analyse()).left_out
    run(f, "git diff", DIFF.format("a.py"))
    assert patch_of(f.analyse()).text == DIFF.format("a.py")


def test_a_masked_line_is_never_put_in_a_patch(f):
    run(f, "cat > a.py <<'EOF'\nowner = 'ann@example.com'\nEOF")
    patch = patch_of(f.analyse())
    assert not patch.text and "masked" in patch.left_out["a.py"]


def test_tags_around_an_output_are_no_lines_of_the_file_and_a_clipped_one_is_not_the_file(f):
    run(f, "cat a.py", "<output>\na\nb\n</output>")
    run(f, "cat b.py", "<warning>\nToo long.\n</warning>\nb\n")
    run(f, "sed -i s/b/c/ a.py b.py")
    patch = patch_of(f.analyse())
    assert patch.text.endswith("@@ -1,2 +1,2 @@\n a\n-b\n+c\n") and list(patch.left_out) == ["b.py"]


def test_a_command_that_was_turned_away_changes_nothing(f):
    run(f, "ls")
    f.tool_call("bash", input={"command": "echo x > a.py"}, output={"output": REFUSAL})
    assert files(f) == []
    assert changes_of(f.analyse()).commands[-1].outcome == "no exit code"


def test_scratch_files_are_counted_apart_even_if_rm_complains_of_another(f):
    run(f, "echo x > try.py")
    edit(f)
    run(f, "rm retry.py try.py", "rm: cannot remove 'retry.py': No such file or directory\n", 1)
    assert [state for _, state, _, _ in files(f)] == ["edited", "temporary"]
    assert changes_of(f.analyse()).summary.startswith(
        "1 file changed (+1 −1), 1 file changed only for a while"
    )


def test_git_diff_shows_what_a_script_did_but_not_the_users_own_work(f):
    run(f, "cat > /tmp/fix.py <<'EOF'\nopen('a.py', 'w').write(new)\nEOF")
    run(f, "python /tmp/fix.py")
    assert "may have changed more, at step 4" in changes_of(f.analyse()).caveats[0]
    run(f, "git diff", DIFF.format("a.py") + DIFF.format("mine.py"))
    assert files(f)[1:] == [("a.py", "edited", 1, 1)]
    patch = patch_of(f.analyse())
    assert patch.text == DIFF.format("a.py")
    assert "also shows mine.py, which no recorded edit explains" in patch.notes[1]
    assert "a.py is as git diff showed it at step 6" in patch.notes[2]


@pytest.mark.parametrize(
    "commands",
    [["git add a.py", "git diff"], ["git commit -am x", "git diff HEAD"], ["git diff main"], ["git diff -w"],
     ["git diff --cached"], ["git diff | head -9"]],
)  # fmt: skip
def test_a_diff_that_may_not_be_of_all_the_changes_is_not_used(f, commands):
    edit(f)
    for command in commands:
        run(f, command, DIFF.format("a.py") * ("diff" in command))
    assert list(patch_of(f.analyse()).left_out) == ["a.py"]


def test_payments_and_messages_that_went_through_are_changes(f):
    f.tool_call("issue_refund", {"order": "A1"}, {"error": "declined"})
    f.tool_call("issue_refund", {"order": "A2"}, {"amount": 1815})
    f.tool_call("get_order", {"order": "A2"}, "refunded")
    f.tool_call("send_email", {"to": "billing"}, "sent")
    assert [(e.step, e.kind) for e in changes_of(f.analyse()).effects] == [(4, "Payment"), (8, "Message")]
    assert changes_of(f.analyse()).effects[0].outcome == "refunded 1,815"
    assert changes_of(f.analyse()).summary == "1 payment (issue_refund), 1 message (send_email)"


def test_a_call_whose_content_was_cut_is_a_caveat(f):
    given = {"file_path": "a.py", "content": "the first part\n"}
    f.store.save(Event("", "tool_call_start", "", "tool:Write", given, {}, "", "s", omitted="truncated"))
    f.store.save(Event("", "tool_call_end", "", "tool_result", {}, "File created successfully", "", "s"))
    assert changes_of(f.analyse()).caveats == ["Part of the record is missing, at step 2."]
    assert not patch_of(f.analyse()).text
