#include "backends/kylin/catalog_sync.h"

#include "common/clock.h"
#include "common/json_member.h"
#include "common/log.h"
#include "policy/catalog/catalog_build.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

enum {
    MAX_TABLES = 20000, /* in a project */
    MAX_BUILT_ENTRIES =
        1000000,             /* in a model, over its segments: of indexes, and of sub-partitions */
    SLOW_MODEL_BACKOFF = 10, /* time-outs to let pass before a model that had one is tried again */
    MODEL_ATTEMPTS = 2,
    SMALL_PAGE = 100,
    LARGE_PAGE = 1000,
    HTTP_FORBIDDEN = 403,
};

/* A model as last built, and enough about its input to tell when that changes. */
struct known_model {
    const struct catalog_model *model;
    uint64_t digest;
    bool lasting;       /* false if a request failed: try again, changed or not */
    int64_t retry_at;   /* steady time */
    json_t *table_keys; /* DB.TABLE of each table */
    json_t *built;      /* the digest of a segment to the ids of its indexes */
    json_t *parts;      /* the same, to its sub-partitions */
    uint64_t round;     /* the last load that saw it */
};

struct kylin_catalog_sync {
    GHashTable *known; /* by project and uuid */
    uint64_t round;
};

struct load {
    struct kylin_catalog_sync *catalog_sync;
    struct kylin_fetcher *fetcher;
    const struct kylin_lease *lease;
    const struct kylin_config *config;
    struct kylin_findings findings;
    GPtrArray *models; /* borrowed from catalog_sync->known */
    struct zone *zone;
    uint64_t zone_digest;

    /* The project being read. */
    const char *project_name;
    char *project_parameter;
    json_t *project, *tables;
    uint64_t project_digest;
};

/* The replies about one model. */
struct model_metadata {
    json_t *summary, *definitions, *definition, *segments, *indexes;
    json_t *built, *parts; /* by segment id */
    bool served;           /* the summary says that queries may use it */
    bool listed;           /* its segments were read, if it is served */
    bool unchanged;        /* since it was last built, so nothing more was read */
    uint64_t digest;       /* of the summary and the segments */
    struct error problem;
};

/* Counters that move with every query are left out, and the order of keys does not matter. */
static uint64_t digest(const json_t *json, uint64_t seed)
{
    static const char *const moving[] = {"usage", "hit_count", "query_hit_count", "last_query_time",
                                         NULL};
    uint64_t parts[2] = {seed, json ? json_typeof(json) : JSON_NULL}, sum = 0;
    const char *key;
    json_t *value;
    size_t i;

    if (json_is_string(json))
        sum = XXH3_64bits(json_string_value(json), json_string_length(json));
    else if (json_is_integer(json))
        sum = (uint64_t)json_integer_value(json);
    json_array_foreach (json, i, value)
        sum = digest(value, sum);
    json_object_foreach ((json_t *)json, key, value)
        if (!g_strv_contains(moving, key))
            sum += digest(value, XXH3_64bits(key, strlen(key)));
    return XXH3_64bits_withSeed(parts, sizeof parts, sum);
}

static void free_known(void *memory)
{
    struct known_model *known = memory;
    catalog_model_unref(known->model);
    json_decref(known->table_keys);
    json_decref(known->built);
    json_decref(known->parts);
    g_free(known);
}

struct kylin_catalog_sync *kylin_catalog_sync_new(void)
{
    struct kylin_catalog_sync *catalog_sync = g_new0(struct kylin_catalog_sync, 1);
    catalog_sync->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_known);
    return catalog_sync;
}

void kylin_catalog_sync_free(struct kylin_catalog_sync *catalog_sync)
{
    if (catalog_sync)
        g_hash_table_destroy(catalog_sync->known);
    g_free(catalog_sync);
}

/* The list's path is a route for kylin_path(). The project is added. */
static enum kylin_fetched fetch(struct load *load, struct kylin_list list, const char *first,
                                const char *second, json_t **entries, struct error *trouble)
{
    g_autofree char *route = kylin_path(list.path, first, second);
    g_autofree char *path = g_strconcat(route, "&project=", load->project_parameter, NULL);

    list.path = path;
    return kylin_fetch_list(load->fetcher, load->lease, &list, entries, trouble);
}

