"""Two groups of sessions: their figures, what sets them apart, and the sessions that show it."""

from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import plural
from agent_forensics.query.chance import percent
from agent_forensics.query.comparing.figures import Figure, Group
from agent_forensics.query.comparing.groups import Comparison, Difference
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, Span, cells, cut, fit, wrap
from forensics_tui.drawing.page import Block, Page, Place, row, text

_A, _B = "warn", "accent"  # the style of each group
_BAR = 8
_WIDE = 84  # columns from which differences have bars


def figures_page(found: Comparison) -> Page:
    """A column for each group, under its query."""
    figures = found.figures
    first = min(max((cells(each.title) for each in figures), default=0), 20) + 3
    value_width = max((cells(value) for each in figures for value, _ in (each.a, each.b)), default=0)

    def columns(title: Line, a: Line, b: Line, width: int) -> Line:
        half = (width - first) // 2
        return (*fit(title, first), *fit(a, half - 1), (" ", ""), *cut(b, half))

    def heading(width: int) -> list[Line]:
        groups = (("A", _A, found.a), ("B", _B, found.b))
        a, b = (_named(letter, style, group, (width - first) // 2 - 1) for letter, style, group in groups)
        a, b = ([*own, *[()] * (len(other) - len(own))] for own, other in ((a, b), (b, a)))
        return [columns((), *pair, width) for pair in zip(a, b, strict=True)]

    def block(figure: Figure) -> Block:
        style = "bold" if figure.apart else ""
        a, b = (
            (*fit(((value, style),), value_width, right=True), (f"  {interval}", "faint"))
            for value, interval in (figure.a, figure.b)
        )
        title = (*fit(((figure.title, style),), first - 3), (" ≠" * figure.apart, "bold"))
        return Block(lambda width: [columns(title, a, b, width)])

    return Page(list(map(block, figures)), heading=heading, rows=True)


def _named(letter: str, style: str, group: Group, width: int) -> list[Line]:
    query = wrap([(group.title, f"{style} bold")], width, ((f"{letter} ", "bold"),))
    return [*query[:3], ((f"  {plural(group.sessions, 'session')}", "muted"),)]


def differences_page(found: Comparison, advice: str) -> Page:
    """Strongest first, under the notes. `advice` says what to do if there are none."""

    def heading(width: int) -> list[Line]:
        notes = [line for note in found.notes for line in wrap([(note, "warn")], width)]
        bar = " " * (_BAR + 1) * (width >= _WIDE)
        return [*notes, ((f"   A{bar}", f"{_A} bold"), ("     B", f"{_B} bold"))]

    if not found.differences:
        return Page(empty="\n".join(filter(None, (*found.notes, found.conclusion, advice))))
    return Page(list(map(_difference, found.differences)), heading=heading, rows=True)


def _difference(difference: Difference) -> Block:
    explained = bool(difference.explained_by)

    def draw(width: int) -> list[Line]:
        shares: list[Span] = []
        for share, style in ((difference.a, _A), (difference.b, _B)):
            most = share == max(difference.a, difference.b) and not explained
            shares.append((f"{percent(share):>4}", f"{style} bold" if most else "muted"))
            bar = f" {signs.bar(share, _BAR):{_BAR}}" * (width >= _WIDE)
            shares.append((f"{bar}  ", "faint" if explained else style))
        ending = " (comes with a stronger one)" * explained
        return wrap([(difference.what, "muted" * explained), (ending, "faint")], width, tuple(shares))

    return Block(draw, value=difference.what, item=difference)


def examples_page(difference: Difference, sessions: list[SessionSummary]) -> Page:
    """The counts behind a difference, and then sessions that have it."""
    steps = {example.session_id: example.step for example in difference.examples}
    names = min(max((cells(session.session_id) for session in sessions), default=0), 36)
    digits = len(f"{max(steps.values(), default=0):,}")

    def example(session: SessionSummary) -> Block:
        step = None if difference.kind == "tag" else steps[session.session_id]
        return row(
            *fit(((session.session_id, ""),), names),
            (f"  step {step:<{digits},}" if step else "", "accent"),
            (f"  {session.title}" if session.title else "", ""),
            (f"  {session.headline}", "muted"),
            place=Place(session.session_id, step, "why" if difference.kind == "finding" else "detail"),
            value=session.session_id,
        )

    blocks = list(map(example, sessions))
    for title, traits in (("Together: ", difference.traits), ("The others have: ", difference.instead_of)):
        if traits and len(difference.traits + difference.instead_of) > 2:
            blocks.append(text((f"{title}{plural(len(traits), 'trait')}", "bold"), gap=True))
            blocks += (text((trait, ""), first=(("  ", ""),), value=trait) for trait in traits)
    return Page(blocks, heading=lambda width: wrap([(difference.basis, "muted")], width), rows=True)
