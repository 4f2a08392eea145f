/* The engine: long while a fast average of the closes is above a slow one, and short while it is below. */
#include <stdint.h>

typedef struct { int64_t bar, side, quantity, price, fee; } Fill;

/* An order fills `lag` bars after the close that decides it. The fee is fee_over / fee_under of its value. */
typedef struct { int64_t fast, slow, lag, quantity, fee_over, fee_under; } Settings;

/* A plain mean of the first `period` prices, and the exponential average after that. */
static double step(double level, int64_t price, int64_t count, int64_t period) {
    return level + (price - level) * (count <= period ? 1.0 / count : 2.0 / (period + 1));
}

static int64_t round_half_even(int64_t over, int64_t under) {
    int64_t whole = over / under, twice_rest = 2 * (over % under);
    return whole + (twice_rest > under || (twice_rest == under && whole % 2));
}

/* Orders fill at `prices`. Returns how many fills it wrote. */
int64_t ema_cross(const int64_t *close, const int64_t *prices, int64_t bars, const Settings *given, Fill *fills) {
    const Settings s = *given;
    double fast = 0, slow = 0;
    int64_t count = 0, held = 0;
    for (int64_t bar = 0; bar < bars - s.lag; bar++) {
        fast = step(fast, close[bar], bar + 1, s.fast);
        slow = step(slow, close[bar], bar + 1, s.slow);
        int64_t side = bar < s.slow - 1 ? 0 : fast - slow > 1e-6 ? 1 : slow - fast > 1e-6 ? -1 : held;
        if (side != held) {
            int64_t quantity = s.quantity * (held ? 2 : 1), price = prices[bar + s.lag];
            int64_t fee = round_half_even(quantity * price * s.fee_over, s.fee_under);
            fills[count++] = (Fill){bar + s.lag, side, quantity, price, fee};
            held = side;
        }
    }
    return count;
}