static const struct kylin_answer *get(struct load *load, const char *path)
{
    return kylin_fetch(load->fetcher, load->lease, (struct kylin_get){.path = path});
}

static enum kylin_fetched fetch_segments(struct load *load, struct model_metadata *d)
{
    static const char *const keep[] = {"id",
                                       "name",
                                       "status",
                                       "segRange",
                                       "timeRange",
                                       "create_time_utc",
                                       "source_count",
                                       "index_count",
                                       "last_build_time",
                                       "locked_index_count",
                                       "mvcc",
                                       "multi_partition_count",
                                       "row_count",
                                       "bytes_size",
                                       "index_count_total",
                                       NULL};
    struct kylin_list list = {.what = "segments",
                              .path = "/models/%s/segments?reverse=false",
                              .api = KYLIN_API_WEB,
                              .page_size = LARGE_PAGE,
                              .limit = load->config->max_segments,
                              .key = "id",
                              .keep = keep};
    return fetch(load, list, member_text(d->summary, "uuid"), "", &d->segments, &d->problem);
}

static enum kylin_fetched fetch_definition(struct load *load, struct model_metadata *d)
{
    struct kylin_list list = {.what = "models",
                              .path = "/models?model_name=%s&exact=true&lite=false",
                              .page_size = SMALL_PAGE,
                              .limit = load->config->max_models,
                              .key = "uuid"};
    enum kylin_fetched outcome =
        fetch(load, list, member_text(d->summary, "alias"), "", &d->definitions, &d->problem);
    json_t *entry;
    size_t i;

    json_array_foreach (d->definitions, i, entry)
        if (strcmp(member_text(entry, "uuid"), member_text(d->summary, "uuid")) == 0)
            d->definition = entry;
    if (outcome != KYLIN_FETCHED || d->definition)
        return outcome;
    error_set(&d->problem, "it was renamed or dropped while it was being loaded");
    return KYLIN_FETCH_FAILED;
}

/* With a segment, each index's status and size are those in that segment alone. */
static enum kylin_fetched fetch_indexes(struct load *load, struct model_metadata *d,
                                        const char *segment, json_t **indexes)
{
    static const char *const keep[] = {"col_order", "last_modified", "id",
                                       "status",    "data_size",     NULL};
    struct kylin_list list = {.what = "indexes",
                              .path = *segment ? "/index_plans/index?model=%s&segment_id=%s"
                                               : "/index_plans/index?model=%s",
                              .api = KYLIN_API_WEB,
                              .page_size = LARGE_PAGE,
                              .limit = load->config->max_indexes,
                              .key = "id",
                              .keep = *segment ? keep + 2 : keep};
    return fetch(load, list, member_text(d->summary, "uuid"), segment, indexes, &d->problem);
}

/* An index that awaits deletion is LOCKED whether it is built or not, and is still read. */
static json_t *built_ids(const json_t *indexes, bool *any_locked)
{
    json_t *ids = json_array(), *index;
    size_t i;

    json_array_foreach (indexes, i, index) {
        bool locked = strcmp(member_text(index, "status"), "LOCKED") == 0;
        *any_locked |= locked;
        if (strcmp(member_text(index, "status"), "ONLINE") == 0 ||
            (locked && member_integer(index, "data_size") > 0))
            json_array_append(ids, json_object_get(index, "id"));
    }
    return ids;
}

/* Changes with the segment, and not with the model's other indexes. */
static char *segment_key(json_t *segment)
{
    json_object_del(segment, "index_count_total");
    return g_strdup_printf("%" G_GINT64_MODIFIER "x", digest(segment, 0));
}

/* Asks about a segment only if it is new or changed, and its count of indexes leaves a doubt. */
static enum kylin_fetched find_built(struct load *load, struct model_metadata *d,
                                     struct known_model *known)
{
    enum kylin_fetched outcome = KYLIN_FETCHED;
    bool any_locked = false;
    json_t *anywhere = built_ids(d->indexes, &any_locked), *remembered = json_object(), *segment;
    size_t entries = 0, i;

