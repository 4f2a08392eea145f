"""Hold our profit to the one that a table states, trade by trade, and infer what the table leaves out.

A trade's stated profit is its gain in points times a multiplier, less fees. Each `_Reading` proposes a
multiplier and one explanation for what is left over. The first that fits every trade of the table is
taken; failing that, the first that fits every trade of a symbol. If none fits, the table is refused.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from finazsm.errors import BadInput
from finazsm.explain.money import Digits
from finazsm.explain.wording import number
from finazsm.market.bars import Floats, Ints

DUST = 1e-9  # of a trade's turnover: what is lost where a spreadsheet keeps ten digits
#: Point values are nearly always one of these times a power of ten.
USUAL = np.array([1, 1.25, 2, 2.5, 4, 5, 6.25, 10])
USUAL_FEE, HIGHEST_FEE = 0.01, 0.1  # of turnover
FEE_SPREAD = 2.5  # how many times more or less than the typical fee one trade may pay
NIGHTLY_SWAP = 5e-4  # of turnover, at most
RATE_STEP, RATE_DRIFT = 0.1, 0.25  # an exchange rate's change from its neighbours, and over a whole table


class Rest(IntEnum):
    """What explains the difference between a trade's stated profit and the one that its row gives."""

    NOTHING = 0
    FEES = 1
    ROUNDED_PRICES = 2
    CURRENCY = 3


@dataclass(frozen=True)
class Stated:
    """Trades with a stated profit, in order of time. `points` and `turnover` are at a multiplier of 1."""

    row: Ints  # the table's row that states it
    symbol: Ints
    points: Floats  # sales less purchases
    size: Floats  # of all its fills
    turnover: Floats
    exit_price: Floats
    nights: Floats
    closed: np.ndarray
    fee: Floats
    profit: Floats
    rounding: Floats  # of the profit and the fee, as the table shows them
    price_rounding: Floats  # the most that the rounding of prices and sizes may move `points`

    def take(self, rows: np.ndarray) -> "Stated":
        return Stated(**{name: column[rows] for name, column in vars(self).items()})


@dataclass(frozen=True)
class Allowed:
    """What the table's layout and the user's flags leave open."""

    multiplier: Floats  # by symbol: as stated or given, or NaN
    #: How the stated fee may enter the stated profit: 1 if it was taken off, 0 if not, -1 if it is a rebate.
    fee_signs: Sequence[int]
    hidden_fees: bool
    swaps: bool
    in_contracts: bool
    may_convert: bool
    does_convert: bool  # the headings name two currencies


@dataclass(frozen=True)
class Reconciled:
    """By trade."""

    multiplier: Floats
    fee_sign: Ints
    kind: Ints  # a Rest
    rest: Floats  # a cost


@dataclass(frozen=True)
class _Reading:
    multiplier: Floats  # by trade; NaN where it has none to propose
    fee_sign: int
    kind: Rest
    last_resort: bool = False


def rounding_of(values: Floats) -> Floats:
    """Half of each amount's last place. Zeros at the end are often left off, so 15 may stand for 15.00."""
    places = Digits.of(np.where(np.isfinite(values), values, 0)).places
    return 0.5 * 10.0 ** -np.maximum(places, min(int(places.max(initial=0)), 2))


def significant(values: Floats, digits: int) -> Floats:
    with np.errstate(all="ignore"):
        places = digits - 1 - np.floor(np.log10(np.abs(values)))
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)  # both exact, unlike 0.1
        return np.round(values * up / down) * down / up


def _usual(values: Floats) -> Floats:
    """The nearest usual point value."""
    power = 10.0 ** np.floor(np.log10(values))
    return USUAL[np.abs(np.log(values / power)[:, None] - np.log(USUAL)).argmin(axis=1)] * power


