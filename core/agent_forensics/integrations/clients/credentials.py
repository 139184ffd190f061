"""Keeps a call's credentials out of its record, even with redaction off. Headers are never recorded."""

from typing import Any

_REMOVED = "[removed]"
_SERVICES = ("tools", "mcp_servers", "data_sources")  # what the provider is to reach on the caller's behalf
_CREDENTIALS = frozenset(
    {"authorization", "authorization_token", "authentication", "headers", "api_key", "domain_secrets"}
)
_AUTH_HEADERS = ("authorization", "api-key", "x-api-key", "x-amz-security-token")
_SHORTEST_KEY = 8


def without_credentials(request: dict[str, Any]) -> dict[str, Any]:
    """A request's body. Gateways take a key at its top level."""
    for key in _CREDENTIALS.intersection(request):
        request[key] = _REMOVED
    for key in _SERVICES:
        if type(services := request.get(key)) is list:
            request[key] = [service if _is_function(service) else _without(service) for service in services]
    return request


def without_echo(response: Any) -> Any:
    """A Responses body repeats the request's tools, credentials and all, and its instructions."""
    if type(response) is dict and response.get("object") == "response":
        return {key: value for key, value in response.items() if key not in ("tools", "instructions")}
    return response


def safe_error(error: BaseException, headers: Any) -> BaseException | dict[str, str]:
    """A server may quote the key that it refuses."""
    said = message = str(error)
    for name in _AUTH_HEADERS:
        if len(key := headers.get(name, "").rpartition(" ")[2]) >= _SHORTEST_KEY:
            message = message.replace(key, _REMOVED)
    return error if message == said else {"type": type(error).__name__, "message": message}


def _is_function(tool: Any) -> bool:
    """Its schema may well have a parameter called `headers`."""
    return type(tool) is dict and (tool.get("type") in ("function", "namespace") or "input_schema" in tool)


def _without(value: Any) -> Any:
    if type(value) is list:
        return list(map(_without, value))
    if type(value) is dict:
        return {key: _REMOVED if key in _CREDENTIALS else _without(item) for key, item in value.items()}
    return value
