"""A session's steps in the order in which they ended, which is the same live and afterwards."""

from agent_forensics.model.operations import Operation
from agent_forensics.policy.cel.frame import Frame
from agent_forensics.policy.cel.series import Hole, Series, View
from agent_forensics.policy.selectors import Picker, Selector, Shape, shape_of
from agent_forensics.policy.steps import Source, Step


class Walk:
    """What `earlier` and `later` look in. Each query reads each step once, for all the rules together."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.operations: list[Operation] = []
        self.shapes: list[Shape] = []
        self.at = 0  # the place of the step that is being judged
        self.picker: Picker | None = None  # only while judging, as it holds the session
        self._steps: dict[int, Step] = {}
        self._series: dict[tuple[str, bool], Series] = {}

    def extend(self, operations: list[Operation]) -> None:
        self._series = {key: series for key, series in self._series.items() if not key[1]}
        self.operations += operations
        self.shapes += map(shape_of, operations)

    def step(self, at: int) -> Step:
        if (step := self._steps.get(at)) is None:
            step = self._steps[at] = Step(self.operations[at], self.source)
        return step

    def picks(self, selector: Selector, at: int) -> bool | Hole:
        """For a step whose shape does not settle it."""
        self.picker = self.picker or Picker(self.source)
        return self.picker.picks(selector, self.operations[at], self.shapes[at])

    def matching(self, selector: Selector, ahead: bool, payer: Frame | None = None) -> View:
        """The matching steps before or after the present one, nearest first.

        Looking ahead counts places from the end, so those series last only until the walk grows.
        """
        key, last = (selector.query.text, ahead), len(self.operations) - 1
        series = self._series.get(key) or self._series.setdefault(key, Series())
        count, by_shape, shapes = last - self.at if ahead else self.at, selector.by_shape, self.shapes
        if count > series.read:
            if payer:
                payer.spend(count - series.read)
            for place in range(series.read, count):
                at = last - place if ahead else place
                known = by_shape(shapes[at])
                if known is not False and (picked := known or self.picks(selector, at)):
                    step = self.step(at)
                    series.add(step if picked is True else picked, step, place)
            series.read = count
        return series.before(count)
