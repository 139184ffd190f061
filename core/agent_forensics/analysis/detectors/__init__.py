"""The built-in detectors, one a file."""

from agent_forensics.analysis.detectors.base import Detector

DETECTORS: tuple[type[Detector], ...] = ()
