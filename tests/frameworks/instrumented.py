"""A pytest plugin. With it, a framework's tests show that instrumented clients record no call twice."""

import agent_forensics

agent_forensics.instrument()
