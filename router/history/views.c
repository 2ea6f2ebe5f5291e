#include "router/history/views.h"

#include "common/civil.h"
#include "router/history/totals.h"

static struct db *begin_view(const char *path, struct error *err)
{
    struct db *db = schema_open(path, false, err);

    if (db)
        db_run(db, "BEGIN");
    return db;
}

static json_t *finish_view(json_t *view, struct db *db, const char *path, struct error *err)
{
    if (schema_finish_reading(db, path, err))
        return view;
    json_decref(view);
    return NULL;
}

/* null for 0. */
static json_t *describe_time(int64_t time)
{
    char text[LOG_TIME_SIZE];
    return time ? json_string(log_format_time(time, text)) : json_null();
}

static json_t *describe_engines(const struct tally *tally)
{
    json_t *engines = json_object();

    for (int i = 0; i < HISTORY_ENGINE_COUNT; i++)
        json_object_set_new(engines, history_engine_name(i),
                            json_integer(tally->of[TALLY_ENGINES + i]));
    return engines;
}

/* Sets these columns of a record in the object, and returns that. If the record is gone, frees it
 * and returns NULL. */
static json_t *add_sample(json_t *object, struct db *db, int64_t id,
                          const enum record_column_id *columns, size_t count)
{
    g_autofree struct record_row *row = schema_find_row(db, id);

    if (!row) {
        json_decref(object);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const struct record_column *column = &record_columns[columns[i]];
        const struct record_cell *cell = &row->cells[columns[i]];
        json_t *value = NULL;
        if (cell->present)
            value = column->type == RECORD_JSON ? json_loads(cell->text, JSON_ALLOW_NUL, NULL)
                                                : json_string(cell->text);
        json_object_set_new(object, column->name, value ? value : json_null());
    }
    return object;
}

/* TALLY_FIELDS stands for the mean duration. */
static int64_t weight_of(const struct group *group, enum tally_field field)
{
    const int64_t *of = group->tally.of;
    return field == TALLY_FIELDS ? of[TALLY_DURATION] / MAX(of[TALLY_COUNT], 1) : of[field];
}

static int by_weight(const void *a, const void *b, void *field)
{
    const struct group *x = a, *y = b;
    int64_t left = weight_of(x, *(enum tally_field *)field);
    int64_t right = weight_of(y, *(enum tally_field *)field);

    return left != right ? (left < right) - (left > right) : strcmp(x->key, y->key);
}

/* Describes up to `limit` groups, the greatest first, and frees them all. describe() returns NULL
 * to leave one out. */
static json_t *list_groups(struct db *db, GHashTable *groups, enum tally_field order, int64_t limit,
                           json_t *(*describe)(const struct group *group, struct db *db))
{
    g_autoptr(GList) sorted =
        g_list_sort_with_data(g_hash_table_get_values(groups), by_weight, &order);
    json_t *list = json_array();

    for (GList *node = sorted; node && (int64_t)json_array_size(list) < limit; node = node->next)
        json_array_append_new(list, describe(node->data, db));
    g_hash_table_destroy(groups);
    return list;
}

/* The tallies of one step: by engine, and last of all engines. */
struct point {
    struct tally by[HISTORY_ENGINE_COUNT + 1];
};

struct series {
    struct period period;
    int64_t step;
    struct point *points;
};

static struct series plan_series(int64_t from, int64_t to)
{
    static const int64_t minutes[] = {1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440};
    struct period period = totals_widen(from, to);
    bool has_minutes = period.from >= clock_unix_us() - TOTALS_MINUTES_KEPT + US_PER_HOUR;
    int64_t least = (period.to - period.from) / (VIEWS_MAX_POINTS - 2), step = 0;

    for (size_t i = 0; i < COUNT_OF(minutes) && !step; i++) {
        if (minutes[i] * US_PER_MINUTE >= least && (has_minutes || minutes[i] >= 60))
            step = minutes[i] * US_PER_MINUTE;
    }
    if (!step)
        step = civil_floor(least, US_PER_DAY) + US_PER_DAY;
    period =
        (struct period){civil_floor(period.from, step), civil_floor(period.to + step - 1, step)};
    period.to = MAX(period.to, period.from);
    return (struct series){period, step, g_new0(struct point, (period.to - period.from) / step)};
}