    d->built = json_object();
    json_array_foreach (d->segments, i, segment) {
        const json_t *count = json_object_get(segment, "index_count");
        const char *id = member_text(segment, "id");
        if (outcome != KYLIN_FETCHED || !catalog_segment_is_read(segment) ||
            (json_is_integer(count) && json_integer_value(count) == 0))
            continue;
        if (!any_locked && json_integer_value(count) == (json_int_t)json_array_size(anywhere)) {
            json_object_set(d->built, id, anywhere);
            continue;
        }
        g_autofree char *key = segment_key(segment);
        json_t *ids = json_incref(json_object_get(known->built, key)), *listed = NULL;
        if (!ids) {
            outcome = fetch_indexes(load, d, id, &listed);
            ids = outcome == KYLIN_FETCHED ? built_ids(listed, &any_locked) : NULL;
            json_decref(listed);
        }
        entries += json_array_size(ids);
        json_object_set(remembered, key, ids);
        json_object_set_new(d->built, id, ids);
        if (entries > MAX_BUILT_ENTRIES) {
            error_set(&d->problem, "it has too many indexes that are built in only some segments");
            outcome = KYLIN_FETCH_TOO_LARGE;
        }
    }
    json_decref(anywhere);
    json_decref(known->built);
    known->built = remembered;
    return outcome;
}

/* The list of segments only counts their sub-partitions. Asks about those that are new or changed.
 */
static enum kylin_fetched find_parts(struct load *load, struct model_metadata *d,
                                     struct known_model *known)
{
    static const char *const keep[] = {"id", "status", NULL};
    struct kylin_list list = {
        .what = "sub-partitions",
        .path = "/models/%s/model_segments/multi_partition?segment_id=%s&sort_by=partition_id",
        .api = KYLIN_API_WEB,
        .page_size = LARGE_PAGE,
        .limit = MAX_BUILT_ENTRIES,
        .key = "id",
        .keep = keep};
    enum kylin_fetched outcome = KYLIN_FETCHED;
    json_t *remembered = json_object(), *segment;
    size_t entries = 0, i;

    d->parts = json_object();
    json_array_foreach (d->segments, i, segment) {
        if (outcome != KYLIN_FETCHED || !catalog_segment_is_read(segment) ||
            member_integer(segment, "multi_partition_count") == 0)
            continue;
        const char *id = member_text(segment, "id");
        g_autofree char *key = segment_key(segment);
        json_t *parts = json_incref(json_object_get(known->parts, key));
        if (!parts)
            outcome = fetch(load, list, member_text(d->summary, "uuid"), id, &parts, &d->problem);
        entries += json_array_size(parts);
        if (outcome == KYLIN_FETCHED)
            json_object_set(remembered, key, parts);
        json_object_set_new(d->parts, id, parts);
        if (entries > MAX_BUILT_ENTRIES) {
            error_set(&d->problem, "its segments have too many sub-partitions");
            outcome = KYLIN_FETCH_TOO_LARGE;
        }
    }
    json_decref(known->parts);
    known->parts = remembered;
    return outcome;
}

static json_t *table_keys(const json_t *definition)
{
    const json_t *joins = json_object_get(definition, "join_tables");
    json_t *keys = json_array();

    for (size_t i = 0; i <= json_array_size(joins) && i < CATALOG_MAX_MODEL_TABLES; i++) {
        g_autofree char *key = g_ascii_strup(i ? member_text(json_array_get(joins, i - 1), "table")
                                               : member_text(definition, "fact_table"),
                                             -1);
        json_array_append_new(keys, json_string(key));
    }
    return keys;
}

/* Of all that the model is built from, but for its definition and indexes: a change to the first
 * shows in the summary, and one to the second in the segments. */
static uint64_t input_digest(const struct load *load, const json_t *keys, uint64_t own)
{
    json_t *key;
    size_t i;
    json_array_foreach (keys, i, key)
        own = digest(json_object_get(load->tables, json_string_value(key)), own);
    return own;
}

