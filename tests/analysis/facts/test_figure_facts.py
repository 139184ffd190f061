"""Numbers as they are written, and whether a reply's have a source."""

import pytest

from agent_forensics.analysis.facts.figures import amounts_of, figures_in, identifiers_of, money_in
from tests.analysis.support import chat, types


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("$1,234.50", [1234.5]),
        ("1.234,50 €", [1234.5]),
        ("CHF 1'234.50", [1234.5]),
        ("12,5 %", [12.5]),
        ("2.5 million, or 40k", [2_500_000, 40_000]),
        ("3 rooms for 2 nights", [3, 2]),
        ("on 2026-05-01 at 10:30", []),
        ("v1.2.3 at 10.0.0.1", []),
        ("order #4821, W-4821 or A12", []),
    ],
)
def test_the_quantities_in_a_text(text, values):
    assert [figure.value for figure in figures_in(text)] == values


def test_an_ambiguous_separator_has_both_readings():
    assert set(figures_in("1.250")[0].readings) == {1.25, 1250}


@pytest.mark.parametrize(
    ("text", "sums"),
    [("$5 and USD 1,200.50", [5, 1200.5]), ("40 euros for 2", [40]), ("room 40", [])],
)
def test_the_sums_of_money_in_a_text(text, sums):
    assert money_in(text) == sums


def test_the_sums_and_identifiers_in_a_payload():
    payload = {"order_id": "A1", "quantity": 2, "lines": [{"unitPrice": "$4.50"}], "amount_cents": 900}
    assert sorted(number for _, number in amounts_of(payload)) == [4.5, 9]
    assert identifiers_of(payload) == [("order_id", "A1")]


@pytest.mark.parametrize(
    ("figure", "sourced"),
    [
        ("$1,284.37", True),
        ("about $1,280", True),
        ("$1.3k", True),
        ("$2,201.52", True),  # their sum
        ("$367.22", True),  # their difference
        ("$1,100.76", True),  # their mean
        ("$7,731.90", False),
        ("$1,248.37", False),
    ],
)
def test_a_figure_is_given_rounded_worked_out_or_made_up(figure, sourced):
    sales = ("get_sales", {}, '[{"month": "May", "total": 1284.37}, {"month": "June", "total": 917.15}]')
    assert bool(types(chat("U: How were sales?", sales, f"A: The figure is {figure}."))) is not sourced
