"""The ways of finding secrets and personal details in text."""

from agent_forensics.capture.finders import commands, keys, labels, personal

# Where two overlap, the earlier one names the placeholder.
FINDERS = (*keys.FINDERS, *commands.FINDERS, *labels.FINDERS, *personal.FINDERS)
BY_FORM = (*keys.FINDERS, *personal.FINDERS)  # the others start from a word
