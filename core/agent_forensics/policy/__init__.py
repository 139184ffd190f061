"""The team's own rules, from forensics.toml. Nothing else here is imported unless there is one."""

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import Config


class Sessions:
    """Makes the sessions that a configuration calls for. Raises ForensicsError if a rule has a mistake."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._kind = Session
        self.read_tags = False  # whether a tag can change their findings
        if config.rules:
            from agent_forensics.policy.rules import compile_rules
            from agent_forensics.policy.session import PolicySession

            self._kind = PolicySession
            self.read_tags = compile_rules(config).reads_tags

    def new(self, session_id: str, *, priced: bool) -> Session:
        return self._kind(session_id, self._config, priced=priced)
