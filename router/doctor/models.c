/* Each model against its tables in StarRocks: the mapping, access control, columns and freshness.
 */
#include "router/doctor/diagnosis.h"

#include "backends/starrocks/metadata/database_info.h"
#include "common/civil.h"
#include "policy/catalog/partition_format.h"
#include "policy/freshness/freshness.h"

#include <string.h>

#define ICEBERG_ADVICE                                                                             \
    " An Iceberg table has versions if its catalog sets iceberg_table_cache_ttl_sec to 0."

static bool check_usable(struct diagnosis *e, const struct source_model *source)
{
    static const struct diagnosis_remedy set_aside[] = {
        {"finer than the partition format",
         "Rebuild that segment with bounds that the format can show."},
        {"its project sets", "Remove that setting from the project."},
        {NULL, "Repair the model in Kylin, or ignore this if it is not meant for turnout."},
    };
    static const struct diagnosis_remedy unmapped[] = {
        {"no entry of", "Add an entry to `databases`, with kylin_database if the engines name the "
                        "database differently."},
        {"rename one", "Rename one of the tables."},
        {NULL, "Check that `databases` names the database that Kylin builds from, and that "
               "turnout's account has SELECT on the table."},
    };
    const struct catalog_model *model = source->model;

    if (model->problem)
        diagnosis_warn(e, "model", diagnosis_remedy_for(set_aside, model->problem),
                       "it is set aside: %s", model->problem);
    else if (source->problem && g_str_has_suffix(source->problem, "has not been read yet"))
        diagnosis_skip(e, "mapping", "%s; a longer --wait gives it time", source->problem);
    else if (source->problem)
        diagnosis_fail(e, "mapping", diagnosis_remedy_for(unmapped, source->problem), "%s",
                       source->problem);
    else if (model->filter)
        diagnosis_warn(
            e, "model", "Remove the filter, or take the model offline.",
            "it has a filter, so turnout never uses it, and must drop the answers for which "
            "Kylin prefers it");
    else if (!model_is_queryable(source))
        diagnosis_warn(e, "model", "Add an index, and build a segment.", "it has nothing built");
    else
        diagnosis_ok(e, "mapping", "%s.%s.%s (joins: %zu, indexes: %zu, segments: %zu)",
                     source->tables[0]->catalog, source->tables[0]->database,
                     source->tables[0]->name, model->table_count - 1, model->index_count,
                     model->segment_count);
    return model_is_queryable(source);
}

/* Why the table would stay off Kylin if the operator did not vouch for it, or NULL. */
static const char *vouched_despite(const struct diagnosis *e, const struct source_table *table)
{
    for (size_t i = 0; i < e->settings->database_count; i++) {
        const struct monitor_mapping *d = &e->settings->databases[i];
        if (!e->database_infos[i] || strcmp(d->catalog, table->catalog) != 0 ||
            strcmp(d->database, table->database) != 0)
            continue;
        const struct database_table *found = database_info_find(e->database_infos[i], table->name);
        return found && found->view ? "it is a view" : e->database_infos[i]->access_problem;
    }
    return NULL;
}

static void check_access(struct diagnosis *e, const struct source_model *source)
{
    const struct source_table *vouched = NULL;

    for (size_t t = 0; t < source->model->table_count; t++) {
        const struct source_table *table = source->tables[t];
        if (table->access_problem) {
            diagnosis_fail(
                e, "access_control",
                "Do one of those. Under Ranger, vouching opens the table to everyone who can "
                "log in.",
                "%s", table->access_problem);
            return;
        }
        if (!vouched && vouched_despite(e, table))
            vouched = table;
    }
    if (vouched)
        diagnosis_warn(
            e, "access_control",
            "Keep it in vouched_tables only if everyone who can log in may read all of it. "
            "--user tries that for one account.",
            "table %s.%s goes to Kylin only because it is vouched for: %s", vouched->database,
            vouched->name, vouched_despite(e, vouched));
    else
        diagnosis_ok(e, "access_control", "the server's own privileges guard its tables");
}

/* For each of model->columns, whether an index or a join has it. The caller calls g_free(). */
static bool *used_columns(const struct catalog_model *model)
{
    bool *used = g_new0(bool, model->column_count + 1);

    for (size_t i = 0; i < model->index_count; i++)
        for (size_t d = 0; d < model->indexes[i].dimension_count; d++)
            used[model->indexes[i].dimensions[d]] = true;
    for (size_t i = 0; i < model->measure_count; i++)
        for (size_t c = 0; c < model->measures[i].column_count; c++)
            used[model->measures[i].columns[c]] = true;
    for (size_t t = 1; t < model->table_count; t++)
        for (size_t k = 0; k < model->tables[t].key_count; k++)
            used[model->tables[t].keys[k].foreign] = used[model->tables[t].keys[k].primary] = true;
    return used;
}

