#include "backends/starrocks/freshness/findings.h"

#include "backends/starrocks/freshness/findings_file.h"
#include "backends/starrocks/freshness/findings_records.h"
#include "common/json_member.h"
#include "common/log.h"

/* For what a crash may lose, at the cost of some scans or misses. */
#define SAVE_PERIOD (5 * US_PER_MINUTE)

/* Kylin's clock is known to the second, so a smaller difference tells of no change to ours. */
#define LEAST_SHIFT (2 * US_PER_SECOND)

/* A table is stored as being written for this long after a write, so that a stream of writes does
 * not have the file written for each. */
#define WRITE_LINGER (5 * US_PER_SECOND)

struct model_findings {
    struct check_memory *memory;
    int64_t seen_at;               /* Unix time at which it was last in the catalog */
    uint64_t digest, saved_digest; /* of the memory, now and in the file */
};

struct findings {
    char *path;
    int64_t interval;
    struct tables *tables;
    struct scans *scans;
    GHashTable *models; /* by project and model */
    int64_t kylin_ahead;
    uint64_t writes, saved_writes; /* from tables_note_writes(), now and in the file */
    bool read, writing, unwritable;
    bool has_settled;
    int64_t due_at; /* steady time of the next reading, or of the next writing at the latest */

    GMutex lock; /* for the problem */
    struct error problem;
};

static void free_model(void *data)
{
    check_memory_free(((struct model_findings *)data)->memory);
    g_free(data);
}

struct findings *findings_new(const char *folder, int64_t interval, struct tables *tables,
                              struct scans *scans)
{
    struct findings *findings = g_new(struct findings, 1);

    *findings = (struct findings){
        .path = folder ? g_build_filename(folder, FINDINGS_FILE_NAME, NULL) : NULL,
        .interval = interval,
        .tables = tables,
        .scans = scans,
        .models = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_model),
        .read = !folder,
    };
    return findings;
}

void findings_free(struct findings *findings)
{
    if (!findings)
        return;
    g_hash_table_unref(findings->models);
    g_free(findings->path);
    g_free(findings);
}

/* An empty cause ends the problem. */
static void set_problem(struct findings *findings, const char *cause, const char *remedy)
{
    struct error problem;

    error_set(&problem, "%s%s", cause, *cause ? remedy : "");
    if (g_str_equal(problem.text, findings->problem.text))
        return;
    if (!*cause)
        log_info("the findings of the freshness checks are stored again");
    else if (!*findings->problem.text)
        log_event(LOG_LEVEL_ERROR, "the findings of the freshness checks cannot be kept",
                  LOG_TEXT("error", problem.text));
    g_mutex_lock(&findings->lock);
    findings->problem = problem;
    g_mutex_unlock(&findings->lock);
}

bool findings_problem(struct findings *findings, struct error *cause)
{
    g_mutex_lock(&findings->lock);
    *cause = findings->problem;
    g_mutex_unlock(&findings->lock);
    return *cause->text;
}

static struct model_findings *add_model(struct findings *findings, const char *key)
{
    struct model_findings *model = g_new0(struct model_findings, 1);

    model->memory = check_memory_new();
    g_hash_table_insert(findings->models, g_strdup(key), model);
    return model;
}

struct reader {
    struct findings *findings;
    int64_t shift;                /* by which our clock has been set since the file was written */
    struct model_findings *model; /* that the segments and lookups belong to */
};

static bool read_table(struct reader *reader, json_t *record)
{
    struct table_name name;

    if (json_unpack(record, "{s[sss]}", "table", &name.catalog, &name.database, &name.table) != 0)
        return false;
    struct table_info *table_info = findings_records_read_table(record, reader->shift);
    if (table_info)
        tables_restore(reader->findings->tables, name, table_info);
    return table_info != NULL;
}

