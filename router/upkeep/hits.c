#include "router/upkeep/hits.h"

#include "common/clock.h"
#include "router/history/time_parse.h"
#include "router/history/views.h"

#include <glib.h>
#include <inttypes.h>

enum {
    WHOLE_MODEL = -1
};

static char *key_of(const char *model, int64_t index)
{
    return g_strdup_printf("%" PRId64 " %s", index, model);
}

static void add(struct hits *hits, const char *model, int64_t index, json_int_t count)
{
    g_autofree char *key = key_of(model, index);

    count += json_integer_value(json_object_get(hits->counts, key));
    json_object_set_new(hits->counts, key, json_integer(count));
}

struct hits *hits_read(const char *history_path, int64_t since, struct error *err)
{
    json_t *usage = views_hits(history_path, since, 0, err), *entry;
    size_t i;

    if (!usage)
        return NULL;
    struct hits *hits = g_new(struct hits, 1);
    const char *oldest = json_string_value(json_object_get(usage, "since"));
    struct period start = {.from = clock_unix_us()};
    if (oldest)
        time_parse("since", oldest, start.from, &start, &(struct error){0});
    hits->since = MAX(since, start.from);
    hits->counts = json_object();
    json_array_foreach (json_object_get(usage, "indexes"), i, entry) {
        const char *model;
        json_int_t index, count;
        if (json_unpack(entry, "{ss,sI,sI}", "model", &model, "index", &index, "hits", &count) ==
            0) {
            add(hits, model, index, count);
            add(hits, model, WHOLE_MODEL, count);
        }
    }
    json_decref(usage);
    return hits;
}

void hits_free(struct hits *hits)
{
    json_decref(hits->counts);
    g_free(hits);
}

int64_t hits_of_index(const struct hits *hits, const struct catalog_model *model, int64_t index)
{
    g_autofree char *key = key_of(model->name, index);
    return json_integer_value(json_object_get(hits->counts, key));
}

int64_t hits_of_model(const struct hits *hits, const struct catalog_model *model)
{
    return hits_of_index(hits, model, WHOLE_MODEL);
}
