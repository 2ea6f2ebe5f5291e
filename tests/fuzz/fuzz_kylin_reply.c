/* Kylin's answer to a query, and its list of segments. An answer must give the same verdict and
 * well-formed rows however its bytes are cut. */
#include "backends/kylin/reply.h"
#include "backends/kylin/segment_list.h"
#include "parser/wire/result.h"
#include "tests/fuzz/fuzz.h"

#include <event2/buffer.h>

static const struct kylin_column columns[] = {
    {.type = WIRE_TYPE_VAR_STRING, .plan.type.id = SQL_TYPE_STRING},
    {.type = WIRE_TYPE_LONGLONG, .length = 20, .plan.type = {SQL_TYPE_INTEGER, 8, 0}},
    {.type = WIRE_TYPE_NEW_DECIMAL,
     .decimals = 2,
     .length = 42,
     .plan = {{SQL_TYPE_DECIMAL, 38, 2}, true}},
    {.type = WIRE_TYPE_DOUBLE, .decimals = 31, .plan = {{SQL_TYPE_DOUBLE, 0, 0}, true}},
    {.type = WIRE_TYPE_DATE, .plan.type.id = SQL_TYPE_DATE},
    {.type = WIRE_TYPE_DATETIME, .plan.type.id = SQL_TYPE_DATETIME},
    {.type = WIRE_TYPE_TINY, .length = 1, .plan.type.id = SQL_TYPE_BOOLEAN},
};

static struct kylin_reply *read_reply(struct wire_span in, uint8_t mode, size_t step,
                                      struct kylin_result *result)
{
    struct kylin_request request = {.columns = columns,
                                    .column_count = COUNT_OF(columns),
                                    .spelling = {!(mode & 1), mode & 2, mode & 4}};
    struct kylin_reply *reply = kylin_reply_new(&request, 1 << 16);

    for (size_t at = 0; at < in.len; at += step)
        if (!kylin_reply_feed(reply, (const char *)in.data + at, MIN(step, in.len - at)))
            break;
    kylin_reply_finish(reply, result);
    return reply;
}

static struct wire_span rows_of(const struct kylin_result *result)
{
    return (struct wire_span){evbuffer_pullup(result->rows, -1), evbuffer_get_length(result->rows)};
}

static void check_rows(const struct kylin_result *result, bool binary)
{
    struct wire_reader r = wire_reader_of(rows_of(result));
    struct wire_span cells[COUNT_OF(columns)];

    for (uint64_t i = 0; i < result->row_count; i++) {
        struct wire_span row = wire_get_packet(&r);
        g_assert(binary || wire_parse_text_row(row, cells, COUNT_OF(cells)));
    }
    g_assert(!r.bad && !wire_left(&r) && result->realization_count);
}

static void read_segment_list(struct wire_span in)
{
    static const struct catalog_segment segments[] = {{.id = "s0"}, {.id = "s1"}};
    static const struct catalog_model model = {
        .name = "m", .segments = segments, .segment_count = COUNT_OF(segments)};
    struct kylin_segment_list *list = kylin_segment_list_new(&model);
    struct verdict verdict = {0};

    kylin_segment_list_feed(list, (const char *)in.data, in.len);
    g_assert(kylin_segment_list_finish(list, &verdict) || verdict.detail.text[0]);
    kylin_segment_list_free(list);
}

/* The first byte gives the spelling, and the size of the pieces. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct wire_span in = {data + 1, size - 1};
    struct kylin_result whole, cut;
    struct kylin_reply *first = read_reply(in, data[0], in.len, &whole);
    struct kylin_reply *second = read_reply(in, data[0], 1 + (data[0] >> 3), &cut);

    g_assert((whole.verdict.reason == REASON_COVERED) == (cut.verdict.reason == REASON_COVERED));
    if (whole.verdict.reason == REASON_COVERED) {
        g_assert(fuzz_same(rows_of(&whole), rows_of(&cut)));
        check_rows(&whole, data[0] & 2);
    }
    kylin_reply_free(first);
    kylin_reply_free(second);
    read_segment_list(in);
    return 0;
}
