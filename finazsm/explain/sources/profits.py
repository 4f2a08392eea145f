"""A table's fills in money: multipliers, fees and currencies, with notes on what was inferred."""

import re

import numpy as np
import pandas as pd

from finazsm.errors import BadInput
from finazsm.explain.book import Book
from finazsm.explain.sources.columns import Columns
from finazsm.explain.sources.currencies import price_rates
from finazsm.explain.sources.headings import plain
from finazsm.explain.sources.layouts import Profit
from finazsm.explain.sources.reconcile import Allowed, Reconciled, Rest, Stated, reconcile, significant
from finazsm.explain.symbols import listed
from finazsm.explain.wording import number
from finazsm.market.bars import Floats, Ints

INFERRED = {
    Rest.FEES: "its profits are after fees of {}, which have no column",
    Rest.ROUNDED_PRICES: "its prices or sizes are rounded, and its own profits are used: {} less in all",
    Rest.CURRENCY: "its profits are converted to another currency than that of its prices, and are used",
}


class Profits:
    """Call `reconcile` if the table states profits, and then `book`."""

    def __init__(self, table: Columns) -> None:
        self.table, self.name = table, table.cells.name
        self.symbols, self.symbol = table.symbols
        self.given = table.table_options.multiplier_of(self.symbols)
        own = self._own_multipliers()
        self.multiplier = np.where(np.isnan(own), self.given, own)  # NaN while unknown
        self.rate = np.ones(len(self.symbols))  # from the prices' currency to the profits'
        heading = plain(table.header.roles.get("profit", ""))
        said_net = table.layout.profit is Profit.EITHER and re.search("net|comm", heading)
        self.holds = Profit.GROSS if "gross" in heading else Profit.NET if said_net else table.layout.profit
        self.fee_sign = int(self.holds is not Profit.GROSS)
        self.stated = self.hid_fees = self.rebates = False

    @property
    def money_per_point(self) -> Floats:
        return np.nan_to_num(self.multiplier, nan=1) * self.rate

    def _own_multipliers(self) -> Floats:
        """By symbol, from a column of multipliers, or of values that are a round multiple of price × size."""
        values, found = self.table.values, np.full(len(self.symbols), np.nan)
        if "multiplier" in values:
            own = values["multiplier"]
            self.table.refuse(np.isinf(own) | (own < 0), "multiplier", "a number above 0")
            found[self.symbol[own > 0]] = own[own > 0]
        elif "value" in values:
            with np.errstate(all="ignore"):
                ratio = pd.Series(np.abs(values["value"] / values["size"] / values["price"]))
            if "trade" in self.table.cells.columns:  # both of a trade's rows have the value at its entry
                ratio = ratio[self.table.says("side", ("entry long", "entry short"))]
            typical = ratio.groupby(self.symbol[ratio.index]).median()
            rounded = significant(typical.to_numpy(), 3)
            found[typical.index] = np.where(np.abs(typical / rounded - 1) < 2e-4, rounded, np.nan)
        return significant(found, 12)

    def reconcile(self, trades: Stated) -> Reconciled:
        if not len(trades.row):
            return Reconciled(np.empty(0), trades.row, trades.row, np.empty(0))
        table, gross = self.table, self.holds is Profit.GROSS
        signs = (0,) if gross else (1,) if not trades.fee.any() else (1, 0, -1)[: 2 + table.costs_negated]
        roles = table.header.roles
        named = {m[1] for r in ("price", "profit") if (m := re.search(r" ([A-Z]{3,5})$", roles.get(r, "")))}
        allowed = Allowed(
            self.multiplier,
            signs,
            hidden_fees=not gross,
            swaps=table.layout.hides_swaps,
            in_contracts=table.layout.in_contracts,
            may_convert=table.layout.converts or len(named) > 1,
            does_convert=len(named) > 1,
        )
        found = reconcile(trades, allowed, table.cells.where)
        before = np.nan_to_num(self.multiplier, nan=1)
        self.multiplier[trades.symbol] = found.multiplier
        self.stated, self.hid_fees = True, bool((found.kind == Rest.FEES).any())
        self.fee_sign, self.rebates = int(found.fee_sign[0] != 0), bool((found.fee_sign < 0).any())
        if (converted := found.kind == Rest.CURRENCY).any():
            gain = found.multiplier * trades.points
            ours, theirs = (
                np.bincount(trades.symbol, np.abs(x) * converted, len(self.symbols))
                for x in (gain, gain - found.rest)
            )
            self.rate = np.divide(theirs, ours, out=self.rate, where=ours > 0)
        if len(inferred := np.flatnonzero(np.nan_to_num(self.multiplier, nan=1) != before)):
            table.notes.append(f"{self.name}: its profits imply a point value of {self._listed(inferred)}.")
        for kind, text in INFERRED.items():
            if (own := found.kind == kind).any():
                table.notes.append(f"{self.name}: {text.format(number(round(found.rest[own].sum(), 8)))}.")
        if len(signs) > 1 and not self.fee_sign:
            table.notes.append(f"{self.name}: its profits are before its fees, which are taken off.")
        return found

    def _listed(self, symbols: Ints) -> str:
        named = [(number(self.multiplier[at]), self.symbols[at]) for at in symbols[:9]]
        return listed([f"{value} for {symbol}" if symbol else value for value, symbol in named])

    def book(
        self,
        rows: Ints,
        time: Ints,
        units: Floats,
        price: Floats,
        fee: Floats,
        rest: Floats | None = None,
        kind: Ints | None = None,
    ) -> Book:
        """Each fill comes from one of the table's `rows`. `rest` and `kind` are as `reconcile` found them."""
        table, symbol = self.table, self.symbol[rows]
        unknown = np.isnan(self.multiplier) & (np.bincount(symbol, minlength=len(self.symbols)) > 1)
        if table.layout.in_contracts and unknown.any():
            names = [self.symbols[at] for at in np.flatnonzero(unknown)]
            several = len(self.symbols) > 1
            flag = "'" + ",".join(f"{name}=X" for name in names[:8]) + "'" if several else "X"
            raise BadInput(
                f"{self.name} is {table.layout.name}, and does not state what a point of "
                f"{listed(names) or 'price'} is worth. Pass --multiplier {flag}, where X is 1 for shares."
            )
        if len(scaled := np.flatnonzero(np.nan_to_num(self.multiplier, nan=1) != 1)):
            table.notes.append(f"{self.name}: sizes are shown times the point value, {self._listed(scaled)}.")
        if table.costs_negated and not self.rebates:
            table.notes.append(f"{self.name} writes its fees as negative numbers. They are read as costs.")
        fee, adjustment = -fee if self.rebates else fee, None
        if rest is not None and kind is not None and rest.any():
            fee, adjustment = fee + rest * (kind == Rest.FEES), rest * (kind != Rest.FEES)
        rate: Floats | float = 1.0
        if "currency" in table.cells.columns and not table.options.symbol:
            currencies, currency = table.words("currency")
            rate = price_rates(self.name, (currencies, currency[rows]), table.table_options.exchange_rates)
        return Book(
            self.name,
            time,
            units * np.nan_to_num(self.multiplier, nan=1)[symbol] * rate,
            price,
            fee * rate,
            symbol,
            tuple(self.symbols),
            table.numbered,
            states_fees=table.states_fees or self.hid_fees or (self.stated and self.holds is Profit.NET),
            adjustment=None if adjustment is None else adjustment * rate,
            converted=kind is not None and bool((kind == Rest.CURRENCY).any()),
            reconciled=self.stated,
            zone=table.zone,
        )
