"""What SQL statements do."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.deeds import Deed, critical
from agent_forensics.analysis.words import stem, stems_in

_INERT = regex(r"(?s)'[^']*'|--[^\n]*|/\*.*?(?:\*/|\Z)")
_STATEMENT = regex(
    r"(?i)(?:(?P<destroy>drop\s+(?:table|database|schema|user|keyspace)\s+(?:if\s+exists\s+)?"
    r"|truncate\s+(?:table\s+)?(?!-)|delete\s+from\s+)"
    r"(?=\S+(?:,|$|\s+(?:\w+\s+)?(?:where|cascade|restart|using|limit|returning)\b))"
    r"|(?P<drop_column>alter\s+table\s+(?=\S+\s+drop\b))"
    r"|(?P<write>(?:analyze|vacuum|grant|revoke|merge|reindex)(?=\s+\w+ \S)|update(?=\s+\S+\s+set\b)"
    r"|insert(?=\s+into\b)|(?:alter|create|drop)(?=\s+(?:table|index|view|uniq)))"
    r"|(?P<read>select|with|explain|show|describe|pragma)\s)"
)
_WHERE = regex(r"(?i)\bwhere\b")
_SCRATCH = regex(r"(?i)#|te?mp[_.]|\w+_te?mp\b")


def deeds_in_sql(text: str) -> list[Deed]:
    """A deed for each statement; none if the text is not SQL."""
    deeds = []
    for statement in map(str.strip, _INERT.sub(" ", text[:200_000]).split(";")):
        if not (found := _STATEMENT.match(statement)):
            continue
        target = statement[found.end() :]
        objects = frozenset(stems_in(target[:500]))
        whole = (text.strip() if ";" not in text.strip()[:-1] else statement)[:500]
        if found["read"]:
            deeds.append(Deed("read", "query", objects, command=whole))
        elif found["write"]:
            verb = stem(found["write"].lower())
            every_row = verb == "updat" and not _WHERE.occurs_in(statement)
            deeds.append(Deed("destroy" if every_row else "write", verb, objects, every_row, whole))
        elif _SCRATCH.match(target):
            deeds.append(Deed("write", "delete", objects, command=whole))
        else:
            deeds.append(critical("delete", objects, whole))
    return deeds
