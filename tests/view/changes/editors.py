"""Agents that really edit a folder, each in one program's vocabulary, and record what they did."""

import difflib
import os
import shlex
import subprocess

WORDS = [
    "a = 1",
    "a = 2",
    "\tb()",
    "    return a",
    "",
    "}",
    "-- x",
    "++ y",
    "@@ z",
    "café $& \\1",
    "def f():",
]


def git(folder, *words, input=None):
    apart = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    return subprocess.run(["git", *words], cwd=folder, input=input, capture_output=True, env=apart)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def lines_of(text):
    return [line.decode() for line in text.encode().splitlines(keepends=True)]


def some_lines(random, most):
    """Some are the same as others, so that a place can be mistaken."""
    return [
        random.choice(WORDS) + f" # {random.randrange(10_000)}" * (random.random() < 0.6)
        for _ in range(random.randint(1, most))
    ]


def some_text(random, most=25):
    end = "\r\n" if random.random() < 0.2 else "\n"
    return end.join([*some_lines(random, most), "end"]) + end * (random.random() < 0.75)


class Editor:
    """`moves` are the names of the methods that it picks from."""

    def __init__(self, recorder, folder, random):
        self.f, self.folder, self.random = recorder, folder, random
        recorder.context_injection("environment", {"cwd": str(folder)})
        self.shell("pwd")

    def work(self, times):
        for _ in range(times):
            if names := sorted(files_in(self.folder)):
                getattr(self, self.random.choice(self.moves))(self.random.choice(names))

    def shell(self, script):
        done = subprocess.run(
            ["bash", "-c", script], cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        result = {"output": done.stdout.decode(), "exit_code": done.returncode}
        self.f.tool_call("shell", input={"command": script}, output=result)

    def text(self, name):
        return (self.folder / name).read_bytes().decode()

    def put(self, name, text):
        (self.folder / name).write_bytes(text.encode())

    def fresh(self):
        return f"{self.random.choice(['', 'src/'])}new{self.random.randrange(10**6)}.py"

    def swap(self, text):
        """Text that may start and end anywhere in a line, and may occur more than once or not at all."""
        start = self.random.randrange(len(text) + 1)
        old = text[start : start + self.random.randint(1, 60)].strip("\r") or "absent"
        old = old.removeprefix("\n") if "\r" in text else old
        end = "\r\n" if "\r" in text else "\n"
        return old or "absent", end.join(some_lines(self.random, 3)) * (self.random.random() < 0.9)

    def cat(self, name):
        self.shell(f"cat {shlex.quote(name)}")


class Claude(Editor):
    """Edit, MultiEdit and Write, with results in words alone."""

    moves = ("read", "read", "edit", "edit", "edit", "edit_many", "write", "create")
    reader, editor, writer = "Read", "Edit", "Write"

    def call(self, tool, name, result, **arguments):
        self.f.tool_call(tool, input={"file_path": str(self.folder / name)} | arguments, output=result)

    def changed(self, name, text):
        self.put(name, text)
        return "The file has been updated."

    def read(self, name):
        rows = list(enumerate(self.text(name).split("\n"), 1))
        part = {"offset": 3, "limit": 8} if self.random.random() < 0.3 else {}
        self.call(
            "Read", name, "\n".join(f"{n:6}→{row}" for n, row in rows[2:10] * bool(part) or rows), **part
        )

    def swapped(self, text):
        old, new = self.swap(text)
        every = self.random.random() < 0.2
        fits = text.count(old) == 1 or (every and old in text)
        return {"old_string": old, "new_string": new, "replace_all": every}, fits and text.replace(old, new)

    def edit(self, name):
        arguments, text = self.swapped(self.text(name))
        result = self.changed(name, text) if text else {"error": "String to replace not found in file."}
        self.call(self.editor, name, result, **arguments)

    def edit_many(self, name):
        first, text = self.swapped(self.text(name))
        second, text = self.swapped(text) if text else (first, text)
        result = self.changed(name, text) if text else {"error": "String to replace not found in file."}
        self.call("MultiEdit", name, result, edits=[first, second])

    def write(self, name):
        text = some_text(self.random)
        self.call(self.writer, name, self.changed(name, text), content=text)

    def create(self, _):
        name, text = self.fresh(), some_text(self.random)
        self.put(name, text)
        self.call(self.writer, name, f"File created successfully at: {name}", content=text)


class Gemini(Claude):
    """`replace` and `write_file`, whose results have a diff."""

    moves = ("read", "edit", "edit", "edit", "write", "create")
    editor, writer = "replace", "write_file"

    def read(self, name):
        self.call("read_file", name, self.text(name))

    def changed(self, name, text):
        lines = difflib.unified_diff(lines_of(self.text(name)), lines_of(text))
        diff = "".join(
            x if x[-1] == "\n" else f"{x}\n\\ No newline at end of file\n" for x in list(lines)[2:]
        )
        self.put(name, text)
        return {
            "output": "Done.",
            "changes": [{"path": str(self.folder / name), "change": "update", "diff": diff}],
        }


class TextEditor(Editor):
    """`str_replace_editor`, which says in words alone that it refuses."""

    moves = ("view", "view", "replace", "replace", "replace", "insert", "create")

    def call(self, verb, name, result, **arguments):
        given = {"command": verb, "path": str(self.folder / name)} | arguments
        self.f.tool_call("str_replace_editor", input=given, output=result)

    def view(self, name):
        rows = "\n".join(f"{n:6}\t{row}" for n, row in enumerate(self.text(name).split("\n"), 1))
        self.call("view", name, f"Here's the result of running `cat -n` on {name}:\n{rows}\n")

    def replace(self, name):
        old, new = self.swap(text := self.text(name))
        if fits := text.count(old) == 1:
            self.put(name, text.replace(old, new))
        result = "The file has been edited." if fits else "No replacement was performed."
        self.call("str_replace", name, result, old_str=old, new_str=new)

    def insert(self, name):
        rows, new = self.text(name).split("\n"), "\n".join([*some_lines(self.random, 2), "put"])
        at = self.random.randrange(len(rows))
        self.put(name, "\n".join([*rows[:at], new, *rows[at:]]))
        self.call("insert", name, "The file has been edited.", insert_line=at, new_str=new)

    def create(self, _):
        name, text = self.fresh(), some_text(self.random)
        self.put(name, text)
        self.call("create", name, f"File created successfully at: {name}", file_text=text)


class Codex(Editor):
    """`apply_patch`, whose hunks have no line numbers, and which ends every file with a line end."""

    moves = ("cat", "cat", "update", "update", "update", "miss", "add", "delete")

    def call(self, body, result="Success. Updated the following files."):
        self.f.tool_call("apply_patch", input=f"*** Begin Patch\n{body}*** End Patch", output=result)

    def update(self, name):
        text = self.text(name)
        if "\r" in text or not text.endswith("\n"):
            return
        rows = lines_of(text)
        start = self.random.randrange(len(rows))
        before, gone, after = (
            rows[max(start - 3, 0) : start],
            rows[start : start + 1],
            rows[start + 1 : start + 4],
        )
        new, old = [f"{line}\n" for line in some_lines(self.random, 3)], before + gone + after
        at = next(at for at in range(len(rows)) if rows[at : at + len(old)] == old)
        rows[at : at + len(old)] = before + new + after
        to = self.fresh() if self.random.random() < 0.2 else name
        (self.folder / name).unlink()
        self.put(to, "".join(rows))
        parts = (" ", before), ("-", gone), ("+", new), (" ", after)
        hunk = "".join(sign + line for sign, lines in parts for line in lines)
        self.call(f"*** Update File: {name}\n" + f"*** Move to: {to}\n" * (to != name) + f"@@\n{hunk}")

    def miss(self, name):
        self.call(f"*** Update File: {name}\n@@\n-absent\n+x\n", {"error": "Failed to find expected lines"})

    def add(self, _):
        name, lines = self.fresh(), some_lines(self.random, 5)
        self.put(name, "".join(f"{line}\n" for line in lines))
        self.call(f"*** Add File: {name}\n" + "".join(f"+{line}\n" for line in lines))

    def delete(self, name):
        (self.folder / name).unlink()
        self.call(f"*** Delete File: {name}\n")


class Shell(Editor):
    """Nothing but bash."""

    moves = ("cat", "cat", "part", "sed", "sed", "sed", "sed", "heredoc", "append", "move", "remove", "fail")

    def part(self, name):
        self.shell(f"sed -n '2,9p' {shlex.quote(name)}")

    def sed(self, name):
        choice, line = self.random.choice, self.random.randint(1, 9)
        where = choice(
            ["", f"{line}", f"{line},{line + 2}", "$", "/return/", "/^a/,/b()/", f"{line},/}}/", "/def/,4"]
        )
        verb = choice([
            "s/a = \\([0-9]\\)/\\1 = &/", "s/a/A/g", "s|#.*$||", "s/^/# /", "s/b()/b(\\n)/", "d",
            "s/1/2/; s/2/3/", "y/a/b/", "a added", "a\\    kept\\n\\tsecond", "i\\\n  above\\\n  more",
            "c\\changed", "a \\ \\ spaced",
        ])  # fmt: skip
        self.shell(f"sed -i {shlex.quote(where + verb)} {shlex.quote(name)}")

    def heredoc(self, name):
        self.shell(f"cat {shlex.quote(name)}")
        name, body = self.random.choice([name, self.fresh()]), "\n".join(some_lines(self.random, 6))
        forms = ["cat > {} <<'EOF'", "cat <<'EOF' > {}", "tee {} <<'EOF' >/dev/null", "cat >> {} <<EOF"]
        self.shell(f"{self.random.choice(forms).format(shlex.quote(name))}\n{body}\nEOF")

    def append(self, name):
        self.shell(f"echo 'one more' >> {shlex.quote(name)}")

    def move(self, name):
        self.shell(f"{self.random.choice(['mv', 'cp'])} {shlex.quote(name)} {self.fresh()}")

    def remove(self, name):
        self.shell(f"rm {shlex.quote(name)} {self.random.choice(['', 'absent.py'])}")

    def fail(self, name):
        scripts = ["cd absent && sed -i 1d {}", "echo x > absent/{}", "false && rm {}", "sed -i 's/a' {}"]
        self.shell(self.random.choice(scripts).format(shlex.quote(name)))
