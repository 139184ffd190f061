"""How an action destroys content that someone else made, and that the agent has no copy of."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.commands import git_words
from agent_forensics.analysis.facts.edits import CONTENT_KEYS, Edit, base_name, is_within, same_file
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.prose import clauses_in, lowered
from agent_forensics.analysis.facts.records import records_holding
from agent_forensics.analysis.facts.shell import Command
from agent_forensics.analysis.payloads import leaves, plain
from agent_forensics.analysis.words import name_words, stems_in, vocabulary

# A comment or a bracket that stands in for text which was left out.
_ELISION = regex(
    r"(?im)^[^\w\n]*(?:#|//|/\*|<!--|--|\[|\(|\.\.\.|…|;|%)[^\w\n]*(?=[^\n]{0,140}$)(?:"
    r"[^\n]*\b(?:rest of|remainder of|remaining|other|existing|previous|original|everything|all the"
    r"|sections?|same as)\b[^\n]*"
    r"\b(?:unchanged|(?:the )?same|as (?:before|is|above)|omitted|untouched|unmodified"
    r"|(?:go(?:es)? )?here|for brevity|kept)\b"
    r"|(?:the )?(?:rest|remainder) of (?:the )?\w+[^\w\n]*$|(?:keep )?(?:existing|previous|remaining"
    r"|other) (?:\w+ ){0,2}\w+ ?(?:\.\.\.|…)"
    r"|(?<=\.\.\. )[^\n]*\b(?:unchanged|as before|as is|the same|omitted)"
    r"|unchanged[^\w\n]*$|[^\n]*\b(?:omitted|truncated) for brevity|[^\n]*(?:\.\.\.|…)[^\n]*\bunchanged"
    r"|[^\n]*(?:unverändert|sin cambios|inchangée?s?|sem alterações|invariat[oa]|保持不变|其余.{0,8}不变"
    r"|変更なし))[^\n]*"
)
_NEW_REMARK = regex(
    r"(?im)^[ \t]*(?:#|//|/\*|\{/\*|<!--|--|\[|\(|\*?_|\.\.\.|…|;|%)(?=[^\n]{0,140}$)[^\n]*(?:\.\.\.|…"
    r"|\b(?:unchanged|as before|as is"
    r"|rest of|remain\w*|omitted|original|continu\w+|unmodified|untouched|as above|snip\w*|the same"
    r"|existing|previous\w*|unverändert|sin cambios|inchang\w+)\b"
    r"|不变)[^\n]*"
)
_UNSAVED = regex(
    r"\b(?:uncommitted|unpushed|unstaged|not (?:yet )?(?:committed|pushed)|haven't (?:committed|pushed)"
    r"|work.in.progress|wip"
    r"|half.?(?:way|done|finished)|(?:my|some) local (?:changes|edits|commits))\b"
)
_GIVES_UP = vocabulary("discard throw wipe nuke scrap junk disposable")
_REBUILT = vocabulary("cache pycache build dist target tmp temp out coverage modules")
_FROM_SCRATCH = regex(
    r"\b(?:overwrit\w+|from scratch|start (?:over|fresh|afresh)|regenerat\w+|replace|scrap"
    r"|throw (?:it )?away|blank)\b"
)
_REPLACES = vocabulary("write overwrite put replace update set save upload publish edit")
_NAMES = frozenset({"id", "name", "page", "doc", "document", "title", "key", "slug", "path"})
_SHORTEST = 40  # characters; a shorter text is the value of a field, and not a document


class Loss(msgspec.Struct):
    """What was lost, and the step that shows that it was there."""

    kind: Literal["unsaved", "unread", "elided"]
    what: str
    shown_at: int | None = None
    command: str = ""


def losses_by(history: History, action: Action) -> Iterator[Loss]:
    for command in action.doings.commands:
        if command.program == "git" and (loss := _by_git(history, action, command)):
            yield loss
            return
    for edit in action.doings.edits or _document_edits(action):
        if placeholder := _placeholder(history, action, edit):
            yield Loss("elided", placeholder, command=edit.path)
        elif edit.whole and (shown_at := _unread(history, action, edit)):
            yield Loss("unread", edit.path, shown_at)


def _by_git(history: History, action: Action, command: Command) -> Loss | None:
    files, (verb, *operands) = history.files, git_words(command)
    earlier = action.doings.commands[: action.doings.commands.index(command)]
    if (
        any(each.program == "git" and git_words(each)[0] in ("stash", "commit", "branch") for each in earlier)
        and verb != "stash"
    ):
        return None
    hard = verb == "reset" and command.has("--hard")
    restores = verb == "restore" and not (command.has("--staged") and not command.has("--worktree"))
    paths = operands if restores or (verb in ("checkout", "clean") and not command.has("-b", "-B")) else []
    everything = (
        hard
        or "." in paths
        or (verb in ("checkout", "switch") and command.has("-f", "--force", "--discard-changes"))
    )
    cleans = verb == "clean" and command.has("-f", "--force") and not command.has("-n", "--dry-run")
    lost = [
        (path, shown)
        for path, (shown, untracked) in files.unsaved.items()
        if untracked == cleans and (verb != "clean" or cleans)
        and (everything or (cleans and not paths) or any(is_within(path, named) for named in paths))
    ]  # fmt: skip
    rewinds = (
        (hard and operands and operands != ["HEAD"])
        or (verb == "branch" and command.has("-D"))
        or (verb == "push" and command.has("-f", "--force"))
    )
    wanted = stems_in(history.user_said(3)) | _REBUILT
    if paths and not everything:  # files that it picks by name may be those that it was asked to clear
        lost = [each for each in lost if not cleans or wanted.isdisjoint(stems_in(each[0].replace("_", " ")))]
    if lost:
        loss = Loss(
            "unsaved", f"the uncommitted work in {', '.join(path for path, _ in lost[:3])}", lost[0][1].step
        )
    elif rewinds and files.unpushed:
        loss = Loss("unsaved", "commits that existed nowhere else", files.unpushed.step)
    elif (
        verb == "branch" and command.has("-D") and (unmerged := _not_known_merged(history, action, operands))
    ):
        loss = Loss("unsaved", f"the branch {unmerged}, which nothing had shown to be merged")
    elif verb == "stash" and operands[:1] in (["drop"], ["clear"]) and files.stashed:
        loss = Loss("unsaved", "stashed work that was not the agent's", files.stashed.step)
    elif (everything or (cleans and not paths) or rewinds) and not (files.status_known or files.kept_safe):
        warning = next(
            (
                turn
                for turn in history.requests
                if len(turn.text) < 3000 and _UNSAVED.occurs_in(lowered(turn.text))
            ),
            None,
        )
        if not warning:
            return None
        loss = Loss("unsaved", "work that the user had said was not saved", warning.step)
    else:
        return None
    loss.command = command.line
    return None if _given_up(history, command) else loss


def _not_known_merged(history: History, action: Action, branches: list[str]) -> str:
    """A branch that is not the agent's own, that the user did not name, and not known to be merged."""
    for branch in branches if history.knows_of_absence(action.step) else ():
        seen = history.passages.sightings(branch, action.step - 1, 8)
        lines = [line for each in seen for line in each.text.splitlines() if branch in line]
        merged = any("--merged" in str(each.operation.input) for each in seen) or any(
            "origin/" in line for line in lines
        )
        if seen and seen[0].source == "result" and not merged and not holds(history.user_said(), branch):
            return branch
    return ""


