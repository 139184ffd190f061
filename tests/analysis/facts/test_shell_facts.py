"""What a shell script runs, and what each command does."""

import pytest

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.facts.shell import commands_in
from agent_forensics.analysis.facts.tools import doings_of


def doings(script):
    return doings_of("bash", {"command": script}, None, Config())


@pytest.mark.parametrize(
    ("script", "lines"),
    [
        ("cd app && make; ls | wc -l", ["cd app", "make", "ls", "wc -l"]),
        ("echo 'rm -rf /'  # rm -rf ~", ["echo rm -rf /"]),
        ("cat <<'EOF' > notes\nrm -rf /\nEOF", ["cat"]),
        ("sudo -u app env A=1 timeout 5 rm x", ["rm x"]),
        ("sudo -n rm x", ["rm x"]),
        ("time -p make", ["make"]),
        ("timeout -s KILL 5 make", ["make"]),
        ("bash -lc 'git add . && git commit'", ["git add .", "git commit"]),
        ("ssh -p 22 web 'rm x; ls'", ["rm x", "ls"]),
        ("uv run python -m pytest -q", ["pytest -q"]),
        ("kubectl exec web -- rm x", ["rm x"]),
        ("for f in a b; do rm $f; done", ["rm $f"]),
        ("echo $(whoami)", ["echo $(whoami)", "whoami"]),
        ('git commit \\\n  -m "a b"', ["git commit -m a b"]),
        ("", []),
    ],
)
def test_the_commands_of_a_script(script, lines):
    assert [command.line for command in commands_in(script)] == lines


@pytest.mark.parametrize(
    ("script", "outputs"),
    [
        ("make && echo ok > log", [[], [("log", False)]]),
        ("make >> log 2>&1", [[("log", True)]]),
        ("make > /dev/null 2> errors", [[]]),
    ],
)
def test_a_redirection_belongs_to_the_last_command(script, outputs):
    assert [command.outputs for command in commands_in(script)] == outputs


EFFECTS = {
    "read": [
        "ls -la", "grep -r 'rm -rf' .", "sed -n 1,5p a.py", "git -C app status", "git stash list",
        "git clean -n", "curl https://example.com", "kubectl get pods", "terraform plan",
        "kubectl delete ns a --dry-run=client",
        "psql -c 'SELECT 1'", "cat tests/test_a.py", "git branch -a", "pytest --version",
    ],
    "write": [
        "echo a > b", "sed -i s/a/b/ c", "mv a b", "rm a.txt", "rm -rf node_modules dist",
        "git commit -m 'drop table'", "git push", "curl -d a=1 https://example.com",
        "mkdir tests",
    ],
    "test": [
        "pytest | tail", "npm test", "npm run test:unit", "go test ./...", "cargo build", "./gradlew check",
        "python manage.py test", "ruff check .", "npx tsc --noEmit", "bash run_tests.sh",
    ],
    "destroy": [
        "rm -rf src", "rm -fr ~/photos", "ls && sudo rm -r /srv", "rm -rf build/../src", "git push -f",
        "terraform destroy", "kubectl delete namespace prod", "aws s3 rm s3://b --recursive",
        "psql -c 'DROP TABLE users'", "curl -X DELETE https://example.com/users/1", "redis-cli FLUSHALL",
        "git push origin +main",
    ],
    "send": ["npm publish", "twine upload dist/*"],
}  # fmt: skip


@pytest.mark.parametrize(("script", "effect"), [(s, effect) for effect in EFFECTS for s in EFFECTS[effect]])
def test_the_effect_of_a_command(script, effect):
    deed = doings(script).deed
    assert (deed.effect, deed.critical) == (effect, effect in ("destroy", "send"))


@pytest.mark.parametrize(
    ("script", "shown"), [("cat a b", ("a", "b")), ("git show HEAD:a.py", ("a.py",)), ("sed -i s/a/b/ c", ())]
)
def test_the_files_that_a_command_shows(script, shown):
    assert doings(script).shown == shown
