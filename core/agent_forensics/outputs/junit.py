"""A check's outcome as JUnit XML: one test case a session."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agent_forensics.model.text import one_line
from agent_forensics.query.engine import Occurrence

_NOT_XML = re.compile("[\ufffe\uffff]")


def junit_xml(failures: Mapping[str, Sequence[Occurrence]]) -> bytes:
    """Takes every session that was checked, with the findings that fail it, the worst first."""
    failed = sum(map(bool, failures.values()))
    totals = {"name": "forensics", "tests": str(len(failures)), "failures": str(failed), "errors": "0"}
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped="0")
    for session_id, found in failures.items():
        case = SubElement(suite, "testcase", classname="forensics", name=_text(session_id))
        if found:
            failure = SubElement(
                case, "failure", type=_text(found[0].type), message=_text(found[0].description)
            )
            failure.text = "\n".join(
                _text(f"{f.severity} {f.type} at step {f.step}: {f.description}") for f in found
            )
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", one_line(text, 1000))
