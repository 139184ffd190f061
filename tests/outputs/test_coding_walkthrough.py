import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "walkthrough-coding.md"


def test_its_commands_print_what_it_shows(tmp_path):
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    printed = ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S):
        if language == "sh":
            done = subprocess.run(
                ["sh", "-ec", block],
                cwd=tmp_path,
                env=os.environ | path,
                capture_output=True,
                encoding="utf-8",
            )
            assert done.returncode == 0, done.stderr
            printed = done.stdout + done.stderr
        else:
            for part in block.split("…\n"):
                assert part in printed
    assert "Do not merge" in (tmp_path / "fix.html").read_text("utf-8")