static bool read_part_of_model(struct reader *reader, json_t *record)
{
    struct check_memory *memory = reader->model->memory;
    const char *key = member_text_or_null(record, "segment");

    if (key) {
        struct segment_memory *segment = g_new0(struct segment_memory, 1);
        g_hash_table_insert(memory->segments, g_strdup(key), segment);
        return findings_records_read_segment(record, reader->shift, segment);
    }
    struct lookup_memory *lookup = g_new0(struct lookup_memory, 1);
    g_hash_table_insert(memory->lookups, g_strdup(member_text(record, "lookup")), lookup);
    return findings_records_read_lookup(record, reader->shift, lookup);
}

/* Kylin's clock may be the one that was set, or both may have been. Either way nothing in the file
 * has happened later than now. */
static bool read_clocks(struct reader *reader, const json_t *record)
{
    int64_t shift = member_integer(record, "kylin_ahead") - reader->findings->kylin_ahead;
    int64_t written_at = member_integer(record, "written_at"), age = clock_calm_us() - written_at;

    reader->shift = MIN(ABS(shift) > LEAST_SHIFT ? shift : 0, age);
    return written_at > 0;
}

static bool read_record(json_t *record, void *context)
{
    struct reader *reader = context;
    struct scan_record scan;

    if (json_object_get(record, "kylin_ahead"))
        return read_clocks(reader, record);
    if (json_object_get(record, "table"))
        return read_table(reader, record);
    if (json_object_get(record, "model")) {
        reader->model = add_model(reader->findings, member_text(record, "model"));
        reader->model->seen_at = member_integer(record, "seen_at") + reader->shift;
        return findings_records_read_model(record, reader->shift, reader->model->memory);
    }
    if (!json_object_get(record, "scan"))
        return reader->model && read_part_of_model(reader, record);
    if (!findings_records_read_scan(record, &scan))
        return false;
    scans_restore(reader->findings->scans, &scan);
    return true;
}

static void mark_saved(struct findings *findings)
{
    struct model_findings *model;
    GHashTableIter each;

    for (g_hash_table_iter_init(&each, findings->models);
         g_hash_table_iter_next(&each, NULL, (void **)&model);)
        model->saved_digest = model->digest = findings_records_digest(model->memory);
}

void findings_begin_round(struct findings *findings, int64_t kylin_ahead)
{
    struct error err;

    findings->kylin_ahead = kylin_ahead;
    if (findings->read || clock_steady_us() < findings->due_at)
        return;
    g_hash_table_remove_all(findings->models);
    findings->read = findings_file_read(findings->path, read_record,
                                        &(struct reader){.findings = findings}, &err);
    findings->due_at = clock_steady_us() + (findings->read ? SAVE_PERIOD : findings->interval);
    mark_saved(findings);
    set_problem(findings, findings->read ? "" : err.text,
                "; put back a copy, or remove it and refresh the segments of changed tables");
}

static struct model_findings *recall(struct findings *findings, const struct catalog_model *model)
{
    g_autofree char *key = g_strjoin("/", model->project->name, model->uuid, NULL);
    struct model_findings *found = g_hash_table_lookup(findings->models, key);

    return found ? found : add_model(findings, key);
}

void findings_keep(struct findings *findings, const struct catalog_model *model)
{
    recall(findings, model)->seen_at = clock_calm_us();
}

bool findings_check_model(struct findings *findings, const struct check_input *input,
                          struct freshness_state *state)
{
    struct model_findings *model = recall(findings, input->model);
    bool strict = state->mode == FRESHNESS_STRICT;

    if (strict && !findings->read) {
        check_begin(input, model->memory, state);
        check_doubt_all(model->memory, state,
                        "turnout cannot read the findings of its earlier checks; its log has the "
                        "cause and the remedy");
        return true;
    }
    bool settled = check_model(input, model->memory, state);
    model->digest = findings_records_digest(model->memory);
    if (strict && findings->unwritable && model->digest != model->saved_digest)
        check_doubt_all(model->memory, state,
                        "turnout cannot store the findings of its checks; its log has the cause");
    return settled;
}

