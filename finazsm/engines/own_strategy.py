"""Whether functions under `@finazsm.engine` are their own strategy, or need to be given one."""

from collections.abc import Collection, Mapping, Sequence

from finazsm.errors import BadInput, suggestion

#: A function's arguments after the prices: for each, whether it has a default.
Arguments = Mapping[str, bool]
ANY_KEYWORD = "**"  # stands for `**params` among them
TERMS = ("execution", "quantity", "fee_bps", "tick")  # what any function may ask for, even with no strategy


def own_strategies(functions: Sequence[Arguments], params: Collection[str]) -> bool:
    """Whether all of them can run on the prices and these parameters alone."""
    known = {name for arguments in functions for name in arguments}
    needed = {name for arguments in functions for name, has_default in arguments.items() if not has_default}
    if needed - {*params, *TERMS} or known & {"strategy", "tables"}:
        return False
    if ANY_KEYWORD in known:
        return bool(params)  # with none given, it waits for a strategy's
    for name in set(params) - known:
        hint = suggestion(name, known) or "Check its spelling, or pass --strategy."
        raise BadInput(f"--param {name}: no function has an argument of that name. {hint}")
    return True