static const char *type_text(struct diagnosis *e, struct sql_type type)
{
    return type.id == SQL_TYPE_DECIMAL
               ? diagnosis_text(e, "DECIMAL(%d,%d)", type.precision, type.scale)
           : type.id == SQL_TYPE_INTEGER
               ? diagnosis_text(e, "an integer of %d bytes", type.precision)
           : type.id == SQL_TYPE_OTHER ? "of a type or collation that turnout does not compare"
                                       : sql_type_name(type.id);
}

static bool fits(const struct catalog_model *model, int column, struct sql_type source)
{
    struct sql_type kylin = model->columns[column].type;

    /* Kylin may hold a partition column's dates as text or integers. */
    if (kylin.id != source.id)
        return column == model->partition_column && source.id == SQL_TYPE_DATE;
    if (kylin.id == SQL_TYPE_DECIMAL || kylin.id == SQL_TYPE_INTEGER)
        return kylin.precision >= source.precision && kylin.scale == source.scale;
    return kylin.id != SQL_TYPE_OTHER;
}

static void check_columns(struct diagnosis *e, const struct source_model *source)
{
    static const char remedy[] = "Queries that read it stay off Kylin. Make the definitions agree, "
                                 "reload the table in Kylin, and rebuild.";
    const struct catalog_model *model = source->model;
    bool *used = used_columns(model);
    size_t count = 0, unfit = 0;

    for (int i = 0; i < (int)model->column_count; i++) {
        const struct catalog_column *column = &model->columns[i];
        if (!used[i] || column->expression)
            continue;
        const struct source_column *found = model_sql_source_column(source, i);
        const char *table = source->tables[column->table]->name;
        count++;
        if (found && fits(model, i, found->type))
            continue;
        unfit++;
        if (found)
            diagnosis_warn(e, "columns", remedy, "%s.%s is %s in StarRocks, and %s in Kylin", table,
                           found->name, type_text(e, found->type), type_text(e, column->type));
        else
            diagnosis_warn(e, "columns", remedy, "table %s has no column %s", table, column->name);
    }
    g_free(used);
    if (!unfit)
        diagnosis_ok(e, "columns", "%zu columns have fitting types in both engines", count);
}

static bool read_named_bound(const char *digits, int64_t *bound)
{
    char text[CIVIL_TEXT_SIZE];

    g_snprintf(text, sizeof text, "%.4s-%.2s-%.2s %.2s:%.2s:%.2s", digits, digits + 4, digits + 6,
               digits + 8, digits + 10, digits + 12);
    return civil_parse(text, strlen(text), bound, NULL);
}

/* Kylin names a segment after its bounds, as yyyyMMddHHmmss_yyyyMMddHHmmss, in the zone that it had
 * then. */
static bool read_name(const char *name, struct range *range)
{
    enum {
        DIGITS = 14
    };

    return strlen(name) == 2 * DIGITS + 1 && name[DIGITS] == '_' &&
           read_named_bound(name, &range->start) &&
           read_named_bound(name + DIGITS + 1, &range->end);
}

static void check_bounds(struct diagnosis *e, const struct catalog_model *model)
{
    char text[PARTITION_TEXT_SIZE];
    struct range named;
    struct partition_format partition_format;

    if (model->partition_column < 0 ||
        !partition_format_init(&partition_format, model->columns[model->partition_column].type.id,
                               model->partition_format))
        return;
    for (size_t i = 0; i < model->segment_count; i++) {
        const struct catalog_segment *segment = &model->segments[i];
        if (!read_name(segment->name, &named))
            continue;
        struct range then = partition_format_cut(&partition_format, named),
                     now = partition_format_cut(&partition_format, segment->range);
        if (then.start == civil_floor(now.start, US_PER_SECOND) &&
            then.end == civil_floor(now.end, US_PER_SECOND))
            continue;
        diagnosis_fail(e, "segment_bounds",
                       "Put Kylin's time zone back to what it was, or rebuild the segments.",
                       "segment %s was built in another time zone, and is now taken to be %s",
                       segment->name, partition_format_describe(now, text));
        return;
    }
    diagnosis_ok(e, "segment_bounds", "its segments were built in Kylin's present time zone");
}

static void check_versions(struct diagnosis *e, const struct source_model *source)
{
    const struct freshness_state *state = source->freshness;
    g_autofree char *line = freshness_staleness_line(source->model);
    g_autoptr(GString) tables = g_string_new("");
    bool external = false;

    for (size_t t = 0; t < source->model->table_count; t++) {
        if (!(state->unversioned >> t & 1))
            continue;
        g_string_append_printf(tables, "%s%s", tables->len ? ", " : "", source->tables[t]->name);
        external |= !g_str_equal(source->tables[t]->catalog, DEFAULT_CATALOG);
    }
    if (!state->unversioned)
        diagnosis_ok(e, "versions", "its tables have versions, which show every load");
    else if (freshness_state_needs_staleness(state))
        diagnosis_warn(
            e, "versions",
            diagnosis_text(e,
                           "If answers that lag the source will do, add `%s` under `models` in the "
                           "settings, or add max_staleness to the model's entry there.%s",
                           line, external ? ICEBERG_ADVICE : ""),
            "there are no versions for %s, so the model is not used unless a rule allows staleness",
            tables->str);
    else
        diagnosis_skip(
            e, "versions",
            "there are no versions for %s, and the settings accept that a check can miss an update",
            tables->str);
}

