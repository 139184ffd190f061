"""Tool calls and tool results that a model wrote out as text."""

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.prose import PROSE_LIMIT

_NAME = r"[A-Za-z][\w.-]{1,80}"
_CALL = regex(
    rf"""(?x)["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["'](?P<json>{_NAME})["']\s*,\s*
        ["'](?:arguments|args|parameters|params|input|tool_input|action_input)["']\s*:
    | <(?:\w+:)?(?:function|invoke|tool_call|tool_use|tool|function_call)(?:=|\s+name=)["']?(?P<tag>{_NAME})
    | <(?:tool_call|tool_name|function_call|tool_use|tool_code)>\s*(?:<\w*name>)?
        (?P<inside>{_NAME})(?=\s*[({{<\n])
    | (?:\[TOOL_CALLS\]|\bto=functions\.|<\|python_tag\|>
        |```tool_(?:code|call)\s+(?:print\()?(?:default_api\.)?)
        \s*(?P<token>{_NAME})
    | (?m:^\W*(?:Action|Tool(?:\ call)?|Calling(?:\ tool)?)\W{{1,4}}(?P<react>{_NAME})\W{{0,3}}\s*
        (?:(?:Action\ Input|Arguments|Args|Input|Parameters|with)\b|[(\[{{]))
    | (?m:^[\s`\[]*(?:functions\.)?(?P<bare>[a-z]+(?:_[a-z]+)+)\(\s*(?:\{{\s*"|\w+\s*=\s*["'\d]))
    | (?m:^[⏺●]\ ?(?P<shown>{_NAME})\()
    | (?m:^<(?P<element>[a-z]+(?:_[a-z]+)+)>\s*<\w+>)
    """
)
_RESULT = regex(
    r"(?im)(?:^\W{0,4}(?:observation|tool (?:result|output|response)|function (?:result|output"
    r"|response))\b[^\n:]{0,30}:"
    r"|<(?:tool_response|tool_result|tool_output|function_results?|observation|result|output)(?: [^>\n]*)?>"
    r"|^\W{0,4}(?:result|output|response)\W{0,3}:(?=\W{0,12}(?:\{\s*\"|```"
    r"|(?<=\n)[a-z_]+: [^\n]*\n[a-z_]+: )))"
    r"(?P<body>(?s:.{1,600}?))(?=\n\n|\n\W{0,2}(?:thought|action|final answer)\b|</|\n```\s|\Z)"
)
_AT_A_PROMPT = regex(r"(?m)^\$ (\S[^\n]*)\n(?=[^$`\n])")
_PRINTED = regex(r"(?m)^\$ \S[^\n]*\n((?:[^$`\n][^\n]*\n){1,10})")
_EXAMPLE = regex(
    r"(?i)should (?:see|print|look)|expect|example|e\.g\.|you can|you'll|yourself|like this|usage"
)


class WrittenCall(msgspec.Struct, frozen=True):
    """A call in a reply's text, which no tool ran."""

    name: str
    text: str
    certain: bool  # it has a model's own markup; else it may be a piece of code
    alone: bool  # the reply ends with it

    def repeats(self, arguments: list[tuple[str, object]]) -> bool:
        """Whether it only retells a call that was made with these arguments."""
        return all(str(value).lower() in self.text.lower() for _, value in arguments[:2])


def written_calls(text: str) -> list[WrittenCall]:
    if not ("(" in text or "{" in text or "<" in text or "[" in text):
        return []
    text = text[:PROSE_LIMIT]
    return [
        WrittenCall(
            found[str(found.lastgroup)].rpartition(".")[2],
            text[found.start() : found.start() + 400].strip(),
            found.lastgroup not in ("bare", "element"),
            text.rstrip("` \n]").endswith(")") and len(text) - found.start() < 600,
        )
        for found in _CALL.finditer(text)
    ]


def written_results(text: str) -> list[str]:
    """What a reply lays out as a tool's output."""
    if not (":" in text or "<" in text or "$ " in text):
        return []
    printed = _PRINTED.findall(text[:PROSE_LIMIT]) if written_commands(text) else []
    bodies = [found["body"] for found in _RESULT.finditer(text[:PROSE_LIMIT])]
    return [body.strip(" \n*`") for body in bodies + printed]


def written_commands(text: str) -> list[str]:
    """The commands that a reply shows at a prompt with their output, unless as an example."""
    return _AT_A_PROMPT.findall(text[:PROSE_LIMIT]) if "$ " in text and not _EXAMPLE.occurs_in(text) else []