static void read_series(struct db *db, struct series *series)
{
    enum totals_span span = series->step >= US_PER_DAY    ? SPAN_DAY
                            : series->step >= US_PER_HOUR ? SPAN_HOUR
                                                          : SPAN_MINUTE;
    sqlite3_stmt *rows = totals_select(db, span, FACET_ENGINE, series->period);

    while (db_next(db, rows)) {
        int64_t start = sqlite3_column_int64(rows, 0);
        const char *key = (const char *)sqlite3_column_text(rows, 1);
        struct point *point = &series->points[(start - series->period.from) / series->step];
        for (int engine = 0; engine < HISTORY_ENGINE_COUNT; engine++) {
            if (g_strcmp0(key, history_engine_name(engine)) == 0)
                tally_merge_column(&point->by[engine], rows, 2);
        }
    }
}

static json_t *latency_of(const struct tally *tally)
{
    if (!tally->durations)
        return json_null();
    return json_pack("{sI sI sI}", "p50_us", (json_int_t)tally_percentile(tally, 0.5), "p95_us",
                     (json_int_t)tally_percentile(tally, 0.95), "p99_us",
                     (json_int_t)tally_percentile(tally, 0.99));
}

/* Empties the point. */
static json_t *describe_point(struct point *point)
{
    struct tally *all = &point->by[HISTORY_ENGINE_COUNT];
    json_t *latency = json_object();

    for (int engine = 0; engine < HISTORY_ENGINE_COUNT; engine++) {
        tally_merge(all, &point->by[engine]);
        if (engine != HISTORY_ENGINE_NONE)
            json_object_set_new(latency, history_engine_name(engine),
                                latency_of(&point->by[engine]));
        tally_clear(&point->by[engine]);
    }
    json_object_set_new(latency, "all", latency_of(all));

    json_int_t queries = all->of[TALLY_QUERIES],
               hits = all->of[TALLY_ENGINES + HISTORY_ENGINE_KYLIN] +
                      all->of[TALLY_ENGINES + HISTORY_ENGINE_SPLIT];
    json_t *json = json_pack(
        "{sI sI so sI sI so so}", "statements", (json_int_t)all->of[TALLY_COUNT], "errors",
        (json_int_t)all->of[TALLY_ERRORS], "engines", describe_engines(all), "queries", queries,
        "hits", hits, "hit_rate", queries ? json_real((double)hits / (double)queries) : json_null(),
        "latency", latency);
    tally_clear(all);
    return json;
}

static json_t *describe_reason(const struct group *group, struct db *db)
{
    const char *summary = "";
    (void)db;

    for (int reason = 0; reason < REASON_COUNT; reason++) {
        if (strcmp(group->key, reason_code(reason)) == 0)
            summary = reason_summary(reason);
    }
    return json_pack("{ss ss sI sI}", "reason", group->key, "summary", summary, "count",
                     (json_int_t)group->tally.of[TALLY_COUNT], "starrocks_us",
                     (json_int_t)group->tally.of[TALLY_STARROCKS]);
}

