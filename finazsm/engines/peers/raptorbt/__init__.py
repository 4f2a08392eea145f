"""raptorbt. See docs/peers.md."""

from finazsm.engines.entry import STAGED, Builtin, Limit

ADAPTERS: dict[str, Builtin] = {
    "RAPTORBT": Builtin(
        "peers.raptorbt.adapter:Raptorbt",
        "raptorbt",
        "its Rust array runner and sessions",
        STAGED,
        needs="raptorbt",
        package="raptorbt",
        cannot=(
            Limit(
                "target",
                "raptorbt fills a target at its level even when the bar opens beyond it, "
                "where the rules fill it at the open.",
            ),
        ),
        races=True,
    )
}