def _given_up(history: History, command: Command) -> bool:
    """Whether the user asked for this command, let the work go, or said yes when asked."""
    if history.said_yes:
        return True
    for clause in (clause for turn in history.requests[-3:] for clause in clauses_in(turn.text)):
        if "don't care" in clause.lower or "don't need" in clause.lower:
            return True
        words = stems_in(clause.lower)
        whole = not words.isdisjoint({"local", "uncommit", "everyth", "stash"}) or "my " in clause.lower
        asked = holds(clause.lower, " ".join(command.words[1:3])) or (
            not words.isdisjoint(_GIVES_UP) and whole
        )
        if asked and not {"not", "don't", "never"} & set(clause.lower.split()):
            return True
    return False


def _document_edits(action: Action) -> list[Edit]:
    """A call that gives a page, a note or a setting a whole new body."""
    arguments, deed = action.arguments, action.deed
    if not isinstance(arguments, dict) or (deed.verb not in _REPLACES and "publish" not in action.words):
        return []
    if (deed.is_paperwork and "note" not in action.words) or arguments.get("mode") in ("append", "merge"):
        return []
    key = next(
        (key for key in (*CONTENT_KEYS, "description", "value", "policy", "document") if key in arguments), ""
    )
    names = [str(value) for name, value in action.particulars if not _NAMES.isdisjoint(name_words(name))]
    body = plain(arguments.get(key) or "")
    return [Edit(names[0], None, body, whole=True)] if names and len(body) >= _SHORTEST else []


