"""The box around a pane, with its title, its remark and its scroll thumb in the edges."""

from forensics_tui.drawing.lines import Line, cut, width_of


def framed(
    body: list[Line], width: int, title: Line, remark: Line, *, focused: bool, thumb: range = range(0)
) -> list[Line]:
    """`body` is two cells narrower than `width`."""
    edge = "focus" if focused else "border"

    def label(text: Line) -> tuple[Line, str]:
        text = cut(text, width - 6)
        text = ((" ", ""), *text, (" ", "")) if text else ()
        return text, "─" * (width - 3 - width_of(text))

    (title, after), (remark, before) = label(title), label(remark)
    sides = [(("│", edge), *line, ("┃" if y in thumb else "│", edge)) for y, line in enumerate(body)]
    return [
        (("╭─", edge), *title, (f"{after}╮", edge)),
        *sides,
        ((f"╰{before}", edge), *remark, ("─╯", edge)),
    ]
