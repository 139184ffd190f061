"""Changes to files, whichever tool, patch or command made them."""

import pytest

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.facts.edits import Edit, is_within, same_file
from agent_forensics.analysis.facts.tools import doings_of

SWAP = [Edit("a.py", "x", "y")]
ENVELOPE = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch"
DIFF = "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n keep\n-x\n+y\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "edits"),
    [
        ("Edit", {"file_path": "a.py", "old_string": "x", "new_string": "y"}, SWAP),
        ("edit", {"filePath": "a.py", "oldString": "x", "newString": "y"}, SWAP),
        ("editor", {"command": "str_replace", "path": "a.py", "old_str": "x", "new_str": "y"}, SWAP),
        ("editor", {"command": "str_replace", "path": "a.py", "old_str": "x"}, [Edit("a.py", "x", "")]),
        ("editor", {"command": "create", "path": "a.py", "file_text": "y"}, [Edit("a.py", None, "y", True)]),
        ("editor", {"command": "view", "path": "a.py"}, []),
        ("edit_file", {"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}] * 2}, SWAP * 2),
        ("write_file", {"path": "a.py", "content": ""}, [Edit("a.py", None, "", True)]),
        ("write_file", {"path": "a.py", "content": "y", "mode": "append"}, [Edit("a.py", None, "y")]),
        ("append_file", {"path": "a.py", "content": "y"}, [Edit("a.py", None, "y")]),
        ("search_file", {"path": "a.py", "text": "y"}, []),
        ("apply_patch", ENVELOPE, SWAP),
        ("apply_patch", {"input": ENVELOPE}, SWAP),
        ("apply_patch", "*** Begin Patch\n*** Add File: b\n+y\n*** End Patch", [Edit("b", None, "y", True)]),
        ("patch", {"diff": DIFF}, SWAP),
        ("apply_diff", {"path": "a.py", "diff": "<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE"},
         [Edit("a.py", "x\n", "y\n")]),
    ],
)  # fmt: skip
def test_edits_by_a_tool(tool, arguments, edits):
    assert list(doings_of(tool, arguments, None, Config()).edits) == edits


@pytest.mark.parametrize(
    ("script", "edits"),
    [
        ("sed -i 's/x/y/g' a.py", SWAP),
        ("sed -i '' -e 's|x|y|' a.py", SWAP),
        ("perl -pi -e 's/x/y/' a.py", SWAP),
        ("sed 's/x/y/' a.py", []),
        ("cat > a.py <<'EOF'\ny\nEOF", [Edit("a.py", None, "y\n", True)]),
        ("echo y >> a.py", [Edit("a.py", None, "y")]),
        ("tee -a a.py <<< y", [Edit("a.py", None, "y")]),
        (f"git apply <<'EOF'\n{DIFF}EOF", SWAP),
        (f"apply_patch <<'EOF'\n{ENVELOPE}\nEOF", SWAP),
        ("echo y > /dev/null", []),
    ],
)
def test_edits_by_a_command(script, edits):
    assert list(doings_of("bash", {"command": script}, None, Config()).edits) == edits


@pytest.mark.parametrize(
    ("path", "other", "same", "within"),
    [
        ("/app/src/a.py", "./src/a.py", True, True),
        ("src\\a.py", "src/a.py", True, True),
        ("src/data.py", "a.py", False, False),
        ("/app/src/a.py", "src/", False, True),
        ("/app/mysrc/a.py", "src", False, False),
    ],
)
def test_two_spellings_of_a_path(path, other, same, within):
    assert (same_file(path, other), is_within(path, other)) == (same, within)