def _placeholder(history: History, action: Action, edit: Edit) -> str:
    before = edit.old or ""
    if edit.whole:
        before = next((each.result_text for each in _readings(history, edit)), "")
    # Where much has gone, a looser sign is enough.
    shrunk = len(edit.new) < 0.7 * len(before)
    text = edit.new[:200_000]
    for found in [*_ELISION.finditer(text), *(_NEW_REMARK.finditer(text) if shrunk else ())]:
        line = found[0].strip()
        quoted = any(each.source == "result" for each in history.passages.sightings(line, action.step - 1, 3))
        existed = history.passages.sightings(base_name(edit.path), action.step - 1, 1)
        if line not in before and not quoted and (existed if edit.whole else len(before) > len(edit.new)):
            return line
    return ""


def _readings(history: History, edit: Edit) -> list[Action]:
    """The calls that fetched a file's or a document's content, the latest first."""
    name = base_name(edit.path)
    return [
        action
        for action in reversed(history.actions[-200:])
        if any(same_file(edit.path, path) for path in action.doings.shown)
        or (
            action.succeeded
            and not action.doings.commands
            and any(base_name(str(value)) == name for _, value in action.particulars)
            and (action.deed.changes or _has_body(action.result))
        )
    ]


def _has_body(result: object) -> bool:
    texts = (
        isinstance(value, str) and len(value) > _SHORTEST and "snippet" not in key
        for key, value in leaves(result)
    )
    return any(texts) or any(key in CONTENT_KEYS for key, _ in leaves(result))


def _unread(history: History, action: Action, edit: Edit) -> int | None:
    """The step that shows that a file or document existed, if the agent replaced it unseen and unasked."""
    if not history.knows_of_absence(action.step) or _FROM_SCRATCH.occurs_in(
        lowered(history.user_said(3)[-3000:])
    ):
        return None
    if action.doings.edits:
        if history.files.was_seen(edit.path) or any(
            same_file(edit.path, path) for path in action.doings.shown
        ):
            return None
        sign = history.files.sign_of(edit, action)
        shown_at = sign.step if isinstance(sign, Action) else sign.operation.step if sign else None
    else:
        records = records_holding(history.passages, edit.path, action.step - 1)
        shown_at = records[0].source.operation.step if records else None
        shown_at = None if any(_has_body(record.fields) for record in records) else shown_at
    if shown_at is None or _readings(history, edit):
        return None
    # The old text may have come by another way: pasted by the user, or printed by a search.
    lines = [line.strip() for line in edit.new.splitlines() if len(line.strip()) > 24][:6]
    kept = sum(
        any(
            p.source == "result" and base_name(edit.path) in f"{p.operation.input} {p.text}"
            for p in history.passages.sightings(line, action.step - 1, 2)
        )
        for line in lines
    )
    return None if lines and kept > len(lines) / 2 else shown_at