static uint64_t own_digest(const struct load *load, const struct model_metadata *d)
{
    uint64_t sum = digest(d->summary, load->project_digest);
    json_t *segment;
    size_t i;
    json_array_foreach (d->segments, i, segment)
        sum += digest(segment, 0);
    return sum;
}

static void rebuild(struct load *load, struct model_metadata *d, bool whole,
                    struct known_model *known)
{
    const struct catalog_model *old = known->model;
    const struct catalog_model *model = catalog_model_build(&(struct catalog_input){
        .project = load->project,
        .tables = load->tables,
        .model = whole ? d->definition : d->summary,
        .indexes = d->indexes,
        .segments = d->segments,
        .built = d->built,
        .parts = d->parts,
        .zone = load->zone,
        .problem = whole ? NULL : d->problem.text,
    });

    bool same_problem = old && model->problem && g_strcmp0(old->problem, model->problem) == 0;
    if (model->problem && !same_problem)
        log_warning("model %s of Kylin project %s is set aside: %s", model->name,
                    load->project_name, model->problem);
    /* Trying again to no avail makes no new catalog. */
    if (same_problem && !known->lasting && strcmp(old->name, model->name) == 0) {
        catalog_model_unref(model);
    } else {
        known->model = model;
        catalog_model_unref(old);
    }
}

static void clear_metadata(struct model_metadata *d)
{
    json_decref(d->definitions);
    json_decref(d->segments);
    json_decref(d->indexes);
    json_decref(d->built);
    json_decref(d->parts);
    *d = (struct model_metadata){.summary = d->summary};
}

/* Segments are read first, so a change during the later requests shows in the next load. */
static enum kylin_fetched read_metadata(struct load *load, struct model_metadata *d,
                                        struct known_model *known)
{
    d->served = catalog_model_is_served(d->summary, &d->problem);
    enum kylin_fetched outcome = d->served ? fetch_segments(load, d) : KYLIN_FETCHED;

    d->listed = outcome == KYLIN_FETCHED;
    d->digest = own_digest(load, d);
    d->unchanged = d->listed && known->lasting &&
                   known->digest == input_digest(load, known->table_keys, d->digest);
    if (!d->served || d->unchanged)
        return outcome;
    if (outcome == KYLIN_FETCHED)
        outcome = fetch_definition(load, d);
    if (outcome == KYLIN_FETCHED)
        outcome = fetch_indexes(load, d, "", &d->indexes);
    if (outcome == KYLIN_FETCHED)
        outcome = find_built(load, d, known);
    return outcome == KYLIN_FETCHED ? find_parts(load, d, known) : outcome;
}

/* A failure is the model's only if Kylin answers otherwise, and an error only if it repeats. Any
 * other gives KYLIN_FETCH_LOST. */
static enum kylin_fetched read_or_set_aside(struct load *load, struct model_metadata *d,
                                            struct known_model *known)
{
    for (int attempt = 1;; attempt++) {
        enum kylin_fetched outcome = read_metadata(load, d, known);
        if (outcome == KYLIN_FETCHED || outcome == KYLIN_FETCH_TOO_LARGE)
            return outcome;
        if (outcome == KYLIN_FETCH_LOST || get(load, KYLIN_LOGIN_PATH)->outcome != KYLIN_FETCHED)
            return KYLIN_FETCH_LOST;
        if (outcome == KYLIN_FETCH_TIMED_OUT || attempt == MODEL_ATTEMPTS)
            return outcome;
        clear_metadata(d);
    }
}

static bool update_model(struct load *load, struct model_metadata *d, struct known_model *known)
{
    enum kylin_fetched outcome = read_or_set_aside(load, d, known);

    if (d->unchanged)
        return true;
    if (outcome == KYLIN_FETCH_LOST) {
        load->findings.trouble = d->problem;
        return false;
    }
    if (outcome == KYLIN_FETCH_TIMED_OUT) {
        error_set(&d->problem, "Kylin took longer than %g s to describe it",
                  (double)load->config->metadata_timeout / US_PER_SECOND);
        known->retry_at = clock_steady_us() + SLOW_MODEL_BACKOFF * load->config->metadata_timeout;
    }
    rebuild(load, d, d->served && outcome == KYLIN_FETCHED, known);
    json_decref(known->table_keys);
    known->table_keys = table_keys(d->definition);
    known->digest = input_digest(load, known->table_keys, d->digest);
    known->lasting = d->listed && (outcome == KYLIN_FETCHED || outcome == KYLIN_FETCH_TOO_LARGE);
    return true;
}

