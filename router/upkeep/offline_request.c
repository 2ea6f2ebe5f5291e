#include "router/upkeep/offline_request.h"

#include <glib.h>
#include <string.h>

#define DIGITS "0123456789"

static enum sql_type_id guess_type(const char *text)
{
    const char *digits = text + (*text == '-'), *rest = digits + strspn(digits, DIGITS);

    if (rest == digits || (*digits == '0' && rest - digits > 1))
        return SQL_TYPE_STRING;
    if (!*rest)
        return SQL_TYPE_INTEGER;
    return *rest == '.' && rest[1] && !rest[1 + strspn(rest + 1, DIGITS)] ? SQL_TYPE_DECIMAL
                                                                          : SQL_TYPE_STRING;
}

/* The history keeps no types. What looks like a number is taken for one, unless that cannot be. */
static void read_values(struct offline_request *offline, const json_t *values)
{
    size_t count = json_array_size(values);
    bool numbers = false;

    offline->request.parameters = offline->parameters = g_new0(struct sql_parameter, count);
    offline->request.parameter_count = count;
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(values, i));
        offline->parameters[i] = text ? (struct sql_parameter){guess_type(text), text, strlen(text)}
                                      : (struct sql_parameter){SQL_TYPE_NULL, "", 0};
        numbers |= text && offline->parameters[i].type != SQL_TYPE_STRING;
    }

    struct plan *plan = numbers && offline->request.sources ? plan_make(&offline->request) : NULL;
    for (size_t i = 0; plan && plan->verdict.reason == REASON_UNSUPPORTED_TYPE && i < count; i++)
        if (offline->parameters[i].type != SQL_TYPE_NULL)
            offline->parameters[i].type = SQL_TYPE_STRING;
    plan_free(plan);
}

void offline_request_make(struct offline_request *offline, const struct plan_request *base,
                          const char *sql, const char *catalog, const char *database,
                          const json_t *values)
{
    offline->session = (struct session_state){
        .starrocks = true,
        .catalog = catalog && *catalog ? catalog : "default_catalog",
        .database = database ? database : "",
        .time_zone = "UTC",
        .sql_mode = "",
        .dialect = "",
        .select_limit = -1,
    };
    offline->request = *base;
    offline->request.sql = sql;
    offline->request.sql_len = strlen(sql);
    offline->request.session = &offline->session;
    read_values(offline, values);
}

void offline_request_clear(struct offline_request *offline)
{
    g_free(offline->parameters);
}
