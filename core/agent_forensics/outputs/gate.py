"""What fails a build, for `forensics check` and the pytest fixture alike."""

from agent_forensics.model.findings import severity_rank


def fails(finding_type: str, severity: str, fail_on: str) -> bool:
    """A detector that crashed always fails, since what it would have found is unknown."""
    return finding_type == "DETECTOR_ERROR" or severity_rank(severity) >= severity_rank(fail_on)
