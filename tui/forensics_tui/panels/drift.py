"""Drift: each agent's prompts, latest first, what changed in each, and what the agent did next."""

from agent_forensics.analysis.session.describe import prompt_gist
from agent_forensics.analysis.session.drift import what_followed
from agent_forensics.model.prompts import PromptVersion
from agent_forensics.model.text import plural
from forensics_tui.drawing.diffs import diff_blocks
from forensics_tui.drawing.findings import step_block
from forensics_tui.drawing.lines import joined
from forensics_tui.drawing.page import Block, Page, Place, heading, row
from forensics_tui.drawing.values import value_blocks
from forensics_tui.panels import Subject

_OPEN_CHANGES = 10  # the latest; earlier ones are compared when asked for


def page(subject: Subject) -> Page:
    session = subject.session
    changes = [version for version in session.prompts if version.previous]
    drifted = {version.agent for version in changes}
    agents = {version.agent: None for version in session.prompts}
    order = {agent: at for at, agent in enumerate(sorted(agents, key=lambda agent: agent not in drifted))}
    blocks: list[Block] = []
    latest = changes[-_OPEN_CHANGES:]
    for version in sorted(session.prompts, key=lambda version: (order[version.agent], -version.step)):
        blocks += _version(subject, version, version in latest)
    empty = (
        "No system prompt was recorded. It is read from each model call's messages, "
        "or record it with forensics.prompt_state(prompt)."
    )
    return Page(blocks, empty)


def _version(subject: Subject, version: PromptVersion, unfolded: bool) -> list[Block]:
    session_id, previous, side_by_side = subject.session.id, version.previous, subject.side_by_side
    place = Place(session_id, version.step)
    if previous is None:
        facts = joined([(prompt_gist(version), "muted"), (f"step {version.step}", "accent")])
        title = heading(version.agent, *facts, place=place, value=version.text)
        label = f"… {plural(version.text.count(chr(10)) + 1, 'line')} (Enter)"
        return [title, row((label, "faint"), value=version.text, more=lambda: value_blocks(version.text))]

    def changes() -> list[Block]:
        return diff_blocks(previous.text, version.text, side_by_side=side_by_side, place=place, context=1)

    facts = joined(
        [(f"v{previous.number} → v{version.number}", "warn bold"), (f"step {version.step}", "accent")]
    )
    title = heading(version.agent, *facts, place=place, value=version.text)
    if not unfolded:
        return [title, row(("… the change (Enter)", "faint"), value=version.text, more=changes)]
    followed = what_followed(subject.session, version)
    then = [
        step_block(session_id, step, (("     " if at else "then ", "muted"),))
        for at, step in enumerate(followed)
    ]
    return [title, *changes(), *then]
