#include "backends/starrocks/freshness/tables.h"

#include "backends/starrocks/metadata/table_changes.h"
#include "common/log.h"

#include <xxhash.h>

/* The least time between two readings of a table, however often it is written. */
#define MIN_PAUSE (50 * US_PER_MS)

/* A job's question and answer. For a database, the target's name is unused. */
struct reading {
    struct table_info_target target;
    int64_t began_at;
    struct database_info *database_info;
    struct table_info *table_info;
    struct error err;
};

/* Of a database or a table. It outlives a table that is missing for a while, so that what comes
 * back counts as changed. */
struct schedule {
    bool asked, wanted;
    int64_t asked_at;
    struct job *job;
    int64_t tried_at;       /* when the last reading began */
    char *error;            /* why it failed, or NULL */
    struct reading good;    /* the last that did not */
    int64_t write_ended_at; /* steady time of the last write that is noted in that */
};

struct database {
    const char *catalog, *name;
    struct schedule *schedule;
    GHashTable *tables; /* their schedules, by folded name */
};

struct tables {
    const struct monitor_config *config;
    struct workers *workers;
    struct writes *writes;
    GPtrArray *databases;
};

static const char *or_default(const char *catalog)
{
    return catalog ? catalog : DEFAULT_CATALOG;
}

static bool same_name(const char *a, const char *b)
{
    g_autofree char *left = fold_table_name(a);
    g_autofree char *right = fold_table_name(b);

    return g_str_equal(left, right);
}

static void run_reading(void *data, struct connection *conn)
{
    struct reading *r = data;

    r->began_at = clock_steady_us();
    if (r->target.name)
        r->table_info = table_info_read(conn, &r->target, &r->err);
    else
        r->database_info = database_info_read(conn, r->target.catalog, r->target.database, &r->err);
}

static void clear_reading(struct reading *r)
{
    database_info_free(r->database_info);
    table_info_free(r->table_info);
    g_free(r->target.catalog);
    g_free(r->target.database);
    g_free(r->target.name);
}

static void free_reading(void *reading)
{
    clear_reading(reading);
    g_free(reading);
}

static void free_schedule(void *data)
{
    struct schedule *schedule = data;

    job_discard(schedule->job);
    g_free(schedule->error);
    clear_reading(&schedule->good);
    g_free(schedule);
}

static void free_database(void *data)
{
    struct database *db = data;

    free_schedule(db->schedule);
    g_hash_table_unref(db->tables);
    g_free(db);
}

struct tables *tables_new(const struct monitor_config *config, struct workers *workers,
                          struct writes *writes)
{
    struct tables *tables = g_new(struct tables, 1);

    *tables =
        (struct tables){config, workers, writes, g_ptr_array_new_with_free_func(free_database)};
    return tables;
}

void tables_free(struct tables *tables)
{
    if (!tables)
        return;
    g_ptr_array_unref(tables->databases);
    g_free(tables);
}

static struct database *database_of(struct tables *tables, const struct monitor_mapping *mapping)
{
    for (guint i = 0; i < tables->databases->len; i++) {
        struct database *db = tables->databases->pdata[i];
        if (g_str_equal(db->catalog, or_default(mapping->catalog)) &&
            g_str_equal(db->name, mapping->database))
            return db;
    }
    struct database *db = g_new0(struct database, 1);
    db->catalog = or_default(mapping->catalog);
    db->name = mapping->database;
    db->schedule = g_new0(struct schedule, 1);
    db->tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_schedule);
    g_ptr_array_add(tables->databases, db);
    return db;
}

static struct database *find_database(struct tables *tables, const char *project, const char *name)
{
    const struct monitor_config *config = tables->config;
    const struct monitor_mapping *mapping = NULL;

    for (size_t i = 0; i < config->mapping_count && !mapping; i++) {
        const struct monitor_mapping *m = &config->mappings[i];
        if (g_ascii_strcasecmp(m->kylin_project, project) == 0 &&
            same_name(m->kylin_database ? m->kylin_database : m->database, name))
            mapping = m;
    }
    return mapping ? database_of(tables, mapping) : NULL;
}

static struct schedule *find_table(struct database *db, const char *name)
{
    g_autofree char *key = fold_table_name(name);
    struct schedule *table = g_hash_table_lookup(db->tables, key);

    if (!table) {
        table = g_new0(struct schedule, 1);
        g_hash_table_insert(db->tables, g_strdup(key), table);
    }
    return table;
}

/* A table that has shown versions does not lose them by one failed query, which would count as a
 * change. */
static void fail_if_refused(struct reading *r, const struct table_info *before)
{
    const char *refusal = r->table_info ? r->table_info->version->refusal : NULL;

    if (refusal && before && before->versioned && !r->target.view) {
        error_set(&r->err, "%s", refusal);
        g_clear_pointer(&r->table_info, table_info_free);
    }
}

