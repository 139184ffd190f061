import shutil

from tests.walkthrough import DOCS, follow


def test_from_ratings_to_a_fix_that_stays_fixed(tmp_path):
    folder = shutil.copytree(DOCS.parent / "examples/release", tmp_path / "shop")

    follow("walkthrough-release.md", folder)

    assert "Sorry, the refund failed." in (folder / "tests/cases/ticket_197.json").read_text(encoding="utf-8")
