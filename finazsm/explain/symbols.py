"""Which symbol of one side is which of the other, or of the bars. Two symbols are never made one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence


def listed(symbols: Sequence[str]) -> str:
    return ", ".join(symbols[:8]) + (", ..." if len(symbols) > 8 else "")


def in_parameters(symbol: str) -> str:
    """The asset in the label of a column of vectorbt's, such as (10, 20, 'KO'); or the symbol itself."""
    return symbol.split("'")[-2] if symbol.startswith("(") and symbol.count("'") > 1 else symbol


def spellings(symbol: str) -> set[str]:
    """Engines differ in case, and add a venue or parameters: KO.XNYS, NYSE:KO or (10, 20, 'KO')."""
    parts = symbol, symbol.rpartition(".")[0], symbol.rpartition(":")[2], in_parameters(symbol)
    return {part.casefold() for part in parts if part}


def matched(symbols: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Each symbol's name among `known`, where it has exactly one that no other symbol has; else its own."""
    own, exact = set(symbols), set(known)
    free = defaultdict(list)
    for name in known:
        if name not in own:
            free[name.casefold()].append(name)
    found = {s: [name for form in spellings(s) for name in free.get(form, ())] for s in own - exact}
    claims = Counter(name for names in found.values() for name in names)
    sure = {s: names[0] for s, names in found.items() if len(names) == 1 and claims[names[0]] == 1}
    return {symbol: sure.get(symbol, symbol) for symbol in symbols}


def common_names(a: Collection[str], b: Collection[str]) -> list[dict[str, str]]:
    """For each side, its symbols' names in the comparison. Two spellings of an asset take the shorter."""
    links = {(x, y) for x, y in matched(a, b).items() if x != y}
    links |= {(x, y) for y, x in matched(b, a).items() if x != y}
    uses = Counter(name for link in links for name in link)
    shorter = {x: min(link, key=lambda s: (len(s), s)) for link in links for x in link}
    sure = {x for link in links if uses[link[0]] == uses[link[1]] == 1 for x in link}
    return [{symbol: shorter[symbol] if symbol in sure else symbol for symbol in side} for side in (a, b)]
