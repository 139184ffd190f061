"""The metadata and feedback that a chat log keeps beside its messages, as tags and scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.values import first, listing, mapping, word
from agent_forensics.messages import parsed
from agent_forensics.messages.values import keyword

_TAG_KEYS = ("metadata", "meta", "tags")
_SCORE_KEYS = ("feedback", "user_feedback", "scores", "score", "rating", "thumbs", "reward")
LABEL_KEYS = frozenset((*_TAG_KEYS, *_SCORE_KEYS))
_VALUE_KEYS = ("value", "score", "rating", "thumbs", "thumb", "vote", "type")
_COMMENT_KEYS = ("comment", "text", "reason", "note")
_THUMBS = {
    **dict.fromkeys(("thumbsup", "up", "upvote", "like", "liked", "positive", "helpful"), True),
    **dict.fromkeys(
        ("thumbsdown", "down", "downvote", "dislike", "disliked", "negative", "unhelpful"), False
    ),
}


def add_tags(batch: Batch, session_id: str, records: list[Any]) -> None:
    """Tags a session with the metadata of these records; where they differ, the last holds."""
    tags: dict[str, Any] = {}
    for record in map(mapping, records):
        for key in _TAG_KEYS:
            given = parsed(record.get(key))
            tags |= mapping(given) or {name: True for tag in listing(given) if (name := word(tag))}
            if isinstance(given, str):
                tags[key] = given
    batch.tag(session_id, tags)


def add_scores(batch: Batch, session_id: str, records: list[Any]) -> None:
    """Scores a session with the feedback in these records, or in their metadata."""
    for record in (part for each in map(mapping, records) for part in _with_metadata(each)):
        for key in () if LABEL_KEYS.isdisjoint(record) else _SCORE_KEYS:
            for name, value, comment in _scores(key, parsed(record.get(key))):
                batch.score(session_id, name, _THUMBS.get(keyword(value), value), comment)


def _with_metadata(record: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A message's own metadata is left out: a `score` there is as likely that of a retrieved passage."""
    if "role" in record or LABEL_KEYS.isdisjoint(record):
        return [record]
    return [*(mapping(parsed(record.get(key))) for key in _TAG_KEYS), record]


def _scores(name: str, given: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(given, list):
        for item in given:
            yield from _scores(name, item)
    elif isinstance(given, dict):
        comment, stated = first(given, *_COMMENT_KEYS), word(first(given, "name", "key"))
        rest = {key: value for key, value in given.items() if key not in (*_COMMENT_KEYS, "name", "key")}
        if main := next((key for key in _VALUE_KEYS if rest.get(key) is not None), None):
            yield stated or name, rest.pop(main), comment
        elif comment and not rest:
            yield stated or name, comment, None
        for key, value in () if stated else rest.items():
            yield from (
                _scores(key, value) if isinstance(value, dict) else [(key, value, None if main else comment)]
            )
    elif given is not None:
        yield name, given, None
