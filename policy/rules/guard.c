#include "policy/rules/guard.h"

#include "parser/sql/lexer.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

static const char unknown_format[] = "an unknown format";

struct table_facts table_facts_of_catalog(const char *catalog_type, const char *table)
{
    static const char *const always[] = {"Paimon", "Hudi", "Kudu", "ODPS"};
    struct table_facts facts = {0};

    /* A unified catalog holds tables of all those kinds, and does not say which is which. */
    if (!catalog_type || !g_ascii_strcasecmp(catalog_type, "hive") ||
        !g_ascii_strcasecmp(catalog_type, "unified"))
        facts.reader = unknown_format;
    else if (!g_ascii_strcasecmp(catalog_type, "iceberg") && strchr(table, '$'))
        facts.reader = "Iceberg metadata";
    for (size_t i = 0; catalog_type && i < COUNT_OF(always); i++)
        if (!g_ascii_strcasecmp(catalog_type, always[i]))
            facts.reader = always[i];
    return facts;
}

/* The value of a property. StarRocks escapes nothing in them, so they are searched for. */
static char *property(const char *definition, const char *key)
{
    g_autofree char *lead = g_strdup_printf("\"%s\" = \"", key);
    const char *value = g_strrstr(definition, lead);

    value = value ? value + strlen(lead) : NULL;
    return value ? g_strndup(value, strcspn(value, "\"")) : NULL;
}

static const char *reader_of(const char *definition)
{
    static const struct {
        const char *mark, *reader;
    } formats[] = {
        {"hoodie", "Hudi"}, {"paimon", "Paimon"}, {"kudu", "Kudu"},
        {"avro", "Avro"},   {"rcfile", "RCFile"}, {"sequencefile", "SequenceFile"},
        {"orc", NULL},      {"parquet", NULL},    {"textinput", NULL},
    };
    g_autofree char *format = property(definition, "hive.table.input.format");

    for (size_t i = 0; format && i < COUNT_OF(formats); i++)
        if (strcasestr(format, formats[i].mark))
            return formats[i].reader;
    g_autofree char *iceberg = property(definition, "write.parquet.compression-codec");
    return iceberg ? NULL : unknown_format;
}

/* Takes every name that is not a function's, so `day(ts)` and `RANGE(ts)` give ts. */
static void read_partitioning(struct table_facts *facts, const char *clause)
{
    struct lexer lexer = lexer_start(clause, strcspn(clause, "\n"));
    size_t used = 0;

    for (struct token t = lexer_next_code(&lexer), next; t.len; t = next) {
        next = lexer_next_code(&lexer);
        if ((t.kind != TOKEN_WORD && t.kind != TOKEN_QUOTED_NAME) || token_is(next, "("))
            continue;
        if (t.len > (t.kind == TOKEN_QUOTED_NAME ? 2U : 0U) &&
            used + t.len + 2 <= sizeof facts->partition_columns)
            used += token_value(t, facts->partition_columns + used) + 1;
    }
}

void table_facts_read_definition(struct table_facts *facts, const char *definition)
{
    static const char column[] = "\n  `", partitioning[] = "\nPARTITION BY ";
    const char *end = strstr(definition, "\n)");

    if (facts->reader == unknown_format)
        facts->reader = reader_of(definition);
    if (!end)
        return;
    /* Each column has a line of its own, whatever its type or comment holds. */
    for (const char *at = definition; (at = strstr(at, column)) && at < end; at++)
        facts->columns++;
    const char *clause = strstr(end, partitioning);
    if (clause)
        read_partitioning(facts, clause + strlen(partitioning));
}

bool guard_is_scan(const struct statement_use *use)
{
    return use->kind == USE_QUERY && use->named && use->is_workload && use->limit > 0 &&
           g_strcmp0(use->database, "") != 0;
}

static bool is_known(const struct statement_use *use)
{
    return use->catalog && use->database && use->table;
}

static bool may_use_jni(const struct guard_config *config, const struct statement_use *use)
{
    return config->jni != GUARD_OFF && g_strcmp0(use->catalog, "default_catalog") != 0;
}

static bool may_be_too_wide(const struct guard_config *config, const struct statement_use *use)
{
    bool limit_suffices = config->unless == GUARD_LIMIT_OR_FILTER || config->unless == GUARD_LIMIT;

    return config->wide != GUARD_OFF && use->width >= config->columns &&
           !(limit_suffices && use->limit <= (uint64_t)config->max_limit);
}

bool guard_needs_facts(const struct guard_config *config, const struct statement_use *use)
{
    return guard_is_scan(use) && is_known(use) &&
           (may_be_too_wide(config, use) || may_use_jni(config, use));
}

struct guard_finding guard_suspect(const struct guard_config *config,
                                   const struct statement_use *use)
{
    bool hidden = use->opaque || (guard_is_scan(use) && !is_known(use));

    return (struct guard_finding){
        hidden && config->jni >= GUARD_QUEUE && may_use_jni(config, use) ? GUARD_QUEUE : GUARD_OFF,
        hidden && config->wide >= GUARD_QUEUE && (use->opaque || may_be_too_wide(config, use))
            ? GUARD_QUEUE
            : GUARD_OFF};
}

struct guard_finding guard_fear(const struct guard_config *config, const struct statement_use *use,
                                bool mysql)
{
    return (struct guard_finding){guard_is_scan(use) && !mysql ? config->jni : GUARD_OFF,
                                  guard_is_scan(use) && may_be_too_wide(config, use) ? config->wide
                                                                                     : GUARD_OFF};
}

static bool is_filtered(const struct statement_use *use, const struct table_facts *facts)
{
    for (const char *name = facts->partition_columns; *name; name += strlen(name) + 1)
        if (statement_filters_on(use, name))
            return true;
    return use->partitioned;
}

static bool is_exempt(const struct guard_config *config, const struct statement_use *use,
                      const struct table_facts *facts)
{
    switch (config->unless) {
    case GUARD_LIMIT_OR_FILTER:
    case GUARD_FILTER:
        return is_filtered(use, facts);
    case GUARD_LIMIT_AND_FILTER: /* a table without partitions cannot have the filter */
        return use->limit <= (uint64_t)config->max_limit &&
               (!*facts->partition_columns || is_filtered(use, facts));
    default:
        return false;
    }
}

struct guard_finding guard_check(const struct guard_config *config, const struct statement_use *use,
                                 const struct table_facts *facts)
{
    bool wide = may_be_too_wide(config, use) && facts->columns >= config->columns &&
                !is_exempt(config, use, facts);
    /* A suspicion is enough to queue a scan, and not to refuse it. */
    enum guard_action jni =
        facts->reader == unknown_format ? MIN(config->jni, GUARD_QUEUE) : config->jni;

    return (struct guard_finding){facts->reader ? jni : GUARD_OFF, wide ? config->wide : GUARD_OFF};
}

void guard_advise(const struct guard_config *config, const struct table_facts *facts,
                  struct error *advice)
{
    bool by_limit = config->unless != GUARD_FILTER && config->unless != GUARD_NOTHING;
    bool by_filter = config->unless != GUARD_LIMIT && config->unless != GUARD_NOTHING &&
                     *facts->partition_columns;

    error_set(advice, "select fewer than %" PRId64 " columns", config->columns);
    if (by_limit)
        error_set(advice, "%s, or add a LIMIT of at most %" PRId64, advice->text,
                  config->max_limit);
    if (by_filter)
        error_set(advice, "%s%s filter on %s", advice->text,
                  config->unless == GUARD_LIMIT_AND_FILTER ? " and a" : ", or",
                  facts->partition_columns);
}
