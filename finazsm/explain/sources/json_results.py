"""The trades in the JSON results of freqtrade and LEAN, and in any JSON array of objects."""

from collections.abc import Mapping
from typing import Any

from finazsm.errors import BadInput
from finazsm.explain.symbols import listed

Rows = list[dict[str, Any]]
#: The keys that lead to the trades, in lower case. * is the name of a strategy.
PATHS = (("strategy", "*", "trades"), ("totalperformance", "closedtrades"), ())


def rows_in(document: Any, name: str, chosen: str | None) -> Rows | None:
    for path in PATHS:
        found = document
        for key in path:
            if not isinstance(found, dict):
                found = None
            elif key == "*":
                found = _strategy(found, name, chosen)
            else:
                found = next((value for own, value in found.items() if own.lower() == key), None)
        if isinstance(found, list) and all(isinstance(row, dict) for row in found):
            if any(_exits_in_parts(row) for row in found):
                return _orders(found, name)
            return [{key: _cell(value) for key, value in row.items()} for row in found]
    return None


def _strategy(results: Mapping[str, Any], name: str, chosen: str | None) -> Any:
    if len(results) > 1 and chosen not in results:
        raise BadInput(
            f"{name} has the results of {listed(list(results))}. Choose one with --table NAME, or one for "
            "each side with --table-a and --table-b."
        )
    return results.get(chosen or "", next(iter(results.values()), None))


def _cell(value: Any) -> Any:
    """LEAN writes a symbol as an object, or a list of them, with its ticker as the value."""
    if isinstance(value, list):
        return " ".join(str(_cell(item)) for item in value[:8])
    return value.get("value", value.get("Value")) if isinstance(value, dict) else value


def _exits_in_parts(trade: Mapping[str, Any]) -> bool:
    orders = trade.get("orders")
    return "profit_abs" in trade and isinstance(orders, list) and len(orders) > 2


def _orders(trades: Rows, name: str) -> Rows:
    """freqtrade's trades as fills. Where a position was adjusted, a trade's own size and prices are not
    those that were traded."""
    rows: Rows = []
    try:
        for trade in trades:
            for order in trade["orders"]:
                rate = trade["fee_open" if order["ft_is_entry"] else "fee_close"]
                size, price = float(order["amount"]), float(order["safe_price"])
                rows.append(
                    {"time": order["order_filled_timestamp"], "symbol": trade["pair"]}
                    | {"side": order["ft_order_side"], "size": size, "price": price}
                    | {"fee": size * price * float(rate), "net profit": None}
                )
            rows[-1]["fee"] -= float(trade.get("funding_fees") or 0)
            rows[-1]["net profit"] = trade["profit_abs"]
    except (LookupError, TypeError, ValueError) as error:
        raise BadInput(
            f"{name}: a trade's orders are not as freqtrade writes them ({error}). Export it again."
        ) from None
    return rows
