"""The memory that Python and the compiled functions share. Every field is a 64-bit integer.

Each asset has an arena: the addresses of its columns, their latest values, a scratch area, and then
its rows. A row is one line's values for the present block, as floats, after as many earlier ones as
are looked back on. A row is named by the offset in bytes, from its arena, of the block's first value.
"""

SOURCES = ("open", "high", "low", "close", "volume")
#: Where the scratch area begins, in bytes.
SCRATCH = 128
#: Values that every row keeps from before the block, and has room for after it. Loops work on whole
#: vectors, so they leave rubbish there, as they do wherever a line is undefined. Nothing reads it.
BEHIND, BEYOND = 8, 40
WORD = 64
#: A row of signals has these four words of bits for each 64 bars.
SIGNALS = ("be_long", "be_short", "end_long", "end_short")

#: A run. Bars are counted from the start of the series, also when it is resumed.
RUN = (
    *("bar", "stop", "block", "arenas", "arena_size", "assets", "steps", "steps_end", "slides", "slides_end"),
    *("broker", "books", "books_end", "positions", "agenda", "highs", "lows", "closes", "units"),
    *("fee_top", "fee_bottom", "high_first", "fills", "fill_size", "pause", "overflow"),
)
#: A candidate: its first deciding bar, its rows, its two fractions and its account.
BOOK = (
    *("start", "signals", "stops", "targets", "trail_top", "trail_bottom", "share_top", "share_bottom"),
    *("cash", "fills", "fees"),
)
#: A candidate's stake in one asset. `wanted` is the side that its last decision asked for.
POSITION = ("units", "wanted", "pending", "price", "lower", "upper", "best")
#: The agenda is read so many assets at a time, and is padded to that.
AGENDA_GROUP = 16
FILL = ("bar", "side", "quantity", "price", "fee", "symbol")
#: Money stays below this many ticks, so that no sum of two wraps.
MOST = 2**62
