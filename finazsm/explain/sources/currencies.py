"""Fees and prices in other currencies than the profit's."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from finazsm.errors import BadInput
from finazsm.explain.sources.layouts import CURRENCIES
from finazsm.market.bars import Floats, Ints

Words = tuple[Sequence[str], Ints]  # distinct texts, and each row's
PAIR = re.compile(rf"(.{{2,}}?)[-/_]?({CURRENCIES.upper()})(?:[-:.].*)?")


def fee_rates(
    name: str, symbols: Words, quotes: Words, fees: Words, price: Floats, rates: Mapping[str, float]
) -> Floats:
    """For each row, what one unit of its fee's currency is worth in that of its price.

    A fee in the asset that is traded is worth the row's price. A row with no fee has the currency "".
    """
    shape = [len(texts) for texts, _ in (symbols, quotes, fees)]
    codes, which = np.unique(
        np.ravel_multi_index([x[1] for x in (symbols, quotes, fees)], shape), False, True
    )
    paid_in = {fees[0][at].upper() for at in np.unique(fees[1])} - {""} - set(rates)
    worth = np.ones(len(codes))
    for at, (symbol, quote, fee) in enumerate(zip(*np.unravel_index(codes, shape), strict=True)):
        pair, currency = PAIR.fullmatch(symbols[0][symbol].upper()), fees[0][fee].upper()
        priced_in = quotes[0][quote].upper() or (pair[2] if pair else "")
        if currency in ("", priced_in):
            continue
        if pair and currency == pair[1]:
            worth[at] = np.nan
        elif currency in rates:
            worth[at] = rates[currency] / rates.get(priced_in, 1)
        elif priced_in in rates:
            worth[at] = 1 / rates[priced_in]
        elif priced_in or len(paid_in) > 1:
            other = currency if priced_in else " and ".join(sorted(paid_in))
            raise BadInput(
                f"{name} has fees in {other}, and prices in {priced_in or 'one currency'}. Say what one "
                f"{currency} is worth in the currency of the prices, with --exchange-rate {currency}=RATE."
            )
    return np.where(np.isnan(worth[which]), price, worth[which])


def price_rates(name: str, quotes: Words, rates: Mapping[str, float]) -> Floats:
    """For each row, what its price's currency is worth in the one that profits are added up in."""
    used = [quotes[0][at].upper() for at in np.argsort(-np.bincount(quotes[1]), kind="stable").tolist()]
    used = [currency for currency in used[: len(np.unique(quotes[1]))] if currency]
    if len(used := list(dict.fromkeys(used))) < 2:
        return np.ones(len(quotes[1]))
    if len(unpriced := [currency for currency in used if currency not in rates]) > 1:
        flag = ",".join(f"{currency}=RATE" for currency in unpriced[1:])
        raise BadInput(
            f"{name} has prices in {' and '.join(unpriced)}, whose profits do not add up. Say what the "
            f"others are worth in {unpriced[0]}, with --exchange-rate {flag}, or choose a --symbol."
        )
    return np.array([rates.get(currency.upper(), 1) for currency in quotes[0]])[quotes[1]]