/* Takes in a reading that has ended, at most once a round, so that views stay valid. */
static void collect(struct schedule *schedule)
{
    struct reading *r = schedule->asked ? NULL : job_result(schedule->job);

    schedule->asked = true;
    schedule->asked_at = clock_steady_us();
    if (!r)
        return;
    fail_if_refused(r, schedule->good.table_info);
    bool failed = !r->database_info && !r->table_info;
    if (failed && !schedule->error)
        log_event(LOG_LEVEL_WARNING, "cannot read StarRocks' metadata",
                  LOG_TEXT("database", r->target.database), LOG_TEXT("table", r->target.name),
                  LOG_TEXT("error", r->err.text));
    g_free(schedule->error);
    schedule->error = failed ? g_strdup(r->err.text) : NULL;
    schedule->tried_at = r->began_at;
    if (r->table_info && schedule->good.table_info)
        table_changes_follow(r->table_info, schedule->good.table_info);
    if (!failed) {
        clear_reading(&schedule->good);
        schedule->good = *r;
        *r = (struct reading){0};
    }
    g_clear_pointer(&schedule->job, job_discard);
}

static bool is_vouched(const struct monitor_config *config, const struct table_view *view)
{
    for (size_t i = 0; i < config->vouched_count; i++) {
        const struct monitor_vouched *v = &config->vouched[i];
        if (g_str_equal(or_default(v->catalog), view->catalog) &&
            g_str_equal(v->database, view->database) &&
            (g_str_equal(v->table, "*") || g_str_equal(v->table, view->name)))
            return true;
    }
    return false;
}

static void check_access(const struct tables *tables, const struct database *db,
                         struct table_view *view)
{
    const struct reading *reading = &db->schedule->good;
    const char *why = reading->database_info->access_problem;

    if (!why && view->table_info->version->source.under_ranger)
        why = "its catalog has just been put under Ranger; use native access control";
    if (!why && view->view)
        why = "it is a view, which can show each user other rows; build the model on tables";
    if (!why && clock_steady_us() - reading->began_at > tables->config->lifetime)
        why = "its access control has not been read lately; see the log for why";
    if (why && !is_vouched(tables->config, view))
        error_set(&view->access_problem,
                  "table %s.%s stays off Kylin: %s, or, if everyone who may query the table may "
                  "see all of it, add %s.%s.%s to vouched_tables",
                  view->database, view->name, why, view->catalog, view->database, view->name);
}

static bool report_unread(const struct schedule *schedule, const char *database, const char *table,
                          struct table_view *view)
{
    view->waiting = !schedule->error;
    error_set(&view->problem, "table %s.%s %s%s", database, table,
              view->waiting ? "has not been read yet" : "cannot be read: ",
              view->waiting ? "" : schedule->error);
    return false;
}

bool tables_ask(struct tables *tables, const char *project, const struct catalog_table *kylin,
                struct table_view *view)
{
    struct database *db = find_database(tables, project, kylin->database);

    *view = (struct table_view){0};
    if (!db) {
        error_set(&view->problem, "no entry of `databases` maps database %s of Kylin project %s",
                  kylin->database, project);
        return false;
    }
    view->catalog = db->catalog;
    view->database = db->name;
    collect(db->schedule);
    struct schedule *table = find_table(db, kylin->name);
    collect(table);
    const struct database_info *listed = db->schedule->good.database_info;
    if (!listed)
        return report_unread(db->schedule, db->name, kylin->name, view);

    const struct database_table *found = database_info_find(listed, kylin->name);
    if (!found) {
        error_set(&view->problem,
                  "database %s has no table %s that turnout's account can see; grant it SELECT",
                  db->name, kylin->name);
        return false;
    }
    if (found->twin) {
        error_set(&view->problem, "Kylin's table %s could be %s.%s or %s.%s; rename one of them",
                  kylin->name, db->name, found->name, db->name, found->twin);
        return false;
    }
    writes_watch(tables->writes, db->catalog, db->name, found->name);
    if (g_strcmp0(table->good.target.name, found->name) != 0)
        return report_unread(table, db->name, found->name, view);

    view->name = found->name;
    view->view = found->view;
    view->table_info = table->good.table_info;
    view->trouble = table->error;
    view->read_again = &table->wanted;
    check_access(tables, db, view);
    return true;
}

static uint64_t note_writes(const struct tables *tables, const struct database *db, const char *key,
                            struct schedule *table, int64_t linger)
{
    struct table_info *info = table->good.table_info;
    const char *name = table->good.target.name ? table->good.target.name : key;

    if (!info || info->versioned)
        return 0;
    struct writes_status status =
        writes_status(tables->writes, db->catalog, db->name, info->view ? NULL : name);
    int64_t age = clock_steady_us() - status.ended_at;
    if (status.ended_at > table->write_ended_at) {
        table->write_ended_at = status.ended_at;
        info->written_at = clock_calm_us() - age;
    }
    info->being_written = status.active || (status.ended_at && age < linger);

    uint64_t state = info->being_written ? 1 : (uint64_t)info->written_at;
    return state ? XXH3_64bits_withSeed(key, strlen(key), state + g_str_hash(db->name)) : 0;
}

