#include "router/verify/quarantine.h"

#include "common/clock.h"
#include "common/log.h"
#include "router/history/history.h"
#include "router/verify/quarantine_file.h"
#include "router/verify/suspect_segments.h"

#include <glib.h>
#include <string.h>

#define CLOCK_MARGIN (3 * US_PER_SECOND) /* the clocks are compared in whole seconds */

enum {
    MAX_WITH_EVIDENCE = 500, /* further indexes are held all the same */
};

struct quarantine {
    char *data_dir;
    struct history *history;
    struct quarantine_set *set;

    GMutex lock;
    json_t *entries; /* NULL while the file cannot be read */
    bool unsaved, frozen;
    struct catalog *followed; /* every entry is up to date with it */
    struct quarantine_stats stats;
};

static struct quarantine_entry entry_at(const struct quarantine *q, size_t i)
{
    struct quarantine_entry entry = {0};

    quarantine_entry_read(json_array_get(q->entries, i), &entry);
    return entry;
}

static void record(struct quarantine *q, const char *action, const struct quarantine_entry *e,
                   const struct quarantine_operator *who)
{
    struct error line;

    error_set(&line, "%s index %lld of model %s in project %s (quarantine %s)", action,
              (long long)e->index, e->model, e->project, e->id);
    history_record(q->history, &(struct history_entry){.kind = HISTORY_KIND_POLICY,
                                                       .time = clock_unix_us(),
                                                       .user = who->name,
                                                       .client = who->client,
                                                       .sql = line.text,
                                                       .sql_len = strlen(line.text),
                                                       .detail = who->note});
}

static void note_trouble(struct quarantine *q, const struct error *err, const char *consequence)
{
    if (strcmp(q->stats.trouble.text, err->text) != 0)
        log_error("%s; %s", err->text, consequence);
    q->stats.trouble = *err;
}

static void load(struct quarantine *q)
{
    struct error err;

    q->entries = quarantine_file_read(q->data_dir, &err);
    for (size_t i = 0; i < json_array_size(q->entries); i++) {
        struct quarantine_entry e = entry_at(q, i);
        quarantine_set_add(q->set, e.model_uuid, e.index);
        log_event(LOG_LEVEL_WARNING, "index is still quarantined", LOG_TEXT("project", e.project),
                  LOG_TEXT("model", e.model), LOG_NUMBER("index", e.index),
                  LOG_TEXT("quarantine", e.id));
    }
    quarantine_set_hold_all(q->set, !q->entries);
    if (!q->entries)
        note_trouble(q, &err,
                     "no index is used until the file is repaired, or removed to release them all");
    else if (q->stats.trouble.text[0])
        log_warning("%s is no longer in the way, and %zu indexes are quarantined",
                    QUARANTINE_FILE_NAME, json_array_size(q->entries));
    if (q->entries)
        q->stats.trouble.text[0] = '\0';
}

static bool write_entries(const struct quarantine *q, json_t *entries, struct error *err)
{
    error_set(err, "a new turnout process is taking over");
    return !q->frozen && quarantine_file_write(q->data_dir, entries, err);
}

static void save(struct quarantine *q)
{
    struct error err;

    q->unsaved = !write_entries(q, q->entries, &err);
    if (q->unsaved)
        note_trouble(q, &err, "a restart would lose the latest changes to the quarantine");
    else
        q->stats.trouble.text[0] = '\0';
}

struct quarantine *quarantine_open(const char *data_dir, struct history *history)
{
    struct quarantine *q = g_new0(struct quarantine, 1);

    q->data_dir = g_strdup(data_dir);
    q->history = history;
    q->set = quarantine_set_new();
    g_mutex_init(&q->lock);
    load(q);
    return q;
}

void quarantine_close(struct quarantine *q)
{
    if (!q)
        return;
    if (q->unsaved)
        save(q);
    catalog_unref(q->followed);
    json_decref(q->entries);
    g_mutex_clear(&q->lock);
    quarantine_set_free(q->set);
    g_free(q->data_dir);
    g_free(q);
}

void quarantine_freeze(struct quarantine *q, bool frozen)
{
    g_mutex_lock(&q->lock);
    q->frozen = frozen;
    g_mutex_unlock(&q->lock);
}

bool quarantine_is_unsaved(struct quarantine *q)
{
    g_mutex_lock(&q->lock);
    bool unsaved = q->unsaved;
    g_mutex_unlock(&q->lock);
    return unsaved;
}

struct quarantine_set *quarantine_indexes(struct quarantine *q)
{
    return q->set;
}

json_t *quarantine_list(struct quarantine *q, bool with_rows)
{
    g_mutex_lock(&q->lock);
    json_t *copy = q->entries ? json_deep_copy(q->entries) : json_array();
    g_mutex_unlock(&q->lock);
    for (size_t i = 0; !with_rows && i < json_array_size(copy); i++) {
        json_t *evidence = json_object_get(json_array_get(copy, i), "evidence");
        json_object_set_new(evidence, "kylin_rows", json_null());
        json_object_set_new(evidence, "starrocks_rows", json_null());
    }
    return copy;
}

void quarantine_stats(struct quarantine *q, struct quarantine_stats *stats)
{
    g_mutex_lock(&q->lock);
    *stats = q->stats;
    stats->held = json_array_size(q->entries);
    stats->unreadable = !q->entries;
    g_mutex_unlock(&q->lock);
}