class _Groups:
    """Trades in groups, each of which must have one reading."""

    def __init__(self, trades: Stated, group: Ints, allowed: Allowed) -> None:
        self.trades, self.group, self.allowed = trades, group, allowed
        self.given = allowed.multiplier[trades.symbol]
        self.default = np.nan_to_num(self.given, nan=1)

    def each(self, values: np.ndarray, how: str = "median") -> Floats:
        """For each trade, a statistic of its group."""
        return pd.Series(values).groupby(self.group).transform(how).to_numpy(float)

    @cached_property
    def evidence(self) -> Floats:
        """How many different gains the group has."""
        gains = significant(self.trades.points, 6)
        return self.each(
            np.where(np.abs(self.trades.points) > DUST * self.trades.turnover, gains, np.nan), "nunique"
        )

    def rest(self, reading: _Reading) -> Floats:
        t = self.trades
        return reading.multiplier * t.points - reading.fee_sign * t.fee - t.profit

    def ratio(self, fee_sign: int, least: float = 1) -> Floats:
        """The typical profit for a point, among gains of at least `least` times the mean."""
        t = self.trades
        large = np.abs(t.points) >= self.each(np.abs(t.points), "mean") * (least - DUST)
        ratio = self.each(np.where(large, (t.profit + fee_sign * t.fee) / t.points, np.nan))
        # A column of gains for each unit, on equal sizes, would pass for a small multiplier.
        per_unit = (ratio < 0.99) & (self.each(np.abs(ratio * t.size / 2 - 1), "max") < 0.01)
        return np.where((ratio > 0) & np.isfinite(ratio) & ~per_unit, ratio, np.nan)

    def agreed(self, fee_sign: int) -> Floats:
        """A usual point value that most trades fit exactly. No other is then tried, nor a currency."""
        usual = _usual(self.ratio(fee_sign, 0.01))
        exact = self.fits(_Reading(usual, fee_sign, Rest.NOTHING))
        return np.where((self.each(exact, "mean") > 0.5) & (self.evidence >= 2), usual, np.nan)

    def slope(self, fee_sign: int) -> Floats:
        """The same from the better and the worse half of the trades, so that a steady fee cancels."""
        t = self.trades
        gain, profit = t.points / t.size, (t.profit + fee_sign * t.fee) / t.size
        better = gain > self.each(gain, "mean")
        run, rise = (
            self.each(np.where(better, x, np.nan)) - self.each(np.where(better, np.nan, x))
            for x in (gain, profit)
        )
        return np.where((rise / run > 0) & ~np.isnan(self.ratio(fee_sign)), rise / run, np.nan)

    def readings(self) -> Iterator[_Reading]:
        """The simplest first."""
        allowed, default = self.allowed, self.default
        yield from (_Reading(default, sign, Rest.NOTHING) for sign in allowed.fee_signs)
        ratios = {sign: self.ratio(sign) for sign in allowed.fee_signs}

        def backed(multiplier: Floats, gains: int) -> Floats:
            return np.where(self.evidence >= gains, multiplier, np.nan)

        for sign, ratio in ratios.items():
            yield _Reading(self.agreed(sign), sign, Rest.NOTHING)
            yield _Reading(backed(_usual(ratio), 1 if allowed.in_contracts else 2), sign, Rest.NOTHING)
            yield from (_Reading(backed(significant(ratio, n), 3), sign, Rest.NOTHING) for n in (2, 3, 4))
        first, hidden = allowed.fee_signs[0], allowed.hidden_fees
        signs = sorted(
            (sign for sign in allowed.fee_signs if sign >= 0),
            key=lambda sign: np.abs(self.rest(_Reading(default, sign, Rest.NOTHING))).sum(),
        )
        for multiplier in self._multipliers(first):
            if hidden:
                yield _Reading(multiplier, first, Rest.FEES)
            if not allowed.does_convert:
                yield from (_Reading(multiplier, sign, Rest.ROUNDED_PRICES) for sign in signs)
            if multiplier is default:
                yield from (_Reading(_usual(ratio), sign, Rest.NOTHING) for sign, ratio in ratios.items())
        if allowed.may_convert:
            yield _Reading(self._contract_size(ratios[first], first), first, Rest.CURRENCY)
        if hidden:
            vouched = (self.evidence >= 3) | ~np.isnan(self.given)
            for multiplier in self._multipliers(first):
                yield _Reading(np.where(vouched, multiplier, np.nan), first, Rest.FEES, last_resort=True)

    def _multipliers(self, fee_sign: int) -> Iterator[Floats]:
        yield self.default
        agreed = self.agreed(fee_sign)
        yield agreed
        for estimate in (self.slope(fee_sign), self.ratio(fee_sign)):
            estimate = np.where((self.evidence >= 3) & np.isnan(agreed), estimate, np.nan)
            yield from (_usual(estimate), significant(estimate, 2))

    def _contract_size(self, ratio: Floats, fee_sign: int) -> Floats:
        """Under an exchange rate: exact for an account in the pair's first currency, else a guess."""
        t = self.trades
        in_base = self.each((t.profit + fee_sign * t.fee) / t.points * t.exit_price)
        power, base_power = (10.0 ** np.round(np.log10(x)) for x in (ratio, in_base))
        inferred = np.where(np.abs(in_base / base_power - 1) < 0.005, base_power, power)
        return np.where(np.isnan(self.given), inferred, self.given)

    def fits(self, reading: _Reading) -> np.ndarray:
        t, rest = self.trades, self.rest(reading)
        turnover = reading.multiplier * t.turnover
        slack = t.rounding + DUST * turnover
        exact = np.abs(rest) <= slack
        if reading.kind is Rest.NOTHING:
            return exact
        slack = slack + reading.multiplier * t.price_rounding
        if reading.kind is Rest.ROUNDED_PRICES:
            return np.abs(rest) <= slack
        if reading.kind is Rest.CURRENCY:
            return self._at_a_steady_rate(reading) & ~np.isnan(rest)
        if self.allowed.swaps:
            slack = slack + NIGHTLY_SWAP * turnover * t.nights
        if reading.last_resort and self.allowed.does_convert:
            slack = slack + RATE_DRIFT * np.abs(reading.multiplier * t.points)
        # A fee is much the same for each trade, for each unit, or as a share of turnover.
        typical = [np.maximum(self.each(rest / basis), 0) * basis for basis in (1, t.size, turnover)]
        low, high = np.min(typical, axis=0) / FEE_SPREAD * t.closed, np.max(typical, axis=0) * FEE_SPREAD
        fits = (low - slack <= rest) & (rest <= high + slack)
        if not (reading.last_resort or self.allowed.swaps):
            fits &= self.each((rest > 0) | ~t.closed, "mean") >= 0.75
        return fits & (typical[2] <= (HIGHEST_FEE if reading.last_resort else USUAL_FEE) * turnover)

    def _at_a_steady_rate(self, reading: _Reading) -> np.ndarray:
        t, money = self.trades, self.trades.profit + reading.fee_sign * self.trades.fee
        rate = pd.Series(np.where(np.abs(money) > 20 * t.rounding, money / t.points, np.nan))
        near = rate.groupby(self.group).rolling(5, 1, center=True).median().droplevel(0).sort_index()
        near = near.fillna(pd.Series(self.ratio(reading.fee_sign))).to_numpy()
        slack = t.rounding + near * (t.price_rounding + RATE_STEP * np.abs(t.points))
        if self.allowed.swaps:
            slack = slack + NIGHTLY_SWAP * near * t.turnover * t.nights
        steady = (near > 0) & (np.abs(money - near * t.points) <= slack)
        if self.allowed.does_convert:  # but a loss on every trade is a fee
            return steady & (self.each(money < near * t.points - t.rounding, "mean") < 0.75)
        return steady & np.isnan(self.agreed(reading.fee_sign))


