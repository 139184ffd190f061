import json

import pytest

from agent_forensics.casefile import Casefile


class Imported:
    """What a user would see of the only session, or of the first."""

    def __init__(self, db, rows, report):
        self.rows, self.report, self.row = rows, report, rows[0]
        with Casefile(db, priced=False) as casefile:
            self.operations = list(casefile.session(self.row["session_id"]).operations)

    @property
    def kinds(self):
        return " ".join(op.kind for op in self.operations)

    @property
    def tools(self):
        return [(op.name, op.status) for op in self.of("tool")]

    @property
    def tokens(self):
        return self.row["input_tokens"], self.row["output_tokens"]

    def of(self, kind):
        return [op for op in self.operations if op.kind == kind]


@pytest.fixture
def imported(cli, db, tmp_path):
    """Imports a record, or a path, and checks that doing so again adds nothing."""

    def run(given, name="run.json", *, lines=False):
        path = given
        if not hasattr(given, "exists"):
            path = tmp_path / name
            path.write_text("\n".join(map(json.dumps, given if lines else [given])), encoding="utf-8")
        first, again = (cli("import", path, "--db", db, "--json") for _ in range(2))
        assert (first.exit_code, json.loads(again.stdout)["added"]) == (0, 0), first.stderr
        rows = json.loads(cli("sessions", "--db", db, "--sort", "oldest", "--json").stdout)
        return Imported(db, rows, json.loads(first.stdout))

    return run
