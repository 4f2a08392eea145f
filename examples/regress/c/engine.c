/* Long while a fast average is above a slow one, and short while it is below. */
#include <stdint.h>

static double step(double level, int64_t price, int64_t count, int64_t period) {
    return level + (price - level) * (count <= period ? 1.0 / count : 2.0 / (period + 1));
}

/* Writes the bar and the side of each change of position, and returns how many there are. */
int64_t crossings(const int64_t *close, int64_t bars, int64_t fast, int64_t slow, int64_t *at, int64_t *side) {
    double a = 0, b = 0;
    int64_t found = 0, held = 0;
    for (int64_t bar = 0; bar < bars; bar++) {
        a = step(a, close[bar], bar + 1, fast);
        b = step(b, close[bar], bar + 1, slow);
        int64_t wanted = bar < slow - 1 ? 0 : a - b > 1e-6 ? 1 : b - a > 1e-6 ? -1 : held;
        if (wanted != held) {
            at[found] = bar;
            side[found++] = held = wanted;
        }
    }
    return found;
}
