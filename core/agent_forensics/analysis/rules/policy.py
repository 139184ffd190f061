"""The two kinds of finding that the team's own rules make. The `policy` package runs those rules."""

from agent_forensics.analysis.rules.base import Rule


class Violated(Rule):
    type = "POLICY_VIOLATED"
    title = "Policy violated"
    summary = "A step broke one of the team's own rules"
    advice = "Enforce the rule in the tool or in a guardrail, as a prompt only asks for it."


class Undecided(Rule):
    type = "RULE_UNDECIDED"
    title = "Rule undecided"
    summary = "One of the team's own rules could not judge a step"
    advice = "Say what holds without that value, with has() or size(), or narrow the rule's `on`."
