"""The one table of keys. It feeds the key handling, the footer, the help, the palette and the manual."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from agent_forensics.errors import ForensicsError


class Key(NamedTuple):
    """A key runs `action_NAME` on the pane, screen or app that has its scope."""

    action: str
    keys: str  # separated by spaces; a character stands for itself
    help: str
    footer: str = ""  # its label in the footer, if it earns a place there


SCOPES: dict[str, tuple[str, list[Key]]] = {
    "sessions": ("Session list", [
        Key("open_timeline", "enter right l", "Go to the session's timeline", "open"),
        Key("order", "o", "Sort by newest or by worst"),
        Key("search_all", "/", "Search all sessions", "search"),
        Key("filter_sessions", "&", "List only the sessions that match a query"),
    ]),
    "timeline": ("Timeline", [
        Key("inspect", "enter", "Go into the step's detail"),
        Key("toggle_fold", "space", "Fold or unfold the step, the turn or the run of reads"),
        Key("fold", "left h", "Fold the step, or go to its parent"),
        Key("unfold", "right l", "Unfold the step"),
        Key("fold_all", "-", "Fold everything"),
        Key("unfold_all", "+ =", "Unfold everything"),
    ]),
    "panel": ("Panels", [
        Key("jump", "enter", "Go to the step, or show what is folded", "go there"),
        Key("panel_left", "left h", "Previous panel"),
        Key("panel_right", "right l", "Next panel"),
    ]),
    "session": ("Session", [
        Key("why", "w", "Why: the likely causes, and where values came from", "why"),
        Key("chat", "C", "Read the whole conversation, on the full screen", "chat"),
        Key("changes", "D", "Diffs, test runs and commands, on the full screen", "changes"),
        Key("claims", "S", "What the agent said, beside what it did, on the full screen", "claims"),
        Key("export", "e", "Export the session's report as Markdown", "export"),
        Key("incidents", "i", "Incidents: findings grouped across sessions", "incidents"),
        Key("export_as", "E", "Export the session's report in another format"),
        Key("next", "n", "Next finding, or next match of a search", "next finding"),
        Key("previous", "N", "Previous finding or match"),
        Key("next_error", "x", "Next failed call"),
        Key("previous_error", "X", "Previous failed call"),
        Key("go_to_step", ":", "Go to a step by its number"),
        Key("find", "/", "Search this session", "search"),
        Key("filter", "&", "Show only the steps that match a query"),
        Key("follow", "f", "Follow new events and new sessions, or stop", "follow"),
        Key("triage", "t", "Triage the finding's incident", "triage"),
        Key("compare", "c", "Compare with another session", "compare"),
        Key("review", "O", "Second opinion: send the session to the model that you named"),
        Key("note", "a", "Add a note to the step, or change it"),
        Key("bookmark", "m", "Bookmark the step, or remove its bookmark"),
        Key("draft_rule", "p", "Policy: draft a rule for steps like this one"),
        Key("next_mark", "'", "Next step with a note or bookmark"),
        Key("rate_good", "u", "Thumbs up: score the session as good"),
        Key("rate_bad", "b", "Score the session as bad"),
        Key("make_case", "B", "Make a regression test of the session's bug"),
        Key("next_session", "J", "Next session"),
        Key("previous_session", "K", "Previous session"),
        Key("panel_detail", "1", "Detail panel"),
        Key("panel_why", "2", "Why panel"),
        Key("panel_failures", "3", "Failures panel"),
        Key("panel_guardrails", "4", "Guardrails panel"),
        Key("panel_drift", "5", "Drift panel"),
        Key("panel_agents", "6", "Agents panel"),
        Key("panel_chat", "7", "Chat panel"),
        Key("panel_claims", "8", "Claims panel"),
        Key("panel_changes", "9", "Changes panel"),
        Key("panel_context", "0", "Context panel: what the model saw at this step"),
        Key("next_panel", "]", "Next panel"),
        Key("previous_panel", "[", "Previous panel"),
        Key("side_by_side", "d", "Show diffs side by side, or unified"),
    ]),
    "incidents": ("Incidents", [
        Key("export", "e", "Export the incident's report as Markdown", "export"),
        Key("export_as", "E", "Export the incident's report in another format"),
        Key("triage", "t", "Acknowledge, resolve, reopen or mark as a false alarm", "triage"),
        Key("note", "a", "Add a note to the incident, or change it", "note"),
        Key("order", "o", "Sort by worst, or by how well each predicts a bad outcome", "sort"),
    ]),
    "compare": ("Compare", [
        Key("next", "n", "Next difference", "next difference"),
        Key("previous", "N", "Previous difference"),
        Key("compare", "c", "Compare with another session", "other session"),
        Key("side_by_side", "d", "Show diffs side by side, or unified", "side by side"),
    ]),
    "groups": ("Two groups of sessions", [
        Key("edit_a", "a /", "Change the query of group A", "group A"),
        Key("edit_b", "b", "Change the query of group B", "group B"),
        Key("suggest", "c", "Choose from comparisons that suit the file", "suggestions"),
        Key("swap", "x", "Swap the two groups", "swap"),
    ]),
    "prompts": ("Prompt history", [
        Key("side_by_side", "d", "Show diffs side by side, or unified", "side by side"),
    ]),
    "guardrails": ("Guardrails across the file", [
        Key("next_panel", "] right l", "Next outcome", "next outcome"),
        Key("previous_panel", "[ left h", "Previous outcome"),
    ]),
    "stats": ("Statistics", [
        Key("period", "p", "Change the period", "period"),
        Key("filter_sessions", "&", "Count only the sessions that match a query", "filter"),
        Key("example_1", "1", "SQL: every operation of the open session", "session log"),
        Key("example_2", "2", "SQL: the slowest tools, of the last day if it has any", "slowest tools"),
        Key("example_3", "3", "SQL: calls to other than the usual model", "other models"),
        Key("sql", ";", "Write an SQL query", "SQL"),
    ]),
    "found": ("Search results", [
        Key("by_step", "o", "List sessions, or the steps that match every term", "sessions/steps"),
    ]),
    "results": ("Search and SQL results", [
        Key("edit", "/ ;", "Change the query", "edit query"),
    ]),
    "columns": ("SQL results", [
        Key("columns_right", "right l", "Later columns", "columns"),
        Key("columns_left", "left h", "Earlier columns"),
    ]),
    "prompt": ("While typing", [
        Key("submit", "enter", "Accept", "accept"),
        Key("complete", "tab", "Complete the field, name or column", "complete"),
        Key("leave", "down", "Go to the results", "results"),
        Key("recall", "up", "Bring back an earlier query"),
        Key("cancel", "escape ctrl+c", "Cancel", "cancel"),
    ]),
    "popup": ("Menus and help", [
        Key("jump", "enter", "Choose", "choose"),
        Key("dismiss", "escape q ? ctrl+c", "Close", "close"),
    ]),
    "page": ("Lists", [
        Key("jump", "enter", "Open what is selected, or show what is folded", "open"),
    ]),
    "pane": ("Any pane", [
        Key("down", "j down", "Down"),
        Key("up", "k up", "Up"),
        Key("page_down", "pagedown ctrl+d ctrl+f", "A page down"),
        Key("page_up", "pageup ctrl+u ctrl+b", "A page up"),
        Key("top", "g home", "To the top"),
        Key("bottom", "G end", "To the end"),
        Key("copy", "y", "Copy what is selected, also over SSH"),
        Key("pager", "v", "View what is selected in $PAGER"),
    ]),
    "screen": ("Any screen", [
        Key("next_pane", "tab", "Next pane"),
        Key("previous_pane", "shift+tab", "Previous pane"),
        Key("zoom", "z", "Fill the screen with the pane, or restore it"),
        Key("back", "escape", "Stop what is running, clear the search, or go back", "back"),
    ]),
    "app": ("Anywhere", [
        Key("incidents", "i", "Incidents: findings grouped across sessions"),
        Key("search", "F", "Search all sessions"),
        Key("groups", "A", "Compare two groups of sessions, A against B: what sets them apart"),
        Key("stats", "s", "Statistics: tools, models, fallbacks, scores and tags", "stats"),
        Key("sql", ";", "Read-only SQL on agent_logs"),
        Key("prompts", "P", "Prompt history across sessions"),
        Key("guardrails", "R", "Guardrail checks across the file"),
        Key("marks", "M", "Notes and bookmarks across the file"),
        Key("verify", "V", "Verify the hash chain"),
        Key("light_or_dark", "T", "Switch between light and dark"),
        Key("command_palette", "ctrl+p", "Command palette, which also has more themes"),
        Key("help", "? f1", "Help for the focused pane", "help"),
        Key("close", "q", "Close the screen; on the first one, quit", "quit"),
        Key("suspend_process", "ctrl+z", "Suspend to the shell"),
        Key("quit", "ctrl+c ctrl+q", "Quit"),
    ]),
}  # fmt: skip

_SHOWN = {
    "up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc", "pagedown": "PgDn", "pageup": "PgUp",
}  # fmt: skip
_NAMED = {*_SHOWN, "enter", "tab", "space", "home", "end", "backspace", "delete", "insert"}
_NAMED |= {f"f{number}" for number in range(1, 25)}


def shown(key: str) -> str:
    """A key as it is printed on a keyboard."""
    return key if len(key) == 1 else _SHOWN.get(key, key.title())


def particular_first(keys: list[tuple[str, Key]]) -> list[tuple[str, Key]]:
    """The order for help, in which what everyone knows from other programs comes last."""
    return sorted(keys, key=lambda entry: {"app": 1, "screen": 2, "pane": 3}.get(entry[0], 0))


class Keymap:
    """The table with a user's changes, which replace an action's keys wherever it appears."""

    def __init__(self, changes: Mapping[str, str] | None = None) -> None:
        self.changes = {
            action: " ".join(key if len(key) == 1 else key.lower() for key in keys.split())
            for action, keys in (changes or {}).items()
        }
        self.resolve = cache(self._resolve)
        actions = {key.action for _, keys in SCOPES.values() for key in keys}
        for action, keys in self.changes.items():
            if action not in actions:
                raise ForensicsError(f"no action is named {action!r}; docs/keys.md lists them")
            if unknown := [key for key in keys.split() if not _is_key(key)]:
                raise ForensicsError(f'{unknown[0]!r} is not a key; write keys as in "n ctrl+n f3"')

    def _resolve(self, scopes: tuple[str, ...]) -> list[tuple[str, Key]]:
        """Each key that works in these scopes, innermost first. A key that the user chose outranks ours."""
        keys = [
            (scope, key._replace(keys=self.changes.get(key.action, key.keys)))
            for scope in scopes
            for key in SCOPES[scope][1]
        ]
        owners: dict[str, Key] = {}
        for _, key in sorted(keys, key=lambda entry: entry[1].action not in self.changes):
            for name in key.keys.split():
                owners.setdefault(name, key)
        left = [(scope, key, [n for n in key.keys.split() if owners[n] is key]) for scope, key in keys]
        return [(scope, key._replace(keys=" ".join(names))) for scope, key, names in left if names]

    def first(self, action: str) -> str:
        """The key to name in a hint."""
        default = next(key.keys for _, keys in SCOPES.values() for key in keys if key.action == action)
        return shown((self.changes.get(action, default).split() or ["(no key)"])[0])


def _is_key(name: str) -> bool:
    *modifiers, key = name.split("+") if len(name) > 1 else [name]
    return {"ctrl", "alt", "shift"}.issuperset(modifiers) and (len(key) == 1 or key in _NAMED)
