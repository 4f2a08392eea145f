"""Each of a tree's functions' time, from cProfile's record."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

ANONYMOUS = re.compile(r"(\.<locals>)?\.<(genexpr|listcomp|dictcomp|setcomp|lambda)>")


def charged(entries: Sequence[Any], home: str) -> dict[str, float]:
    """Seconds by "file:function", for the files under `home`. Line numbers move, so they are no part of it.

    A function is charged with its own time and that of the libraries it calls: its author wants to hear
    of the function that now sorts, and not of `sort`. What a library calls back is charged to the callback.
    """
    by_code = {entry.code: entry for entry in entries}
    shares: dict[Any, float] = {}

    def own(code: Any) -> bool:
        return not isinstance(code, str) and code.co_filename.startswith(home)

    def in_libraries(entry: Any) -> float:
        calls = (call for call in entry.calls or () if not own(call.code))
        return sum(call.inlinetime + (call.totaltime - call.inlinetime) * share(call.code) for call in calls)

    def share(code: Any) -> float:
        """Of the time below a library's function, the part that stays in libraries."""
        if code not in shares:
            shares[code] = 1  # for a recursive call
            if (entry := by_code.get(code)) and (below := entry.totaltime - entry.inlinetime) > 0:
                shares[code] = min(1, in_libraries(entry) / below)
        return shares[code]

    found: dict[str, float] = defaultdict(float)
    for entry in entries:
        if own(entry.code):
            name = f"{entry.code.co_filename}:{ANONYMOUS.sub('', entry.code.co_qualname)}"
            found[name] += entry.inlinetime + in_libraries(entry)
    return found
