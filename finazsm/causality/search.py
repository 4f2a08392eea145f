"""Running a backtest again on changed bars, to find a fill that depends on what came after it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from finazsm.causality.fills import Fill, merged, open_since, priced_at, unmatched
from finazsm.causality.futures import Change, Future
from finazsm.errors import BadInput
from finazsm.market.bars import Bars

#: So many fills are tried, each with a fall and a rise after it, and every other one with no future at all.
TRIED_FILLS = 6
NARROWING_RUNS, STARTS = 8, 4
MOST_RUNS = 3 + TRIED_FILLS * 5 // 2 + NARROWING_RUNS + STARTS


@dataclass(frozen=True)
class Changed:
    """The first fill that a change of later bars altered. One of the two is None if it came or went."""

    change: Change
    before: Fill | None
    after: Fill | None

    @property
    def fill(self) -> Fill:
        return self.before or self.after  # type: ignore[return-value]


def _unlisted(earlier: list[Fill], other: list[Fill], end: int) -> dict[int, int]:
    """By asset, the entry bar of a trade left open by `earlier`, if `other` has no fill from `end` on."""
    later = {fill.asset for fill in other if fill.bar >= end}
    return {asset: bar for asset, bar in open_since(earlier).items() if asset not in later}


class Search:
    def __init__(self, name: str, run: Callable[[Bars], list[Fill]], bars: Bars) -> None:
        self.name, self.bars, self._run = name, bars, run
        self.runs = self.tries = 0
        self.failures: list[BadInput] = []
        self.fills = self.run(bars)
        if not self.fills:
            raise BadInput(f"{name} makes no fill on these bars, so none can be tested. Give it more bars.")
        self.check_repeatable()
        opens, closes = (priced_at(column, self.fills, bars) for column in ("open", "close"))
        self.at_open, self.at_close = opens - closes, closes - opens

    def run(self, bars: Bars) -> list[Fill]:
        self.runs += 1
        return merged(self._run(bars))

    def _tolerantly(self, bars: Bars) -> list[Fill] | None:
        """None if it raises, as it may on too few bars or after a jump."""
        try:
            return self.run(bars)
        except BadInput as error:
            self.failures.append(error)
            return None

    def check_repeatable(self) -> None:
        again = self.run(self.bars)
        if differing := unmatched(self.fills, again) + unmatched(again, self.fills):
            raise BadInput(
                f"{self.name} is random, or keeps state between runs: on the same bars its fills "
                f"differed, first in bar {min(differing).bar:,}. Seed it inside the function."
            )

    def _changed_by(self, change: Change) -> Changed | None:
        if (found := self._tolerantly(change.applied(self.bars))) is None:
            return None
        self.tries += 1
        # A position that is closed because the data ends is closed in the last bar.
        end = change.bar - (change.future is Future.ENDS)
        due = [
            f for f in self.fills if f.bar < end or (f.bar == end and change.keeps_open and f in self.at_open)
        ]
        differing = unmatched(due, found) + unmatched([fill for fill in found if fill.bar < end], self.fills)
        # Within that bar, an engine may let a stop or a target take the place of an order at the open.
        displacing = {
            f[:3] for f in found if f.bar == end and not any(f.equals(own, sized=False) for own in due)
        }
        # So may the other of two entry orders, where the bar now reaches both: it fills inside the bar.
        inside = [f for f in found if f.bar == end and not priced_at("open", [f], self.bars)]
        other_entry = {(f.bar, f.asset, -f.side) for f in inside}
        displacing |= {f[:3] for f in due if f[:3] in other_entry and priced_at("open", [f], self.bars)}
        differing = [fill for fill in differing if fill[:3] not in displacing]
        if not open_since(self.fills) and not open_since(found):
            # It may list only closed trades. Then one that a future never closes is missing, entry and all.
            unclosed = _unlisted(due, found, end) | _unlisted(
                [f for f in found if f.bar < end], self.fills, end
            )
            differing = [fill for fill in differing if fill.bar < unclosed.get(fill.asset, end + 1)]
        if not differing:
            return None
        place = min(differing)[:2]
        sides = unmatched(self.fills, found), unmatched(found, self.fills)
        return Changed(change, *(next((fill for fill in own if fill[:2] == place), None) for own in sides))

    def _changes(self) -> Iterator[Change]:
        """Just after fills that are spread over the series, and that are entries and exits by turns."""
        usable = [fill for fill in self.fills if fill.bar + (fill not in self.at_open) < len(self.bars)]
        step = max(len(usable) // TRIED_FILLS // 2 * 2 - 1, 1)
        for number, fill in enumerate(usable[::step][:TRIED_FILLS]):
            at_open = fill in self.at_open
            yield from (
                Change(fill.bar + (not at_open), future, at_open) for future in (Future.FALLS, Future.RISES)
            )
            if number % 2 and fill.bar + 2 < len(self.bars):
                yield Change(fill.bar + 2, Future.ENDS)

    def first_changed(self) -> Changed | None:
        """With the latest change that still alters that fill: it must have read a bar from there on."""
        if not (found := next(filter(None, map(self._changed_by, self._changes())), None)):
            if not self.tries:
                cause = f"It fails when later bars are changed. {self.failures[0]}" if self.failures else ""
                raise BadInput(
                    f"{self.name} cannot be tested. {cause or 'Its only fills are in the last bar.'}"
                )
            return None
        self.check_repeatable()
        too_late, step = len(self.bars), 1
        for _ in range(NARROWING_RUNS):
            bar = min(found.change.bar + step, (found.change.bar + too_late) // 2)
            if bar == found.change.bar:
                break
            later = self._changed_by(replace(found.change, bar=bar, keeps_open=False))
            if later and later.fill.bar <= found.fill.bar:
                found, step = later, step * 4
            else:
                too_late = bar
        return found

    def fills_at_the_deciding_close(self) -> bool:
        """Whether a fill at a close goes when that close is another."""
        if len(self.at_close) <= len(self.at_open) or not self.at_close:
            return False
        ordered = sorted(self.at_close)
        for fill in (ordered[0], ordered[len(ordered) // 2]):
            for future in (Future.FALLS, Future.RISES):
                found = self._tolerantly(Change(fill.bar, future, keeps_open=True).applied(self.bars))
                if found is not None and fill[:3] not in {other[:3] for other in found}:
                    return True
        return False

    def settles_after(self) -> int | None:
        """The most bars that a later start took to make the same trades, sizes aside; None for never."""
        count, longest = len(self.bars), []
        for start in {count * part // (3 * STARTS) + part**2 for part in range(1, STARTS + 1)} & set(
            range(count - 1)
        ):
            if (found := self._tolerantly(self.bars[start:])) is None:
                continue
            found, due = (
                [f._replace(bar=f.bar + start) for f in found],
                [f for f in self.fills if f.bar >= start],
            )
            differing = unmatched(due, found, sized=False) + unmatched(found, due, sized=False)
            last = max(differing).bar if differing else start - 1
            if due and last >= due[-1].bar:
                return None
            longest.append(last + 1 - start)
        return max(longest, default=None)
