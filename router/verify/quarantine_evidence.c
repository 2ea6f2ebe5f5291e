#include "router/verify/quarantine_evidence.h"

#include "common/escape.h"
#include "parser/sql/mask.h"

#include <string.h>

enum {
    MAX_SQL = 16 << 10,
    MAX_CELL = 200,
    MAX_COLUMNS = 50,
    MAX_PARAMETERS = 100,
};

static json_t *cut_text(const char *text, size_t len, size_t limit)
{
    if (!text)
        return json_null();

    size_t kept = escape_cut(text, len, limit);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)kept);
    return json_sprintf("%s%s", valid, kept < len ? "..." : "");
}

static json_t *cell_json(const char *text)
{
    return cut_text(text, text ? strlen(text) : 0, MAX_CELL);
}

static json_t *sql_json(const char *sql, size_t len, bool kylin, bool masked)
{
    buf_auto_t text = {.limit = MAX_SQL + 1};

    if (masked)
        mask_literals(sql, len, kylin, &text);
    else
        mask_secrets(sql, len, &text);
    return cut_text(text.data, text.len, MAX_SQL);
}

static json_t *start(const struct evidence_origin *origin, const char *kind, const char *sql,
                     size_t sql_len, const char *kylin_sql)
{
    const struct session_state *session = origin->query.session;

    return json_pack("{ss so so so so so so sn so sb sn sn sn sn sn}", "kind", kind, "query_id",
                     cell_json(origin->query_id), "user", cell_json(origin->user), "catalog",
                     cell_json(session->catalog), "database", cell_json(session->database),
                     "time_zone", cell_json(session->time_zone), "sql",
                     sql_json(sql, sql_len, false, origin->masked), "parameters", "kylin_sql",
                     sql_json(kylin_sql, strlen(kylin_sql), true, origin->masked), "masked",
                     origin->masked, "kylin_row_count", "starrocks_row_count", "columns",
                     "kylin_rows", "starrocks_rows");
}

static json_t *parameters_json(const struct replay_query *query)
{
    json_t *list = json_array();

    for (size_t i = 0; i < MIN(query->parameter_count, MAX_PARAMETERS); i++) {
        const struct sql_parameter *value = &query->parameters[i];
        json_array_append_new(list, cut_text(value->type == SQL_TYPE_NULL ? NULL : value->text,
                                             value->len, MAX_CELL));
    }
    return list;
}

static json_t *row_json(const char *const *cells, size_t width)
{
    json_t *row = json_array();

    for (size_t i = 0; i < MIN(width, MAX_COLUMNS); i++)
        json_array_append_new(row, cell_json(cells[i]));
    return row;
}

static json_t *rows_json(const struct result_set *set, const struct examples *examples)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < examples->count; i++)
        json_array_append_new(rows, row_json(result_set_row(set, examples->rows[i]), set->width));
    return rows;
}

json_t *quarantine_evidence_of_answer(const struct evidence_origin *origin, const char *kylin_sql,
                                      const struct result_set *answer,
                                      const struct result_set *reference,
                                      const struct comparison *comparison)
{
    const struct replay_query *query = &origin->query;
    json_t *evidence = start(origin, "answer", query->sql, query->sql_len, kylin_sql);

    json_object_set_new(evidence, "kylin_row_count", json_integer((json_int_t)answer->height));
    json_object_set_new(evidence, "starrocks_row_count",
                        json_integer((json_int_t)comparison->expected_rows));
    /* A column's name is its expression, literals included. */
    if (origin->masked)
        return evidence;

    json_object_set_new(evidence, "columns", row_json(reference->names, answer->width));
    json_object_set_new(evidence, "kylin_rows", rows_json(answer, &comparison->unexpected));
    json_object_set_new(evidence, "starrocks_rows", rows_json(reference, &comparison->missing));
    if (query->parameter_count && !mask_is_needed(query->sql, query->sql_len))
        json_object_set_new(evidence, "parameters", parameters_json(query));
    return evidence;
}

json_t *quarantine_evidence_of_totals(const struct evidence_origin *origin,
                                      const struct index_totals *totals)
{
    const struct totals_finding *finding = totals->findings;
    json_t *evidence =
        start(origin, "totals", totals->sql, strlen(totals->sql), finding->kylin_sql);

    if (origin->masked)
        return evidence;

    json_t *columns = json_array(), *kylin = json_array(), *starrocks = json_array();
    for (size_t i = 0; i < MIN(finding->difference_count, MAX_COLUMNS); i++) {
        const struct totals_difference *d = &finding->differences[i];
        json_array_append_new(columns, cell_json(d->measure));
        json_array_append_new(kylin, cell_json(d->kylin));
        json_array_append_new(starrocks, cell_json(d->starrocks));
    }
    json_object_set_new(evidence, "columns", columns);
    json_object_set_new(evidence, "kylin_rows", json_pack("[o]", kylin));
    json_object_set_new(evidence, "starrocks_rows", json_pack("[o]", starrocks));
    return evidence;
}
