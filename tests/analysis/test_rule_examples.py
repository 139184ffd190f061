"""The manual's page on patterns: it is current, and each of its examples does what it says."""

import pytest

from agent_forensics.analysis.rules.registry import RULES
from docs.patterns import PAGE, page, parts_of
from tests.analysis.support import analysed


def findings_after(f, rule, ending):
    _, examples = parts_of(rule)
    exec(f"{examples['Given']}\n{examples[ending]}", {"f": f})
    return analysed(f, f.casefile.config, later=3600).findings()


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.type)
def test_the_bad_example_is_flagged_by_its_rule_alone(f, rule):
    found = findings_after(f, rule, "Bad")
    assert rule.type in [each.type for each in found]
    assert [each.type for each in found if each.severity != "LOW" and each.type != rule.type] == []


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.type)
def test_the_good_example_is_not(f, rule):
    found = findings_after(f, rule, "Good")
    assert [each.description for each in found if each.severity != "LOW" or each.type == rule.type] == []


def test_the_page_is_made_from_the_rules():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m docs.patterns`"
