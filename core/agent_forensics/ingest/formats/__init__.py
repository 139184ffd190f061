"""The JSON formats that can be imported, in the order in which a record is tried against them."""

from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.formats.conversations import Conversations

FORMATS: tuple[type[Format], ...] = (Conversations,)