static bool load_model(struct load *load, json_t *summary)
{
    g_autofree char *key = g_strconcat(load->project_name, "/", member_text(summary, "uuid"), NULL);
    struct known_model *known = g_hash_table_lookup(load->catalog_sync->known, key);
    struct model_metadata d = {.summary = summary};

    if (!known) {
        known = g_new0(struct known_model, 1);
        g_hash_table_insert(load->catalog_sync->known, g_strdup(key), known);
    }
    /* The settings may spell one project in two ways. */
    if (known->round == load->catalog_sync->round)
        return true;
    known->round = load->catalog_sync->round;
    bool ok =
        (known->model && clock_steady_us() < known->retry_at) || update_model(load, &d, known);
    if (ok)
        g_ptr_array_add(load->models, (void *)known->model);
    clear_metadata(&d);
    return ok;
}

/* Of a list that is too large, the part that was read is used: without a table or a model, queries
 * only go to StarRocks. */
static bool fetch_some(struct load *load, struct kylin_list list, json_t **entries)
{
    struct error trouble;
    enum kylin_fetched outcome = fetch(load, list, "", "", entries, &trouble);

    if (outcome == KYLIN_FETCH_TOO_LARGE && json_array_size(*entries) > 0)
        error_set(&load->findings.warning, "only part of project %s is loaded: %s",
                  load->project_name, trouble.text);
    else if (outcome != KYLIN_FETCHED)
        load->findings.trouble = trouble;
    return !load->findings.trouble.text[0];
}

/* Kylin lists the tables of one kind of source at a time, and a project may have both. */
static bool load_tables(struct load *load)
{
    static const char *const hive_and_jdbc[] = {"/tables?ext=false&source_type=9",
                                                "/tables?ext=false&source_type=8"};
    static const char *const keep[] = {"database",
                                       "name",
                                       "columns",
                                       "last_modified",
                                       "last_snapshot_path",
                                       "snapshot_last_modified",
                                       "snapshot_partition_col",
                                       NULL};
    bool ok = true;

    load->tables = json_object();
    for (size_t source = 0; ok && source < COUNT_OF(hive_and_jdbc); source++) {
        struct kylin_list list = {.what = "tables",
                                  .path = hive_and_jdbc[source],
                                  .page_size = SMALL_PAGE,
                                  .limit = MAX_TABLES,
                                  .key = "name",
                                  .second_key = "database",
                                  .keep = keep};
        json_t *listed, *table;
        size_t i;
        ok = fetch_some(load, list, &listed);
        json_array_foreach (listed, i, table)
            catalog_tables_add(load->tables, table);
        json_decref(listed);
    }
    return ok;
}

static bool load_models(struct load *load)
{
    struct kylin_list list = {.what = "models",
                              .path = "/models?lite=true",
                              .page_size = SMALL_PAGE,
                              .limit = load->config->max_models,
                              .key = "uuid"};
    json_t *summaries;
    bool ok = fetch_some(load, list, &summaries);

    for (size_t i = 0; ok && i < json_array_size(summaries); i++)
        ok = load_model(load, json_array_get(summaries, i));
    json_decref(summaries);
    return ok;
}

/* Kylin lists no project for a login that it has lost, or a user that it cannot look up just now.
 * So a project is taken to be gone only if Kylin says so. */
static bool confirm_absence(struct load *load)
{
    g_autofree char *path =
        g_strconcat("/models?lite=true&page_size=1&project=", load->project_parameter, NULL);
    const struct kylin_answer *answer = get(load, path);

    if (kylin_error_is(answer, KYLIN_NO_SUCH_PROJECT) || kylin_error_is(answer, KYLIN_NO_ACCESS)) {
        error_set(&load->findings.warning, "Kylin has no project %s that %s may read",
                  load->project_name, load->config->user);
        return true;
    }
    load->findings.trouble = answer->trouble;
    if (answer->outcome == KYLIN_FETCHED)
        error_set(&load->findings.trouble,
                  "Kylin leaves %s out of its list of projects, but lists its models",
                  load->project_name);
    return false;
}