def reconcile(trades: Stated, allowed: Allowed, where: Callable[[int], str]) -> Reconciled:
    count = len(trades.row)
    found = Reconciled(np.ones(count), np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count))
    unread = np.ones(count, bool)
    groupings = [np.zeros(count, np.int64), trades.symbol][: 1 + bool(np.ptp(trades.symbol))]
    with np.errstate(all="ignore"):
        for group in groupings:
            groups = _Groups(trades, group, allowed)
            for reading in groups.readings():
                if np.isnan(reading.multiplier[unread]).all():
                    continue
                taken = unread & (np.bincount(group, ~groups.fits(reading))[group] == 0)
                found.multiplier[taken] = significant(reading.multiplier[taken], 12)
                found.fee_sign[taken], found.kind[taken] = reading.fee_sign, reading.kind
                if reading.kind is not Rest.NOTHING:
                    scale = 10.0 ** (13 - np.ceil(np.log10(reading.multiplier * trades.turnover + 1e-9)))
                    found.rest[taken] = (np.round(groups.rest(reading) * scale) / scale)[taken]
                if not (unread := unread & ~taken).any():
                    return found
        raise _refusal(trades.take(trades.symbol == trades.symbol[unread.argmax()]), allowed, where)


def _refusal(trades: Stated, allowed: Allowed, where: Callable[[int], str]) -> BadInput:
    """Name the first trade that fails under the reading that fits the most."""
    groups = _Groups(trades, np.zeros(len(trades.row), np.int64), allowed)
    best = max(groups.readings(), key=lambda reading: groups.fits(reading).sum())
    at, multiplier = int(groups.fits(best).argmin()), float(best.multiplier[0])
    ours = trades.profit[at] + groups.rest(best)[at]
    valued = f" at {number(multiplier)} a point" * (multiplier != 1)
    fault = (
        f"{where(int(trades.row[at]))}: the profit is stated as {number(trades.profit[at])}, but the trade's "
        f"prices and size give {number(round(ours, 8))}{valued}."
    )
    guess = _Reading(_usual(groups.ratio(allowed.fee_signs[0])), allowed.fee_signs[0], Rest.FEES)
    if allowed.hidden_fees and groups.fits(guess).all():
        return BadInput(
            f"{fault} There are too few trades to tell a point value from fees. Pass the point value, "
            f"such as --multiplier {number(guess.multiplier[0])}."
        )
    keep = f" --multiplier {number(multiplier)}" * (multiplier != 1 or allowed.in_contracts)
    return BadInput(
        f"{fault} No point value or steady fee explains that. Fix the row, or go by the prices alone with "
        f"--table-columns profit=-{keep}."
    )
