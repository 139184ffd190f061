"""Keys, the footer, help, menus, the palette and the mouse."""

import importlib
import pkgutil

import pytest
from textual import events
from textual.keys import _character_to_key
from textual.widgets import Input, OptionList

from agent_forensics.errors import ForensicsError
from docs.images.picture import strips
from forensics_tui import screens, settings
from forensics_tui.bindings import binding_id
from forensics_tui.keys import SCOPES, Keymap
from tests.tui.support import bad_refund, investigating


async def test_help_and_palette_list_what_applies_to_the_active_pane(demo):
    async with investigating(demo) as user:
        await user.press("?")
        assert "Sort by newest or by worst" in user.screen and "Fold everything" not in user.screen
        await user.press("<escape><enter>?")
        assert "Fold everything" in user.screen
        await user.press("<escape><ctrl+p>agents pan<enter>")
        assert "Chain triage → billing" in user.pane("panel")


@pytest.mark.parametrize(
    "changes", [{}, {"incidents": "o ,", "why": "", "down": "k", "up": "j", "period": "g"}]
)
async def test_textual_binds_the_keys_that_help_lists_and_each_has_its_action(demo, changes):
    seen = {"popup"}
    async with investigating(demo, keymap=Keymap(changes)) as user:
        app = user.app
        for name in (None, *_screens()):
            screen = await app.show(name) if name else app.main
            for widget in (screen.prompt, *screen.panes) if screen.prompt.field else screen.panes:
                screen.activate(widget)
                listed = {
                    _character_to_key(name) if len(name) == 1 else name: binding_id(scope, key)
                    for scope, key in screen.bound_keys()
                    for name in key.keys.split()
                }
                bound = {k: b for k, b in screen.active_bindings.items() if b.binding.id and k != "none"}
                assert {key: active.binding.id for key, active in bound.items()} == listed
                for active in bound.values():
                    outer, _, action = active.binding.action.rpartition(".")
                    assert hasattr({"": active.node, "screen": screen, "app": app}[outer], f"action_{action}")
                seen |= {scope for scope, _ in screen.bound_keys()}
    assert changes or seen == set(SCOPES)  # a user's keys may take all of a scope's


def _screens():
    """The names that `app.show` takes, but for the first screen's."""
    for module in pkgutil.iter_modules(screens.__path__):
        found = vars(importlib.import_module(f"{screens.__name__}.{module.name}"))
        if f"{module.name.title()}Screen" in found and module.name not in ("paned", "session"):
            yield module.name


async def test_the_theme_is_remembered(demo):
    async with investigating(demo) as user:
        await user.press("<ctrl+p>theme nord<enter>")
    async with investigating(demo) as user:
        assert user.app.theme == "nord"
        await user.press("T")
        assert user.app.screen.get_style_at(50, 20).bgcolor.triplet.red > 200


@pytest.mark.parametrize("keys", ["", "Ftoo", ";SELECT", "E", "?", "<ctrl+p>e"])
async def test_without_colour_the_cursor_still_shows(demo, monkeypatch, keys):
    monkeypatch.setenv("NO_COLOR", "1")
    async with investigating(demo) as user:
        await user.press(keys)
        styles = {segment.style for strip in strips(user.app) for segment in strip if segment.style}
        colours = {colour for style in styles for colour in (style.color, style.bgcolor) if colour}
        assert all(colour.is_default for colour in colours)
        assert keys or any(style.strike for style in styles)
        lists = user.app.screen.query(OptionList)
        region = (lists.first() if lists else user.app.focused).region
        inside = [s.crop(region.x, region.right) for s in strips(user.app)[region.y : region.bottom]]
        marked = [text for strip in inside for text, style, _ in strip if style.reverse or style.underline]
        assert keys == "?" or any(len(text) > 5 or not lists for text in marked)


def write_keys(text):
    settings.keys_file().parent.mkdir(parents=True)
    settings.keys_file().write_bytes(text.encode())


@pytest.fixture
def _own_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "keys_file", lambda: tmp_path / "settings" / "keys.toml")


@pytest.mark.usefixtures("_own_keys")
async def test_a_remapped_key_takes_over_in_the_app_and_its_footer(demo):
    write_keys('\ufeff# mine\r\nincidents = "o F3"\r\n')
    async with investigating(demo, keymap=settings.load_keymap()) as user:
        assert "o incidents" in user.lines[-1]
        await user.press("i")
        assert "worst first" not in user.screen
        await user.press("o")
        assert "worst first" in user.screen
        await user.press("q<f3>")
        assert "worst first" in user.screen


@pytest.mark.usefixtures("_own_keys")
@pytest.mark.parametrize(
    ("text", "cause"),
    [('fly = "f"', "fly"), ('why = "hyper+w"', "hyper"), ("why = 3", "str"), ("why =", "line 1|end of")],
)
def test_a_fault_in_the_keys_file_is_named(text, cause):
    write_keys(text)
    with pytest.raises(ForensicsError, match=rf"keys\.toml.*({cause})"):
        settings.load_keymap()


