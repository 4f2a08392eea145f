"""The terms that an adapter applied, as the gates execution_contract and capital_policy compare them."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

from finazsm.engines.protocol import Adapter, WrongShape
from finazsm.language.model import Strategy
from finazsm.language.tree import constant, walk
from finazsm.trading.contract import BothLevels, Execution, Sizing

SIZES = {"quantity": "{} units", "cash_share": "{} of cash", "equity_share": "{} of equity"}
UNIT_FEES = {"fee_per_unit": "{} a unit", "fee_minimum": "at least {} a fill"}
#: A quantity is in lots, as in `Terms`. Cash and fees are in the data's currency.
NUMBERS = (*SIZES, "cash", "fee_bps", "lot", *UNIT_FEES)
CHOICES = {"execution": Execution, "both_levels": BothLevels}
TERMS = (*CHOICES, *NUMBERS)


class Applied(NamedTuple):
    execution: str
    both_levels: str
    capital_policy: str


def _sent(adapter: Adapter, strategy: Strategy | None) -> dict[str, Any]:
    terms, file = adapter.terms, strategy and strategy.definition
    sent: dict[str, Any] = {"execution": terms.execution, "fee_bps": terms.fee_bps}
    sent["both_levels"] = file.both_levels if file else BothLevels.STOP_FIRST
    if not (strategy and file):
        return sent | {"quantity": terms.quantity}
    sent |= {"cash": file.cash} if file.keeps_cash else {}
    sent |= {key: value for key in UNIT_FEES if (value := getattr(file, key))}
    sent |= {"lot": file.lot} if file.lot != 1 else {}
    if file.share and file.sizing is not Sizing.UNITS:
        return sent | {file.sizing.value: constant(file.share, strategy.params)}
    return sent | {"quantity": terms.quantity}


def _has_one_size(strategy: Strategy | None, searched: bool) -> bool:
    """If not, there is no number to compare, and parity alone shows that the sizes were equal."""
    if not (file := strategy and strategy.definition):
        return True
    swept = searched and any(node.op == "param" for node in walk([file.share]))
    return not (file.formulas.size or swept)


def _text(number: Any) -> str:
    """The same for 0.1, Fraction(1, 10) and Decimal("0.10")."""
    return f"{float(number):.15g}"


def applied(adapter: Adapter, strategy: Strategy | None, searched: bool = False) -> Applied:
    """What the adapter says, and for the rest what it was sent. `searched`, it ran with several params."""
    said = adapter.applied
    if not isinstance(said, Mapping) or not set(said) <= set(TERMS):
        raise WrongShape(f"`applied` must be a dict with keys among {', '.join(TERMS)}")
    for key, value in said.items():
        if not (
            value in tuple(CHOICES[key]) if key in CHOICES else isinstance(value, Real | Decimal | Fraction)
        ):
            allowed = " or ".join(CHOICES[key]) if key in CHOICES else "a number"
            raise WrongShape(f"`applied` has {key} = {value!r}, where {allowed} belongs")
    sent = _sent(adapter, strategy)
    terms = {
        key: value for key, value in sent.items() if key not in SIZES or not set(said) & set(SIZES)
    } | dict(said)

    def in_words(forms: Mapping[str, str], unsaid: int | None = None) -> list[str]:
        return [
            words.format(_text(terms[key]))
            for key, words in forms.items()
            if terms.get(key, unsaid) != unsaid
        ]

    size = " and ".join(in_words(SIZES | ({"quantity": "{} lots"} if terms.get("lot", 1) != 1 else {})))
    policy = [
        size if _has_one_size(strategy, searched) else "sizes by formula",
        *in_words({"lot": "lots of {}"}, unsaid=1),
        f"{_text(terms['fee_bps'])} bp",
        *in_words(UNIT_FEES, unsaid=0),
        f"{_text(terms['cash'])} cash" if "cash" in terms else "unlimited cash",
    ]
    return Applied(str(terms["execution"]), str(terms["both_levels"]), ", ".join(policy))
