"""The manual shows the app as it is. `python -m docs.images.regenerate` brings it up to date."""

from xml.etree import ElementTree

import pytest

from docs.images.regenerate import FOLDER, KEYS_BEGIN, KEYS_END, MANUAL, PICTURES, key_tables


def test_the_manual_lists_the_keys_of_the_key_table():
    assert KEYS_BEGIN + key_tables() + KEYS_END in MANUAL.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_is_only_shapes_and_text_and_so_loads_nothing(name):
    elements = list(ElementTree.parse(FOLDER / f"{name}.svg").iter())
    assert {element.tag.partition("}")[2] for element in elements} == {"svg", "g", "rect", "path", "text"}
    assert not any("url(" in value for element in elements for value in element.attrib.values())