async def test_a_key_of_the_user_is_taken_from_another_action_only_where_both_apply(demo):
    async with investigating(demo, keymap=Keymap({"period": "j", "cancel": "f2"})) as user:
        first = user.selected("sessions")
        await user.press("j")
        assert user.selected("sessions") != first
        await user.press("sj")
        assert "Period" in user.pane("popup")
        await user.press("<escape>qFa<escape>b")
        assert user.app.front.prompt.text == "ab" and "F2 cancel" in user.lines[-1]


async def test_a_burst_crosses_prompts_menus_and_the_palette_in_order(db, f, tmp_path):
    bad_refund(f)
    async with investigating(db) as user:
        await user.press(
            "<enter>g/refunx<backspace>d is<ctrl+w><home>tool:<enter><ctrl+p>another form<enter>j"
        )
        assert "issue_refund" in user.selected("timeline") and user.app.queries == ["tool:refund "]
    assert [path.suffix for path in tmp_path.glob("forensics-report-*")] == [".json"]


async def test_the_first_completion_is_suggested_and_tab_goes_through_the_others(demo):
    async with investigating(demo) as user:
        await user.press("Fstatus:err")
        await user.until(lambda: "│ status:error " in user.screen)
        assert user.app.front.prompt.text == "status:err"
        await user.press("<right> status:<tab>")
        first = user.app.front.prompt.text
        await user.press("<tab>")
        assert first.startswith("status:error status:") and user.app.front.prompt.text != first


async def test_earlier_queries_come_back_newest_first_and_a_wrong_one_is_not_kept(demo):
    async with investigating(demo) as user:
        await user.press("<enter>/one<enter>/two<enter>/cost><enter><escape>F<up>")
        assert user.app.screen.query_one(Input).value == "two"
        await user.press("<up>")
        assert user.app.screen.query_one(Input).value == "one"


async def paste(user, before, text, after=""):
    user.send(before)
    user.app.post_message(events.Paste(text))
    await user.press(after)


async def test_a_paste_keeps_its_place_among_the_keys_and_all_its_lines(demo):
    async with investigating(demo) as user:
        await paste(user, "Fa ", "b\r\nc\x1b[2J", " d")
        assert user.app.front.prompt.text == "a b c␛[2J d"
        await paste(user, "<escape>;", "SELECT 1 -- the first\n+ 41 AS answer", "<enter>")
        assert user.selected("rows") == "42"
        await paste(user, "q", "q")
        assert user.app.screen is user.app.main and user.app.return_code is None
        await paste(user, "F<ctrl+u>", "x" * 30_000)
        assert "too long to paste" in user.lines[-1] and not user.app.front.prompt.text


async def test_a_long_statement_wraps(demo):
    async with investigating(demo, size=(80, 24)) as user:
        await paste(user, ";", "SELECT " + "step, " * 30 + "'the end'")
        await user.until(lambda: "SELECT" in user.pane("prompt") and "'the end'" in user.pane("prompt"))


@pytest.mark.parametrize("name", ["[/", "[b]x[/b]", "[@click=app.quit]x", "a\x1b[2Jb"])
async def test_recorded_text_is_literal_in_a_menu_the_picker_and_a_field(db, f, name):
    shown = name.replace("\x1b", "␛")
    for session in (f"{name}1", f"{name}2"):
        f.tool_call(f"delete_{name}", {}, "done", session_id=session)
    async with investigating(db) as user:
        await user.press("it")
        assert f"delete_{shown}" in user.pane("popup")
        await user.press("<escape>qcc")
        await user.until(lambda: f"Compare {shown}2 with" in user.screen and f"│ {shown}1" in user.screen)
        await user.press("<escape>qFtool:del")
        await user.press("<tab>")
        assert name in user.app.front.prompt.text and "\x1b" not in user.screen


async def test_the_footer_keeps_help_and_quit_however_narrow(demo):
    async with investigating(demo, size=(50, 24)) as user:
        assert user.lines[-1].startswith(" w why") and user.lines[-1].endswith("? help  q quit ")


async def test_the_mouse_works_the_footer_a_menu_and_the_prompt(demo):
    async with investigating(demo) as user:

        async def click(words):
            y, line = next((y, line) for y, line in reversed(list(enumerate(user.lines))) if words in line)
            await user.pilot.click(offset=(line.index(words), y))
            await user.settle()

        await click("incidents")
        await click("triage")
        await click("it reopens")
        assert "Resolved: " in user.lines[-1]
        await user.press("t")
        await click("forensics")
        assert user.app.screen is user.app.front
        await user.press("Frefund<enter>")
        await click("Search all sessions")
        await user.press("s")
        assert user.app.front.prompt.text == "refunds"


async def test_the_last_search_is_replaced_by_typing_and_kept_by_an_arrow(demo):
    async with investigating(demo) as user:
        await user.press("Fone<escape>Ftwo")
        assert user.app.front.prompt.text == "two"
        await user.press("<escape>F<right>fold")
        assert user.app.front.prompt.text == "twofold"