uint64_t tables_note_writes(struct tables *tables, int64_t linger)
{
    uint64_t digest = 0;

    for (guint i = 0; i < tables->databases->len; i++) {
        const struct database *db = tables->databases->pdata[i];
        struct schedule *table;
        GHashTableIter each;
        const char *key;
        for (g_hash_table_iter_init(&each, db->tables);
             g_hash_table_iter_next(&each, (void **)&key, (void **)&table);)
            digest += note_writes(tables, db, key, table, linger);
    }
    return digest;
}

void tables_each_reading(const struct tables *tables,
                         void (*take)(struct table_name name, const struct table_info *table_info,
                                      void *context),
                         void *context)
{
    for (guint i = 0; i < tables->databases->len; i++) {
        const struct database *db = tables->databases->pdata[i];
        const struct schedule *table;
        GHashTableIter each;
        const char *key;
        for (g_hash_table_iter_init(&each, db->tables);
             g_hash_table_iter_next(&each, (void **)&key, (void **)&table);)
            if (table->good.table_info)
                take((struct table_name){db->catalog, db->name, key}, table->good.table_info,
                     context);
    }
}

/* With no target, the table counts as unread. */
void tables_restore(struct tables *tables, struct table_name name, struct table_info *table_info)
{
    for (size_t i = 0; i < tables->config->mapping_count; i++) {
        const struct monitor_mapping *mapping = &tables->config->mappings[i];
        if (!g_str_equal(or_default(mapping->catalog), name.catalog) ||
            !g_str_equal(mapping->database, name.database))
            continue;
        struct database *db = database_of(tables, mapping);
        struct schedule *table = find_table(db, name.table);
        g_clear_pointer(&table->job, job_discard);
        clear_reading(&table->good);
        table->good = (struct reading){.table_info = table_info};
        if (table_info->being_written)
            table_info->written_at = clock_calm_us();
        table->tried_at = table->write_ended_at = 0;
        table->asked_at = clock_steady_us() - (clock_calm_us() - table_info->began_unix);
        db->schedule->asked_at = clock_steady_us();
        return;
    }
    table_info_free(table_info);
}

/* Starts a reading if one is due. Returns when to come back. */
static int64_t keep_current(struct tables *tables, struct schedule *schedule,
                            const struct database *db, struct table_info_target target)
{
    bool urgent = schedule->wanted && !schedule->error;
    int64_t due_at = schedule->tried_at + (urgent ? MIN_PAUSE : tables->config->interval);

    schedule->asked = schedule->wanted = false;
    if (schedule->job)
        return INT64_MAX;
    if (schedule->tried_at && clock_steady_us() < due_at)
        return due_at;

    struct reading *r = g_new0(struct reading, 1);
    g_autofree char *lane = g_strjoin(".", db->catalog, db->name, target.name, NULL);
    r->target = target;
    r->target.catalog = g_strdup(db->catalog);
    r->target.database = g_strdup(db->name);
    r->target.name = g_strdup(target.name);
    schedule->job = workers_submit(tables->workers, lane, run_reading, r, free_reading);
    return INT64_MAX;
}

static int64_t keep_table_current(struct tables *tables, const struct database *db, const char *key,
                                  struct schedule *table)
{
    const struct database_info *listed = db->schedule->good.database_info;
    const struct table_info *known = table->good.table_info;
    const struct database_table *found = listed ? database_info_find(listed, key) : NULL;

    if (!found || found->twin) {
        table->asked = false;
        return INT64_MAX;
    }
    int64_t written_at =
        writes_status(tables->writes, db->catalog, db->name, found->view ? NULL : found->name)
            .ended_at;
    struct table_info_target target = {
        .name = found->name,
        .mysql = listed->mysql,
        .view = found->view,
        .first = !table->good.target.name,
    };
    table->wanted |= known && written_at >= known->began_at;
    return keep_current(tables, table, db, target);
}

/* For what was not asked for in this round. True once it can be forgotten. */
static bool set_aside(struct schedule *schedule)
{
    g_clear_pointer(&schedule->job, job_discard);
    return clock_steady_us() - schedule->asked_at > MEMORY_SPAN;
}

int64_t tables_end_round(struct tables *tables)
{
    int64_t next = INT64_MAX;

    for (guint i = tables->databases->len; i-- > 0;) {
        struct database *db = tables->databases->pdata[i];
        if (!db->schedule->asked) {
            if (set_aside(db->schedule))
                g_ptr_array_remove_index_fast(tables->databases, i);
            continue;
        }
        int64_t due_at = keep_current(tables, db->schedule, db, (struct table_info_target){0});
        next = MIN(next, due_at);

        GHashTableIter each;
        const char *key;
        struct schedule *table;
        for (g_hash_table_iter_init(&each, db->tables);
             g_hash_table_iter_next(&each, (void **)&key, (void **)&table);) {
            if (!table->asked) {
                if (set_aside(table))
                    g_hash_table_iter_remove(&each);
                continue;
            }
            due_at = keep_table_current(tables, db, key, table);
            next = MIN(next, due_at);
        }
    }
    return next;
}
