"""Recognises an id in the file, where redaction may have left a placeholder for it."""

from collections.abc import Sequence
from contextlib import suppress

from agent_forensics.capture.encoder import Encoder, encoder_for
from agent_forensics.capture.redaction import Redaction, key_id, tag_of
from agent_forensics.capture.secret import key_file, redaction_key, using_key
from agent_forensics.model.placeholders import PLACEHOLDER, without_tags


class Spellings:
    """The ways in which an id is stored under this user's redaction keys, and under any `other_keys`."""

    def __init__(self, given: str, other_keys: Sequence[bytes]) -> None:
        self.given = given
        self._masked = encoder_for(Redaction()).name(given)
        self._keys = [redaction_key(), *other_keys]
        with suppress(OSError, RuntimeError):  # it may have been in use before the variable was set
            self._keys.append(key_file().read_bytes().strip())
        self.names, self.key_ids = {given, self._masked}, set[str]()
        for key in self._keys:
            with using_key(key):
                self.names.add(Encoder(Redaction()).name(given))
                self.key_ids.add(key_id())

    @property
    def is_masked(self) -> bool:
        return self._masked != self.given

    def matches(self, stored: str) -> bool:
        """Also where a pattern of the recorder's own, which we do not have, masked it."""
        if stored in self.names:
            return True
        if part := self._masked_part(stored):
            value, tag = part
            for key in self._keys:
                with using_key(key):
                    if tag_of(value).startswith(tag):
                        return True
        return False

    def could_be(self, stored: str, key_ids: set[str]) -> bool:
        """Whether an id that does not match might, under a key that we lack. `key_ids` are its own."""
        if key_ids & self.key_ids:
            return False
        if self.is_masked:
            return without_tags(stored) == without_tags(self._masked)
        built_in = any(f"[{kind}:" in stored for kind in ("EMAIL", "PHONE"))
        return bool(key_ids and not built_in and self._masked_part(stored))

    def _masked_part(self, stored: str) -> tuple[str, str] | None:
        """What of this id a name's placeholder would stand for, and the placeholder's tag."""
        if found := PLACEHOLDER.search(stored):
            before, after = stored[: found.start()], stored[found.end() :]
            if self.given.startswith(before) and self.given.endswith(after):
                return self.given.removeprefix(before).removesuffix(after), found[0].partition(":")[2][:-1]
        return None
