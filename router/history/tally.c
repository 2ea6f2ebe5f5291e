#include "router/history/tally.h"

#include <math.h>

_Static_assert(TALLY_ENGINES + HISTORY_ENGINE_COUNT == TALLY_DURATION, "one count for each engine");

struct tally tally_of_row(const struct record_row *row)
{
    const struct record_cell *cells = row->cells;
    bool good = record_cell_is(&cells[COLUMN_OUTCOME], "ok");
    int engine = HISTORY_ENGINE_COUNT - 1;

    while (engine > 0 && !record_cell_is(&cells[COLUMN_ENGINE], history_engine_name(engine)))
        engine--;
    bool missed = engine == HISTORY_ENGINE_STARROCKS && cells[COLUMN_TABLES].present &&
                  !record_cell_is(&cells[COLUMN_REASON], reason_code(REASON_NOT_A_QUERY)) &&
                  !record_cell_is(&cells[COLUMN_REASON], reason_code(REASON_MULTI_STATEMENT));
    struct tally tally = {.of = {
                              [TALLY_COUNT] = 1,
                              [TALLY_ERRORS] = !good,
                              [TALLY_QUERIES] = missed || engine > HISTORY_ENGINE_STARROCKS,
                              [TALLY_DURATION] = cells[COLUMN_DURATION_US].number,
                              [TALLY_STARROCKS] = cells[COLUMN_STARROCKS_US].number,
                              [TALLY_ROWS] = cells[COLUMN_ROWS].number,
                              [TALLY_BYTES] = cells[COLUMN_BYTES].number,
                              [TALLY_MAX_DURATION] = cells[COLUMN_DURATION_US].number,
                              [TALLY_LAST_TIME] = cells[COLUMN_TIME].number,
                              [TALLY_LAST_ID] = cells[COLUMN_ID].number,
                              [TALLY_LAST_GOOD_ID] = good ? cells[COLUMN_ID].number : 0,
                          }};
    tally.of[TALLY_ENGINES + engine] = 1;
    return tally;
}

static void add_to_bucket(struct tally *tally, uint64_t bucket, int64_t count)
{
    if (!tally->durations)
        tally->durations = g_new0(int64_t, TALLY_BUCKETS);
    tally->durations[MIN(bucket, TALLY_BUCKETS - 1)] += count;
}

/* Below 16 each value has a bucket; above, the four highest bits choose it. */
void tally_add_duration(struct tally *tally, int64_t duration)
{
    uint64_t value = (uint64_t)MAX(duration, 0);
    uint64_t shift = value < 16 ? 0 : g_bit_storage(value) - 4;

    add_to_bucket(tally, 8 * shift + (value >> shift), 1);
}

static int64_t middle_of(int bucket)
{
    int shift = bucket < 16 ? 0 : bucket / 8 - 1;
    return ((int64_t)(bucket - 8 * shift) << shift) + (INT64_C(1) << shift) / 2;
}

int64_t tally_percentile(const struct tally *tally, double fraction)
{
    int64_t left = (int64_t)ceil(fraction * (double)tally->of[TALLY_COUNT]);
    int bucket = 0;

    while (bucket < TALLY_BUCKETS - 1 && (left -= tally->durations[bucket]) > 0)
        bucket++;
    return MIN(middle_of(bucket), tally->of[TALLY_MAX_DURATION]);
}

static void merge_field(struct tally *into, uint64_t field, int64_t value)
{
    if (field >= TALLY_MAX_DURATION)
        into->of[field] = MAX(into->of[field], value);
    else if (__builtin_add_overflow(into->of[field], value, &into->of[field]))
        into->of[field] = INT64_MAX;
}

void tally_merge(struct tally *into, const struct tally *from)
{
    for (int i = 0; i < TALLY_FIELDS; i++)
        merge_field(into, i, from->of[i]);
    for (int i = 0; from->durations && i < TALLY_BUCKETS; i++)
        add_to_bucket(into, i, from->durations[i]);
}

void tally_clear(struct tally *tally)
{
    g_free(tally->durations);
    *tally = (struct tally){0};
}

static uint8_t *put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

static uint64_t get(const uint8_t **at, const uint8_t *end)
{
    uint64_t value = 0;

    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        value |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            break;
    }
    return value;
}

/* Numbers in LEB128: how many fields, the fields, then each used bucket and its count. */
size_t tally_encode(const struct tally *tally, uint8_t out[TALLY_MAX_SIZE])
{
    uint8_t *at = put(out, TALLY_FIELDS);

    for (int i = 0; i < TALLY_FIELDS; i++)
        at = put(at, (uint64_t)tally->of[i]);
    for (int i = 0; tally->durations && i < TALLY_BUCKETS; i++) {
        if (tally->durations[i])
            at = put(put(at, i), (uint64_t)tally->durations[i]);
    }
    return (size_t)(at - out);
}

void tally_merge_column(struct tally *into, sqlite3_stmt *statement, int column)
{
    const uint8_t *data = sqlite3_column_blob(statement, column);

    if (!data)
        return;
    const uint8_t *end = data + sqlite3_column_bytes(statement, column);
    uint64_t fields = get(&data, end);

    for (uint64_t i = 0; i < MIN(fields, TALLY_FIELDS); i++)
        merge_field(into, i, (int64_t)get(&data, end));
    while (data < end) {
        uint64_t bucket = get(&data, end);
        add_to_bucket(into, bucket, (int64_t)get(&data, end));
    }
}
