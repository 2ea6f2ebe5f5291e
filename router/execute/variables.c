#include "router/execute/variables.h"

#include "router/config/settings_value.h"

static bool is_default(const char *text)
{
    return g_ascii_strcasecmp(text, "default") == 0;
}

static bool set_route(struct route_variables *variables, const char *text, struct error *err)
{
    variables->route = is_default(text) ? STATEMENT_ROUTE_AUTO : statement_route_named(text);
    if (!variables->route)
        error_set(err, "set turnout_route to 'auto', 'kylin' or 'starrocks'");
    return variables->route;
}

static bool set_max_staleness(struct route_variables *variables, const char *text,
                              struct error *err)
{
    variables->has_max_staleness = !is_default(text);
    if (is_default(text) || settings_value_parse_duration(text, &variables->max_staleness, err))
        return true;
    error_set(err, "set turnout_max_staleness to a duration, 0 or DEFAULT: %s", err->text);
    return false;
}

bool variables_set(struct route_variables *variables, const struct statement *statement,
                   struct error *err)
{
    const struct statement_variables *given = &statement->variables;

    if (given->problem) {
        error_set(err, "%s", given->problem);
        return false;
    }
    for (size_t i = 0; i < given->count; i++) {
        bool is_route = given->at[i].variable == STATEMENT_VARIABLE_ROUTE;
        if (!(is_route ? set_route : set_max_staleness)(variables, given->at[i].text, err))
            return false;
    }
    return true;
}

struct variable_texts variables_print(const struct route_variables *variables)
{
    static const char *const routes[] = {[STATEMENT_ROUTE_NONE] = "auto",
                                         [STATEMENT_ROUTE_AUTO] = "auto",
                                         [STATEMENT_ROUTE_KYLIN] = "kylin",
                                         [STATEMENT_ROUTE_STARROCKS] = "starrocks"};
    struct variable_texts texts;
    buf_auto_t staleness = {.limit = sizeof *texts.of};

    if (variables->has_max_staleness)
        settings_value_print_duration(variables->max_staleness, &staleness);
    else
        buf_adds(&staleness, "default");
    g_strlcpy(texts.of[STATEMENT_VARIABLE_MAX_STALENESS], staleness.data, sizeof *texts.of);
    g_strlcpy(texts.of[STATEMENT_VARIABLE_ROUTE], routes[variables->route], sizeof *texts.of);
    return texts;
}
