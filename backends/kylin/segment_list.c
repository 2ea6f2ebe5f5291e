#include "backends/kylin/segment_list.h"

#include "common/memory.h"

#include <glib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    FIELD_SIZE = 128,
    /* {"data": {"total_size": 1, "value": [{"id": ...}]}} */
    DEPTH_DATA = 2,
    DEPTH_SEGMENT = 4,
};

struct kylin_segment_list {
    const struct catalog_model *model;
    GHashTable *segments;   /* the model's, by id */
    GHashTable *listed_ids; /* of those that were listed, perhaps more than once */
    yajl_handle parser;
    size_t bytes;
    bool broken, has_others;

    int depth;
    char keys[DEPTH_SEGMENT + 1][FIELD_SIZE]; /* the last one at each depth */
    char id[FIELD_SIZE], status[FIELD_SIZE];
    int64_t rows, listed, total;
};

static void keep(char out[FIELD_SIZE], const void *text, size_t len)
{
    g_snprintf(out, FIELD_SIZE, "%.*s", (int)MIN(len, FIELD_SIZE), (const char *)text);
}

static bool is_at(const struct kylin_segment_list *r, int depth, const char *key)
{
    return r->depth == depth && strcmp(r->keys[1], "data") == 0 &&
           (depth == DEPTH_DATA || strcmp(r->keys[DEPTH_DATA], "value") == 0) &&
           (!key || strcmp(r->keys[depth], key) == 0);
}

static int on_number(void *arg, const char *text, size_t len)
{
    struct kylin_segment_list *r = arg;
    char number[FIELD_SIZE];

    keep(number, text, len);
    if (is_at(r, DEPTH_DATA, "total_size"))
        r->total = g_ascii_strtoll(number, NULL, 10);
    if (is_at(r, DEPTH_SEGMENT, "source_count"))
        r->rows = MAX(g_ascii_strtoll(number, NULL, 10), -1);
    return true;
}

static int on_string(void *arg, const unsigned char *text, size_t len)
{
    struct kylin_segment_list *r = arg;

    if (is_at(r, DEPTH_SEGMENT, "id"))
        keep(r->id, text, len);
    if (is_at(r, DEPTH_SEGMENT, "status"))
        keep(r->status, text, len);
    return true;
}

static int on_key(void *arg, const unsigned char *text, size_t len)
{
    struct kylin_segment_list *r = arg;

    if (r->depth <= DEPTH_SEGMENT)
        keep(r->keys[r->depth], text, len);
    return true;
}

static int on_open(void *arg)
{
    struct kylin_segment_list *r = arg;

    if (++r->depth == DEPTH_SEGMENT) {
        r->id[0] = r->status[0] = '\0';
        r->rows = -1;
    }
    return true;
}

static int on_close(void *arg)
{
    struct kylin_segment_list *r = arg;

    if (is_at(r, DEPTH_SEGMENT, NULL)) {
        const struct catalog_segment *segment = g_hash_table_lookup(r->segments, r->id);
        bool built = strcmp(r->status, "NEW") != 0;
        r->listed++;
        /* A segment keeps its id when a sub-partition is built in it, or dropped. */
        if (built && segment && segment->source_rows == r->rows)
            g_hash_table_add(r->listed_ids, (void *)segment->id);
        else if (built)
            r->has_others = true;
    }
    r->depth--;
    return true;
}

struct kylin_segment_list *kylin_segment_list_new(const struct catalog_model *model)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_open,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_open,
        .yajl_end_array = on_close,
    };
    struct kylin_segment_list *r = g_new0(struct kylin_segment_list, 1);

    r->parser = yajl_alloc(&callbacks, memory_for_yajl(), r);
    r->model = model;
    r->total = -1;
    r->segments = g_hash_table_new(g_str_hash, g_str_equal);
    r->listed_ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < model->segment_count; i++)
        g_hash_table_insert(r->segments, (void *)model->segments[i].id,
                            (void *)&model->segments[i]);
    return r;
}

void kylin_segment_list_free(struct kylin_segment_list *r)
{
    if (!r)
        return;
    yajl_free(r->parser);
    g_hash_table_destroy(r->segments);
    g_hash_table_destroy(r->listed_ids);
    g_free(r);
}

bool kylin_segment_list_feed(struct kylin_segment_list *r, const char *bytes, size_t len)
{
    r->bytes += len;
    r->broken = r->broken || r->bytes > KYLIN_SEGMENT_LIST_MAX_BYTES ||
                yajl_parse(r->parser, (const unsigned char *)bytes, len) != yajl_status_ok;
    return !r->broken;
}

bool kylin_segment_list_finish(struct kylin_segment_list *r, struct verdict *verdict)
{
    const char *model = r->model->name;

    if (r->broken || yajl_complete_parse(r->parser) != yajl_status_ok || r->listed != r->total)
        return verdict_miss(verdict, REASON_KYLIN_BAD_REPLY,
                            "Kylin did not list all the segments of model %s", model);
    if (g_hash_table_size(r->listed_ids) != r->model->segment_count || r->has_others)
        return verdict_miss(verdict, REASON_SEGMENTS_CHANGED,
                            "a segment of model %s was just built, refreshed or dropped, so "
                            "Kylin's rows may not be those that were checked",
                            model);
    return true;
}