static void write_table(struct table_name name, const struct table_info *table_info, void *text)
{
    json_t *record = json_pack("{s[sss]}", "table", name.catalog, name.database, name.table);

    if (record)
        findings_file_add(text, findings_records_write_table(record, table_info));
}

static void write_model(struct buf *text, const char *key, const struct model_findings *model)
{
    json_t *record = json_pack("{ss sI}", "model", key, "seen_at", (json_int_t)model->seen_at);
    GHashTableIter each;
    void *part;

    findings_file_add(text, findings_records_write_model(record, model->memory));
    for (g_hash_table_iter_init(&each, model->memory->segments);
         g_hash_table_iter_next(&each, (void **)&key, &part);)
        findings_file_add(text,
                          findings_records_write_segment(json_pack("{ss}", "segment", key), part));
    for (g_hash_table_iter_init(&each, model->memory->lookups);
         g_hash_table_iter_next(&each, (void **)&key, &part);)
        findings_file_add(text,
                          findings_records_write_lookup(json_pack("{ss}", "lookup", key), part));
}

/* Scans can be repeated, so they get only such room as is to spare. */
static void write_scan(const struct scan_record *scan, void *context)
{
    struct buf *text = context;
    json_t *record = text->len < text->limit / 4 ? findings_records_write_scan(scan) : NULL;

    if (record)
        findings_file_add(text, record);
}

static void save(struct findings *findings)
{
    buf_auto_t text = findings_file_begin();
    const struct model_findings *model;
    GHashTableIter each;
    struct error err;
    const char *key;

    findings_file_add(&text, json_pack("{sI sI}", "kylin_ahead", (json_int_t)findings->kylin_ahead,
                                       "written_at", (json_int_t)clock_calm_us()));
    tables_each_reading(findings->tables, write_table, &text);
    for (g_hash_table_iter_init(&each, findings->models);
         g_hash_table_iter_next(&each, (void **)&key, (void **)&model);)
        write_model(&text, key, model);
    scans_each_record(findings->scans, write_scan, &text);

    findings->unwritable = !findings_file_write(findings->path, &text, &err);
    findings->due_at =
        clock_steady_us() + (findings->unwritable ? findings->interval : SAVE_PERIOD);
    if (!findings->unwritable) {
        mark_saved(findings);
        findings->saved_writes = findings->writes;
    }
    set_problem(findings, findings->unwritable ? err.text : "",
                "; models with new findings stay off Kylin until it can be written");
}

static gboolean is_unsaved(void *key, void *value, void *unused)
{
    const struct model_findings *model = value;

    (void)key, (void)unused;
    return model->digest != model->saved_digest;
}

static bool has_news(const struct findings *findings)
{
    return findings->writes != findings->saved_writes ||
           g_hash_table_find(findings->models, is_unsaved, NULL);
}

static gboolean is_long_gone(void *key, void *model, void *unused)
{
    (void)key, (void)unused;
    return clock_calm_us() - ((struct model_findings *)model)->seen_at > MEMORY_SPAN;
}

bool findings_end_round(struct findings *findings, bool settled)
{
    bool was_unwritable = findings->unwritable, first_settled = settled && !findings->has_settled;

    if (!findings->read)
        return true;
    if (first_settled)
        scans_forget_restored(findings->scans);
    findings->has_settled |= settled;
    g_hash_table_foreach_remove(findings->models, is_long_gone, NULL);

    findings->writes = tables_note_writes(findings->tables, WRITE_LINGER);
    bool new = first_settled || has_news(findings);
    if (findings->writing && ((new && !was_unwritable) || findings->due_at <= clock_steady_us()))
        save(findings);
    return findings->unwritable == was_unwritable;
}

void findings_set_writing(struct findings *findings, bool writing)
{
    if (findings->path && findings->read && (writing || findings->writing)) {
        findings->writes = tables_note_writes(findings->tables, 0);
        save(findings);
    }
    findings->writing = writing && findings->path;
}

bool findings_are_unsaved(const struct findings *findings)
{
    return findings->unwritable && has_news(findings);
}