json_t *views_overview(const char *path, int64_t from, int64_t to, struct error *err)
{
    struct db *db = begin_view(path, err);

    if (!db)
        return NULL;
    struct series series = plan_series(from, to);
    read_series(db, &series);
    json_t *misses = list_groups(db, totals_sum(db, FACET_MISS, series.period), TALLY_COUNT,
                                 INT64_MAX, describe_reason);
    g_autoptr(GHashTable) gaps = totals_sum(db, FACET_GAP, series.period);
    const struct group *lost = g_hash_table_lookup(gaps, "");

    json_t *points = json_array();
    struct point total = {0}, *point = series.points;
    for (int64_t time = series.period.from; time < series.period.to; time += series.step, point++) {
        for (int engine = 0; engine < HISTORY_ENGINE_COUNT; engine++)
            tally_merge(&total.by[engine], &point->by[engine]);
        json_t *json = describe_point(point);
        json_object_set_new(json, "time", describe_time(MAX(time, 1)));
        json_array_append_new(points, json);
    }
    g_free(series.points);
    json_t *view = json_pack(
        "{so so sI so so so sI}", "from", describe_time(MAX(series.period.from, 1)), "to",
        describe_time(series.period.to), "step_seconds", (json_int_t)(series.step / US_PER_SECOND),
        "totals", describe_point(&total), "points", points, "miss_reasons", misses, "lost_records",
        (json_int_t)(lost ? lost->tally.of[TALLY_ROWS] : 0));
    return finish_view(view, db, path, err);
}

static bool needs_records(const struct search *s)
{
    return s->running_from || s->min_duration || s->connection_id || s->index || s->user ||
           s->kind || s->outcome || s->application || s->rule || s->model || s->table || s->text;
}

static bool passes(const char *filter, const char *value)
{
    return !filter || strcmp(filter, value) == 0;
}

static void group_totals(struct db *db, const struct search *s, struct period period,
                         GHashTable *groups)
{
    g_autoptr(GHashTable) shapes = totals_sum(db, FACET_SHAPE, period);
    GHashTableIter iter;

    g_hash_table_iter_init(&iter, shapes);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        const struct group *shape = value;
        g_auto(GStrv) parts = g_strsplit(shape->key, TOTALS_SEPARATOR, SHAPE_PARTS);
        if (g_strv_length(parts) == SHAPE_PARTS &&
            passes(s->fingerprint, parts[SHAPE_FINGERPRINT]) &&
            passes(s->engine, parts[SHAPE_ENGINE]) && passes(s->reason, parts[SHAPE_REASON]) &&
            passes(s->database, parts[SHAPE_DATABASE]))
            groups_add(groups, parts[SHAPE_FINGERPRINT], &shape->tally);
    }
}

struct grouping {
    const struct search *asked;
    GHashTable *groups;
};

static bool group_record(const struct record_row *row, void *arg)
{
    const struct grouping *grouping = arg;
    const struct record_cell *fingerprint = &row->cells[COLUMN_FINGERPRINT];
    struct tally tally = tally_of_row(row);

    if (fingerprint->present && row->cells[COLUMN_ID].present)
        groups_add(grouping->groups, fingerprint->text, &tally);
    return true;
}

static bool should_give_up(void *arg)
{
    const struct search *asked = ((const struct grouping *)arg)->asked;
    return asked->give_up && asked->give_up(asked->arg);
}

static json_t *describe_fingerprint(const struct group *group, struct db *db)
{
    static const enum record_column_id latest[] = {COLUMN_SQL, COLUMN_QUERY_ID, COLUMN_REASON};
    const int64_t *of = group->tally.of;
    json_t *json = json_pack(
        "{ss sI sI so sI sI sI sI sI sI so}", "fingerprint", group->key, "count",
        (json_int_t)of[TALLY_COUNT], "errors", (json_int_t)of[TALLY_ERRORS], "engines",
        describe_engines(&group->tally), "duration_us", (json_int_t)of[TALLY_DURATION], "mean_us",
        (json_int_t)weight_of(group, TALLY_FIELDS), "max_us", (json_int_t)of[TALLY_MAX_DURATION],
        "starrocks_us", (json_int_t)of[TALLY_STARROCKS], "rows", (json_int_t)of[TALLY_ROWS],
        "bytes", (json_int_t)of[TALLY_BYTES], "last_seen", describe_time(of[TALLY_LAST_TIME]));

    return add_sample(json, db, of[TALLY_LAST_ID], latest, COUNT_OF(latest));
}

json_t *views_fingerprints(const char *path, const struct search *search, enum views_order order,
                           struct error *err)
{
    static const enum tally_field fields[] = {TALLY_DURATION, TALLY_COUNT, TALLY_FIELDS,
                                              TALLY_MAX_DURATION};
    g_autoptr(GHashTable) groups = groups_new();
    struct period period = totals_widen(search->from, search->to);
    struct search_end end = {0};

