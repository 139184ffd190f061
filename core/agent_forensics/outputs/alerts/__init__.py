"""Tells callbacks and webhooks of each new finding, once."""

from agent_forensics.outputs.alerts.subscriptions import Alerts

__all__ = ["Alerts"]