static const char *fault_remedy(const struct freshness_fault *fault)
{
    switch (fault->reason) {
    case REASON_RANGE_NOT_BUILT:
        return "Build that range. Until then StarRocks reads those rows.";
    case REASON_SOURCE_CHANGED:
        return "Refresh the segment. If the source has not changed, check that both engines read "
               "the same data, and that turnout's account sees every row.";
    case REASON_LOOKUP_NOT_UNIQUE:
        return "Remove the repeated keys, and refresh the segments.";
    default:
        return "Change the model as that says. Until then such queries stay off Kylin.";
    }
}

static void check_freshness(struct diagnosis *e, const struct source_model *source)
{
    const struct freshness_state *state = source->freshness;
    const struct freshness_fault *first = NULL;
    const char *trouble = NULL;
    size_t count = 0;

    for (size_t t = 0; t < source->model->table_count; t++)
        trouble = trouble ? trouble : state->trouble[t];
    for (size_t i = 0; i < state->fault_count; i++) {
        /* That one only says what the model's joins mean. */
        if (state->faults[i].reason != REASON_JOIN_MISMATCH && !count++)
            first = &state->faults[i];
    }
    if (state->mode == FRESHNESS_TRUST)
        diagnosis_warn(e, "freshness",
                       "Use `freshness: strict` unless stale or partial totals will do.",
                       "it is trusted, so nothing is checked");
    else if (trouble)
        diagnosis_fail(
            e, "freshness",
            "Grant turnout's account SELECT on the model's tables. If a scan ran out of time, "
            "raise freshness.scan_timeout.",
            "its source cannot be checked: %s", trouble);
    else if (first && g_str_has_suffix(first->detail, "is being checked"))
        diagnosis_skip(e, "freshness", "%s; a longer --wait gives it time", first->detail);
    else if (first)
        diagnosis_warn(e, "freshness", fault_remedy(first), "%s%s", first->detail,
                       count > 1 ? diagnosis_text(e, " (and %zu more findings)", count - 1) : "");
    else
        diagnosis_ok(e, "freshness", "its segments hold every row of the source");
}

static bool names_a_model(const struct monitor_model *entry, const struct sources *sources)
{
    for (size_t i = 0; i < sources_model_count(sources); i++) {
        const struct catalog_model *model = sources_model_at(sources, i)->model;
        if ((!entry->project || g_ascii_strcasecmp(entry->project, model->project->name) == 0) &&
            (!entry->name || g_ascii_strcasecmp(entry->name, model->name) == 0))
            return true;
    }
    return false;
}

static bool names_a_table(const struct diagnosis *e, const struct monitor_vouched *entry)
{
    for (size_t i = 0; i < e->settings->database_count; i++) {
        const struct monitor_mapping *d = &e->settings->databases[i];
        if (strcmp(d->catalog, entry->catalog) != 0 || strcmp(d->database, entry->database) != 0)
            continue;
        const struct database_table *found =
            e->database_infos[i] ? database_info_find(e->database_infos[i], entry->table) : NULL;
        return !e->database_infos[i] || strcmp(entry->table, "*") == 0 ||
               (found && strcmp(found->name, entry->table) == 0);
    }
    return false;
}

static void check_names(struct diagnosis *e, const struct sources *sources)
{
    const struct settings *s = e->settings;

    e->subject = "settings";
    for (size_t i = 0; i < s->model_count; i++)
        if (!names_a_model(&s->models[i], sources))
            diagnosis_warn(e, "settings", "Correct or remove that entry.",
                           "`models` names %s/%s, which Kylin does not have",
                           s->models[i].project ? s->models[i].project : "*",
                           s->models[i].name ? s->models[i].name : "*");
    for (size_t i = 0; i < s->vouched_table_count; i++)
        if (!names_a_table(e, &s->vouched_tables[i]))
            diagnosis_warn(e, "settings", "Correct or remove that entry. The case of names counts.",
                           "`vouched_tables` names %s.%s.%s, which is in no mapped database",
                           s->vouched_tables[i].catalog, s->vouched_tables[i].database,
                           s->vouched_tables[i].table);
}

void diagnose_models(struct diagnosis *e, const struct sources *sources)
{
    check_names(e, sources);
    for (size_t i = 0; i < sources_model_count(sources); i++) {
        const struct source_model *source = sources_model_at(sources, i);
        diagnosis_about_model(e, source->model);
        if (!check_usable(e, source))
            continue;
        check_access(e, source);
        check_columns(e, source);
        check_bounds(e, source->model);
        check_versions(e, source);
        check_freshness(e, source);
    }
}