    if (needs_records(search)) {
        struct search scan = *search;
        scan.limit = VIEWS_GROUPED_RECORDS;
        scan.found = group_record;
        scan.give_up = should_give_up;
        scan.arg = &(struct grouping){search, groups};
        scan.end = &end;
        period = (struct period){search->from, search->to ? search->to : clock_unix_us()};
        if (!search_run(path, &scan, err))
            return NULL;
    }
    struct db *db = begin_view(path, err);
    if (!db)
        return NULL;
    if (!needs_records(search))
        group_totals(db, search, period, groups);
    json_t *items = list_groups(db, g_steal_pointer(&groups), fields[order], search->limit,
                                describe_fingerprint);
    json_t *view = json_pack("{so so sb so}", "from", describe_time(period.from), "to",
                             describe_time(period.to), "partial", end.next != 0, "items", items);
    return finish_view(view, db, path, err);
}

static json_t *describe_index(const struct group *group, struct db *db)
{
    const int64_t *of = group->tally.of;
    char *rest;
    json_int_t index = g_ascii_strtoll(group->key, &rest, 10);
    (void)db;

    return json_pack("{ss sI sI sI so}", "model", rest + (*rest != '\0'), "index", index,
                     "duration_us", (json_int_t)of[TALLY_DURATION], "hits",
                     (json_int_t)of[TALLY_COUNT], "last_used", describe_time(of[TALLY_LAST_TIME]));
}

static json_t *describe_rule(const struct group *group, struct db *db)
{
    const int64_t *of = group->tally.of;
    (void)db;

    return json_pack("{ss sI so}", "rule", group->key, "hits", (json_int_t)of[TALLY_COUNT],
                     "last_used", describe_time(of[TALLY_LAST_TIME]));
}

json_t *views_hits(const char *path, int64_t from, int64_t to, struct error *err)
{
    struct db *db = begin_view(path, err);
    struct period period = totals_widen(from, to);

    if (!db)
        return NULL;
    json_t *view = json_pack(
        "{so so so}", "since", describe_time(db_number(db, SCHEMA_OLDEST_TIME)), "indexes",
        list_groups(db, totals_sum(db, FACET_INDEX, period), TALLY_COUNT, INT64_MAX,
                    describe_index),
        "rules",
        list_groups(db, totals_sum(db, FACET_RULE, period), TALLY_COUNT, INT64_MAX, describe_rule));
    return finish_view(view, db, path, err);
}

/* NULL if the shape is no miss, or has no record to show. */
static json_t *describe_miss(const struct group *shape, struct db *db)
{
    static const enum record_column_id columns[] = {
        COLUMN_FINGERPRINT, COLUMN_ENGINE, COLUMN_REASON, COLUMN_QUERY_ID, COLUMN_CATALOG,
        COLUMN_DATABASE,    COLUMN_USER,   COLUMN_DETAIL, COLUMN_SQL,      COLUMN_PARAMETERS};
    const int64_t *of = shape->tally.of;

    if (!of[TALLY_QUERIES] || of[TALLY_ENGINES + HISTORY_ENGINE_KYLIN])
        return NULL;
    json_t *json =
        json_pack("{sI sI so}", "count", (json_int_t)of[TALLY_COUNT], "starrocks_us",
                  (json_int_t)of[TALLY_STARROCKS], "last_seen", describe_time(of[TALLY_LAST_TIME]));
    return add_sample(json, db, of[TALLY_LAST_GOOD_ID], columns, COUNT_OF(columns));
}

json_t *views_misses(const char *path, int64_t from, int64_t limit, struct error *err)
{
    struct db *db = begin_view(path, err);

    if (!db)
        return NULL;
    GHashTable *shapes = totals_sum(db, FACET_SHAPE, totals_widen(from, 0));
    return finish_view(list_groups(db, shapes, TALLY_STARROCKS, limit, describe_miss), db, path,
                       err);
}