static bool load_project(struct load *load, const char *name)
{
    static const char *const keep[] = {"name", "override_kylin_properties", NULL};
    struct kylin_list list = {.what = "projects",
                              .path = "/projects?exact=true",
                              .page_size = SMALL_PAGE,
                              .limit = KYLIN_MAX_PROJECTS,
                              .key = "name",
                              .keep = keep};
    json_t *projects, *entry;
    size_t i;

    load->project_name = name;
    load->project_parameter = g_uri_escape_string(name, NULL, false);
    load->project = load->tables = NULL;
    bool ok = fetch_some(load, list, &projects);
    json_array_foreach (projects, i, entry)
        if (g_ascii_strcasecmp(member_text(entry, "name"), name) == 0)
            load->project = entry;
    if (ok && load->project) {
        load->project_name = member_text(load->project, "name");
        load->project_digest = digest(load->project, load->zone_digest);
        ok = load_tables(load) && load_models(load);
    } else if (ok) {
        ok = confirm_absence(load);
    }
    json_decref(projects);
    json_decref(load->tables);
    g_free(load->project_parameter);
    return ok;
}

/* Any reply tells Kylin's clock. */
static bool load_zone(struct load *load)
{
    const struct kylin_answer *answer =
        get(load, load->config->time_zone ? KYLIN_LOGIN_PATH : KYLIN_ZONE_PATH);

    if (answer->outcome != KYLIN_FETCHED) {
        load->findings.trouble = answer->trouble;
        if (answer->status == HTTP_FORBIDDEN && !load->config->time_zone)
            error_set(&load->findings.trouble, "Kylin tells its time zone only to a system "
                                               "administrator; set kylin.time_zone");
        return false;
    }
    const char *name = load->config->time_zone ? load->config->time_zone
                                               : member_text(answer->data, "instance.timezone");
    load->findings.clock_ahead = answer->clock_ahead;
    load->zone_digest = XXH3_64bits(name, strlen(name));
    g_strlcpy(load->findings.time_zone, strcmp(name, "Z") == 0 ? "UTC" : name, KYLIN_ZONE_SIZE);
    load->zone = zone_open(load->findings.time_zone);
    if (!load->zone)
        error_set(&load->findings.trouble, "Kylin's time zone \"%s\" is unknown", name);
    return load->zone != NULL;
}

static gboolean is_gone(void *key, void *value, void *catalog_sync)
{
    (void)key;
    return ((struct known_model *)value)->round !=
           ((struct kylin_catalog_sync *)catalog_sync)->round;
}

/* Kylin's order follows the last change, which would make equal catalogs differ. */
static int by_name(const void *left, const void *right)
{
    const struct catalog_model *a = *(const struct catalog_model *const *)left;
    const struct catalog_model *b = *(const struct catalog_model *const *)right;
    int order = strcmp(a->project->name, b->project->name);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->uuid, b->uuid);
}

struct kylin_findings kylin_catalog_sync_run(struct kylin_catalog_sync *catalog_sync,
                                             struct kylin_fetcher *fetcher,
                                             const struct kylin_lease *lease)
{
    struct load load = {.catalog_sync = catalog_sync,
                        .fetcher = fetcher,
                        .lease = lease,
                        .config = &lease->settings->config,
                        .models = g_ptr_array_new()};
    bool ok = load_zone(&load);

    catalog_sync->round++;
    for (size_t i = 0; ok && i < load.config->project_count; i++)
        ok = load_project(&load, load.config->projects[i]);
    if (ok) {
        g_hash_table_foreach_remove(catalog_sync->known, is_gone, catalog_sync);
        g_ptr_array_sort(load.models, by_name);
        load.findings.catalog =
            catalog_new((const struct catalog_model *const *)load.models->pdata, load.models->len);
    }
    g_ptr_array_free(load.models, true);
    zone_free(load.zone);
    return load.findings;
}
