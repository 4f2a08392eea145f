"""The memory that Python and the compiled functions share. Every field is a 64-bit integer.

Each asset has an arena: a header, and then its rows. A row is one line's values for the present
block, as floats, after as many earlier ones as are looked back on. A row is named by the offset in
bytes, from its arena, of the block's first value.

A bar has an index among its asset's own bars, and a number among the stamps of all the assets. Both
count from the start of the series, also when a run is resumed.
"""

SOURCES = ("open", "high", "low", "close", "volume")
#: What the data says of an asset. A bar's number is `offset` plus its item of `numbers`, or plus its
#: index where that address is 0. `stop` is the index after its last bar.
ASSET = (*SOURCES, "numbers", "offset", "stop")
#: An arena's header. The block has `count` of the asset's bars, from the index `start`.
HEADER = (*ASSET, "start", "count", "scratch", "too_large", *(f"latest_{name}" for name in SOURCES[:4]))
#: Values that every row keeps from before the block, and has room for after it. Loops work on whole
#: vectors, so they leave rubbish there, as they do wherever a line is undefined. Nothing reads it.
BEHIND, BEYOND = 8, 40
WORD = 64
#: A row of signals has these four words of bits for each 64 bars: where a flat position may change,
#: and where a long or a short one may.
SIGNALS = ("be_long", "be_short", "end_long", "end_short")

#: A run. Each asset's steps lie `steps_size` bytes after the last one's, which is 0 where they are alike.
RUN = (
    *("bar", "stop", "block", "arenas", "arena_size", "assets", "scratch", "headers"),
    *("steps", "steps_end", "steps_size", "slides", "slides_end"),
    *("broker", "books", "books_end", "positions", "position_size", "agenda", "queue", "sort"),
    *("highs", "lows", "units", "fee_top", "fee_per_lot", "fee_bottom", "fee_minimum", "high_first"),
    *("fills", "fill_size", "pause", "overflow"),
)
#: A candidate: its signals, where its decisions' operands are among the steps, its numbers and its account.
BOOK = (
    *("signals", "cash", "fills", "fees", "operands"),
    *("trail_top", "trail_bottom", "share_top", "share_bottom", "places"),
)
#: A candidate's stake in one asset, for fixed units. `start` is the index of its first decision, and
#: `wanted` the side that its last one asked for.
HOLDING = ("start", "units", "wanted", "pending")
#: The same, for any other orders. `pending` is the asset's next event, at the index `bar`. A market order
#: makes `wanted` the units held. A price at or below `lower`, or at or above `upper`, closes the position.
POSITION = (
    *HOLDING,
    *("bar", "price", "lower", "upper", "best", "mark", "entry_price", "best_price", "entered", "has_place"),
    *(f"{side}_{name}" for side in ("long", "short") for name in ("level", "units", "lower", "upper")),
)
#: The agenda is read so many assets at a time, and is padded to that.
AGENDA_GROUP = 16
#: What is sorted, as floats: a value, what that float had to round off, and whose it is.
RANKED = ("value", "error", "asset", "padding")
FILL = ("bar", "side", "quantity", "price", "fee", "symbol")
#: Money stays below this many ticks, so that no sum of two wraps.
MOST = 2**62
#: A line that could overflow a float is refused when it passes 10 to this power.
MOST_DIGITS = 100

#: The arguments of the functions that work on whole columns. Each names the address of an array, but for
#: the counts. `ends` holds each asset's list, from the place that `bounds` gives.
PERIODS = ("assets", "headers", "starts", "keys", "bounds", "ends", "columns", "out")
RANKS = ("assets", "stamps", "values", "errors", "wanted", "queue", "sort")
