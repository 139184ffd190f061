"""What an agent sends to its model."""

from typing import Any

from agents.models import get_default_model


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