static void add_entry(struct quarantine *q, const struct quarantine_finding *finding)
{
    const struct catalog_model *model = finding->model;
    char id[QUARANTINE_ID_LENGTH + 1], time[LOG_TIME_SIZE];
    g_autofree char *detail = g_utf8_make_valid(finding->detail, -1);
    bool with_evidence = json_array_size(q->entries) < MAX_WITH_EVIDENCE;

    do
        g_snprintf(id, sizeof id, "%08x", g_random_int());
    while (quarantine_entry_find(q->entries, id) >= 0);
    quarantine_set_add(q->set, model->uuid, finding->index);
    if (json_array_append_new(
            q->entries, json_pack("{ss ss ss ss ss sI ss so so?}", "id", id, "time",
                                  log_format_time(clock_unix_us(), time), "project",
                                  model->project->name, "model", model->name, "model_uuid",
                                  model->uuid, "index", (json_int_t)finding->index, "detail",
                                  detail, "segments", suspect_segments_new(model), "evidence",
                                  with_evidence ? json_deep_copy(finding->evidence) : NULL)) != 0)
        return;

    struct quarantine_entry e = entry_at(q, json_array_size(q->entries) - 1);
    q->stats.added++;
    g_clear_pointer(&q->followed, catalog_unref);
    save(q);
    log_event(LOG_LEVEL_ERROR, "index is quarantined", LOG_TEXT("project", e.project),
              LOG_TEXT("model", e.model), LOG_NUMBER("index", e.index), LOG_TEXT("quarantine", id),
              LOG_TEXT("detail", detail));
    record(q, "quarantined", &e, &(struct quarantine_operator){.name = "turnout", .note = detail});
}

void quarantine_add(struct quarantine *q, const struct quarantine_finding *finding)
{
    struct verdict held;

    g_mutex_lock(&q->lock);
    if (quarantine_set_admits(q->set, finding->model, finding->index, &held))
        add_entry(q, finding);
    g_mutex_unlock(&q->lock);
}

static void remove_entry(struct quarantine *q, size_t i, const char *action,
                         const struct quarantine_operator *who)
{
    struct quarantine_entry e = entry_at(q, i);

    record(q, action, &e, who);
    log_event(LOG_LEVEL_WARNING, "index is out of quarantine", LOG_TEXT("project", e.project),
              LOG_TEXT("model", e.model), LOG_NUMBER("index", e.index),
              LOG_TEXT("quarantine", e.id), LOG_TEXT("by", who->name));
    quarantine_set_remove(q->set, e.model_uuid, e.index);
    json_array_remove(q->entries, i);
}

static bool write_without(struct quarantine *q, size_t i, struct error *err)
{
    json_auto_t *rest = json_copy(q->entries);

    json_array_remove(rest, i);
    return write_entries(q, rest, err);
}

enum quarantine_release quarantine_release(struct quarantine *q, const char *id,
                                           const struct quarantine_operator *who, struct error *err)
{
    enum quarantine_release outcome = QUARANTINE_NOT_SAVED;

    g_mutex_lock(&q->lock);
    ssize_t at = quarantine_entry_find(q->entries, id);
    if (!q->entries) {
        *err = q->stats.trouble;
    } else if (at < 0) {
        error_set(err, "there is no quarantine %s", id);
        outcome = QUARANTINE_UNKNOWN_ID;
    } else if (write_without(q, (size_t)at, err)) {
        remove_entry(q, (size_t)at, "released", who);
        q->stats.released++;
        outcome = QUARANTINE_RELEASED;
    } else {
        note_trouble(q, err, "the index stays in quarantine");
    }
    g_mutex_unlock(&q->lock);
    return outcome;
}

static const struct catalog_model *find_model(const struct catalog *catalog,
                                              const struct quarantine_entry *e)
{
    for (size_t i = 0; i < catalog_model_count(catalog); i++) {
        const struct catalog_model *model = catalog_model_at(catalog, i);
        if (strcmp(model->uuid, e->model_uuid) == 0 &&
            g_ascii_strcasecmp(model->project->name, e->project) == 0)
            return model;
    }
    return NULL;
}

/* A segment that Kylin dates later than this Unix time is newer than the quarantine. */
static int64_t newer_after(const struct quarantine_entry *e, int64_t kylin_ahead)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(e->time, NULL);

    return time ? g_date_time_to_unix(time) * US_PER_SECOND + kylin_ahead + CLOCK_MARGIN
                : INT64_MAX;
}

/* A model that is absent or set aside shows no segments, which says nothing about its data. */
static void follow(struct quarantine *q, struct catalog *catalog, int64_t kylin_ahead)
{
    static const struct quarantine_operator itself = {.name = "turnout",
                                                      .note = "the index has been rebuilt"};

    for (size_t i = json_array_size(q->entries); i-- > 0;) {
        struct quarantine_entry e = entry_at(q, i);
        const struct catalog_model *model = find_model(catalog, &e);
        if (!model || model->problem)
            continue;
        q->unsaved |=
            suspect_segments_follow(e.segments, model, e.index, newer_after(&e, kylin_ahead));
        if (suspect_segments_are_cleared(e.segments)) {
            remove_entry(q, i, "lifted", &itself);
            q->stats.lifted++;
            q->unsaved = true;
        }
    }
    catalog_unref(q->followed);
    q->followed = catalog_ref(catalog);
}

static bool carry_out(void *arg, const char *id, const char *operator_name, const char *note)
{
    struct quarantine_operator who = {operator_name, "command line", note};
    struct error err;

    return quarantine_release(arg, id, &who, &err) != QUARANTINE_NOT_SAVED;
}

void quarantine_tend(struct quarantine *q, struct catalog *catalog, int64_t kylin_ahead)
{
    g_mutex_lock(&q->lock);
    if (!q->entries)
        load(q);
    if (q->entries && catalog && catalog != q->followed)
        follow(q, catalog, kylin_ahead);
    if (q->unsaved || (json_array_size(q->entries) && !quarantine_file_exists(q->data_dir)))
        save(q);
    g_mutex_unlock(&q->lock);
    quarantine_requests_take(q->data_dir, carry_out, q);
}
