"""Reads the SDK's agents, settings and response items."""

from typing import Any

from agents.models import get_default_model

from agent_forensics.capture.details import Details
from agent_forensics.integrations.common import Asked
from agent_forensics.messages import parsed

_LOCAL_CALLS = (
    "function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call",
    "apply_patch_call",
)  # fmt: skip
_INPUT_KEYS = ("arguments", "input", "action", "actions", "operation", "queries", "code")


def plain(item: Any) -> dict[str, Any]:
    """An item as a dict, whichever way the SDK holds it."""
    return item if isinstance(item, dict) else item.model_dump(exclude_none=True, warnings=False)


def request(agent: Any, config: Any, prompt: str | None, items: list[Any]) -> tuple[str, dict[str, Any]]:
    """The model's name, and what is sent to it."""
    overrides = config if isinstance(config, dict) else vars(config) if config else {}
    model = overrides.get("model") or agent.model or get_default_model()
    settings = agent.model_settings.resolve(overrides.get("model_settings")).to_json_dict()
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
        if hasattr(tool, "params_json_schema")
        else {"name": tool.name}
        for tool in agent.tools
    ]
    return str(model if isinstance(model, str) else getattr(model, "model", "")), {
        "messages": [*([{"role": "system", "content": prompt}] if prompt else []), *items],
        **({"tools": tools} if tools else {}),
        "_model_config": {name: value for name, value in settings.items() if value is not None},
    }


def call_in(item: dict[str, Any]) -> Asked:
    """The tool call that an item is."""
    arguments = next((item[key] for key in _INPUT_KEYS if key in item), None)
    name = item.get("name") or item["type"].removesuffix("_call")
    return Asked(item.get("call_id") or item.get("id"), name, parsed(arguments))


def is_local_call(item: dict[str, Any]) -> bool:
    """Whether an item asks this process to run a tool."""
    return item["type"] in _LOCAL_CALLS


def is_hosted_call(item: dict[str, Any]) -> bool:
    """Whether an item tells of a tool that the model's provider ran."""
    return item["type"].endswith("_call") and not is_local_call(item)


def hosted_result(item: dict[str, Any]) -> dict[str, Any]:
    """What the provider says of a tool that it ran."""
    return {key: value for key, value in item.items() if key not in ("id", "type", "name", *_INPUT_KEYS)}


def text_in(output: list[dict[str, Any]], item_type: str, key: str) -> str:
    """The text of a response's messages, or of its reasoning."""
    parts = (part for item in output if item["type"] == item_type for part in item.get(key) or ())
    return "\n".join(filter(None, (part.get("text") or part.get("refusal") for part in parts)))


def details_of(output: list[dict[str, Any]], usage: Any) -> Details:
    """A response's usage, which the SDK gives as zeros when the provider sent none."""
    parts = (part for item in output if item["type"] == "message" for part in item["content"])
    details: Details = {"finish_reason": "refusal" if any("refusal" in part for part in parts) else None}
    if usage.input_tokens or usage.output_tokens:
        cache = usage.input_tokens_details
        details["input_tokens"], details["output_tokens"] = usage.input_tokens, usage.output_tokens
        details["cached_tokens"] = cache.cached_tokens
        details["cache_write_tokens"] = getattr(cache, "cache_write_tokens", None) or None
    return details
