/* An engine as a separate program, by the protocol of docs/reference/programs.md. After `make`, try:
 *     finazsm compare program:./engine fused
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ema_cross.h"

static void fail(const char *what) {
    perror(what);
    exit(1);
}

/* What follows `key` in a request. Its JSON has no spaces, so searching will do for a parser. */
static const char *after(const char *text, const char *key) {
    const char *found = strstr(text, key);
    if (!found) {
        fprintf(stderr, "the request has no %s\n", key);
        exit(1);
    }
    return found + strlen(key);
}

/* Opens the file whose path ends at the next quote. */
static int open_quoted(const char *quoted, int flags) {
    char *path = strndup(quoted, strcspn(quoted, "\""));
    int file = open(path, flags);
    if (file < 0) fail(path);
    free(path);
    return file;
}

static int64_t bars, room, *opens, *closes;
static Fill *fills;

/* The file holds six columns: timestamp, open, high, low, close and volume. */
static int64_t *read_column(int file, int64_t *column, int place) {
    int64_t size = bars * sizeof *column;
    column = realloc(column, size + 1);
    if (!column || pread(file, column, size, place * size) != size) fail("reading the bars");
    return column;
}

static void load(const char *request) {
    bars = atoll(after(request, "\"count\":"));
    int file = open_quoted(after(request, "\"bars\":\""), O_RDONLY);
    opens = read_column(file, opens, 1);
    closes = read_column(file, closes, 4);
    close(file);

    int64_t new_room = atoll(after(request, "\"room\":"));
    if (new_room > room) { /* The fills go straight into their file, which stays mapped until it grows. */
        if (fills) munmap(fills, room);
        file = open_quoted(after(request, "\"fills\":\""), O_RDWR);
        fills = mmap(NULL, room = new_room, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (fills == MAP_FAILED) fail("mapping the fills");
        close(file);
    }
    printf("{\"loaded\":%lld}\n", (long long)bars);
}

static void run(const char *request) {
    const char *params = after(request, "\"params\":"), *fee_bps = after(request, "\"fee_bps\":[");
    Settings settings = {
        .fast = atoll(after(params, "\"fast\":")),
        .slow = atoll(after(params, "\"slow\":")),
        .lag = strstr(request, "\"execution\":\"next_open\"") != NULL,
        .quantity = atoll(after(request, "\"quantity\":")),
        .fee_over = atoll(fee_bps),
        .fee_under = atoll(after(fee_bps, ",")) * 10000,
    };
    int64_t count = ema_cross(closes, settings.lag ? opens : closes, bars, &settings, fills);
    printf("{\"fills\":%lld}\n", (long long)count);
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that each answer is flushed */
    puts("{\"protocol\":1,\"name\":\"C example\",\"version\":\"1.0\",\"one_thread\":true,"
         "\"strategies\":[\"ema-cross\"],\"runs\":[\"next_open\",\"same_close\"]}");
    char *request = NULL;
    size_t size = 0;
    while (getline(&request, &size, stdin) > 0) {
        if (strstr(request, "{\"type\":\"load\"") == request) load(request);
        else run(request);
    }
    return 0;
}
