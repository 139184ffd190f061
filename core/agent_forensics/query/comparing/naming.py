"""Traits in words."""

from dataclasses import replace
from functools import cache

from agent_forensics.analysis.session.slots import SLOT
from agent_forensics.analysis.traits.blanks import SLOT_VALUES, is_setting, parts_of
from agent_forensics.model.text import one_line
from agent_forensics.query.comparing.candidates import Candidate
from agent_forensics.query.engine import Engine

_ENOUGH_VALUES = 12  # to tell a slot from a setting


def with_sentences(candidates: list[Candidate], engine: Engine) -> list[Candidate]:
    """Gives each prompt trait its sentence. One that is only a way of filling a slot becomes a `slot`."""

    @cache
    def values_at(shape: str, place: int) -> set[str]:
        sentences = engine.wording(f"{shape}:{place}:", _ENOUGH_VALUES).values()
        return {"".join(parts_of(sentence)[place : place + 1]) for sentence in sentences}

    def read(candidate: Candidate) -> Candidate:
        key = candidate.trait.value
        shape, place = key.partition(":")[0], int(key.split(":")[1]) if ":" in key else None
        parts = parts_of(engine.wording(key, 1).get(key, ""))
        values = values_at(shape, place) if place else ()
        is_slot = len(values) >= SLOT_VALUES and not is_setting(values)
        sentence = "".join(
            "…" if at % 2 and (is_slot or at != place) and len(values_at(shape, at)) > 1 else part
            for at, part in enumerate(parts)
        )
        sentence = sentence.replace(SLOT, "…").replace("<clock>", "…")
        if place and is_slot:
            trait = candidate.trait._replace(
                kind="slot", name=sentence, value="".join(parts[place : place + 1])
            )
        else:
            trait = candidate.trait._replace(name=shape, value=sentence)
        return replace(candidate, trait=trait)

    return [read(each) if each.trait.kind == "prompt" else each for each in candidates]


def name_of(candidate: Candidate) -> str:
    """Such as `issue_refund amount ≥ 500`, safe to show."""
    kind, owner, name, value = candidate.trait
    setting = f"{name} {candidate.range}" if candidate.range else f"{name} = {value or '“”'}"
    match kind:
        case "prompt":
            words = f"prompt “{one_line(value, 300)}”"
        case "slot":
            words = f"“{value}” in the slot of “{one_line(name, 200)}”"
        case "tag":
            words = f"tag {setting.replace(' = ', '=', 1)}"
        case "argument":
            words = f"{owner or 'model call'} with {setting.strip()}"
        case "command":
            words = f"{owner} runs {value}"
        case "source":
            words = f"source {value}, from {owner}" if value else f"source {owner}"
        case "error":
            words = f"error in {owner or 'a model call'}" + (f": {value}" if value else "")
        case "finding":
            words = (f"finding {name}" if name else "a finding of any type") + (
                f" on {owner}" if owner else ""
            )
        case _:
            words = f"{kind} {owner}"
    return one_line(words, 400)
