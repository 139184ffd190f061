"""What the follower tells the first screen."""

from typing import TYPE_CHECKING, Protocol

from agent_forensics.errors import ForensicsError
from agent_forensics.store.reader import Head
from forensics_tui.drawing.page import Page
from forensics_tui.views import Listing, SessionView, ViewRequest

if TYPE_CHECKING:
    from forensics_tui.reading.matches import Matches


class FirstScreen(Protocol):
    """Each `show_` method is called on the drawing thread."""

    @property
    def message_queue_size(self) -> int: ...
    def show_listing(self, listing: Listing, opening: str | None) -> None: ...
    def show_session(self, asked: str, view: SessionView | None) -> None: ...
    def show_move(self, asked: str, moved_to: str) -> None: ...
    def show_panel(self, request: ViewRequest, page: Page) -> None: ...
    def show_matches(self, matches: "Matches") -> None: ...
    def show_file(self, head: Head | None, fresh: bool, trouble: ForensicsError | None) -> None: ...
