#include "policy/planner/bind/session.h"

#include "common/macros.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Modes that change no value of a query. Any other that is not handled below keeps it off Kylin. */
static const char *const harmless[] = {
    "ONLY_FULL_GROUP_BY",
    "STRICT_TRANS_TABLES",
    "STRICT_ALL_TABLES",
    "NO_ZERO_IN_DATE",
    "NO_ZERO_DATE",
    "ERROR_FOR_DIVISION_BY_ZERO",
    "NO_ENGINE_SUBSTITUTION",
    "NO_AUTO_CREATE_USER",
    "NO_AUTO_VALUE_ON_ZERO",
    "NO_DIR_IN_CREATE",
    "TRADITIONAL",
    "IGNORE_SPACE",
    "GROUP_CONCAT_LEGACY",
    NULL,
};

/* StarRocks accepts these and ignores them. */
static const char *const ignored[] = {"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "REAL_AS_FLOAT", NULL};

/* With any other value, the first three refuse a scan that the probe does not plan. */
static const struct {
    const char *name, *value;
} unrestricted[] = {
    {"scan_olap_partition_num_limit", "0"},
    {"scan_hive_partition_num_limit", "0"},
    {"allow_hive_without_partition_filter", "true"},
    {"count_distinct_implementation", "default"},
};

void session_note_variable(struct session_state *session, const char *name, const char *value)
{
    if (strcmp(name, "sql_select_limit") == 0) {
        unsigned long long limit = strtoull(value, NULL, 10);
        session->select_limit = limit >= INT64_MAX ? -1 : (int64_t)limit;
    }
    if (strcmp(name, "lower_upper_support_utf8") == 0)
        session->letter_case =
            strcasecmp(value, "false") == 0 ? SESSION_CASE_ASCII : SESSION_CASE_UNICODE;
    for (size_t i = 0; i < COUNT_OF(unrestricted); i++)
        if (strcmp(name, unrestricted[i].name) == 0 &&
            strcasecmp(value, unrestricted[i].value) != 0)
            session->restriction = unrestricted[i].name;
}

static bool is_among(const char *mode, size_t len, const char *const *names)
{
    for (; *names; names++)
        if (strlen(*names) == len && strncasecmp(mode, *names, len) == 0)
            return true;
    return false;
}

static bool read_modes(const struct session_state *session, struct session_modes *modes,
                       struct verdict *verdict)
{
    static const char *const pipes[] = {"PIPES_AS_CONCAT", "ANSI", NULL};
    static const char *const nulls_last[] = {"SORT_NULLS_LAST", NULL};
    const char *mode = session->sql_mode;

    *modes = (struct session_modes){0};
    for (size_t len; mode += strspn(mode, ", "), (len = strcspn(mode, ", ")); mode += len) {
        if (session->starrocks && is_among(mode, len, pipes))
            modes->pipes_concatenate = true;
        else if (is_among(mode, len, nulls_last))
            modes->nulls_sort_high = true;
        else if (!is_among(mode, len, harmless) &&
                 !(session->starrocks && is_among(mode, len, ignored)))
            return verdict_miss(verdict, REASON_SESSION_STATE,
                                "sql_mode has %.*s, which can change an answer", (int)len, mode);
    }
    return true;
}

bool session_is_routable(const struct session_state *session, struct session_modes *modes,
                         struct verdict *verdict)
{
    if (session->in_transaction)
        return verdict_miss(verdict, REASON_SESSION_STATE,
                            "a transaction is open, and Kylin cannot see into it");
    if (session->has_temporary_tables)
        return verdict_miss(verdict, REASON_SESSION_STATE,
                            "the connection has made a temporary table, which can hide a real one");
    if (*session->dialect && strcasecmp(session->dialect, "starrocks") != 0)
        return verdict_miss(verdict, REASON_SESSION_STATE,
                            "sql_dialect is %.32s, and turnout reads only StarRocks' own",
                            session->dialect);
    if (session->select_limit == 0)
        return verdict_miss(verdict, REASON_SESSION_STATE, "sql_select_limit is 0");
    if (session->restriction)
        return verdict_miss(verdict, REASON_SESSION_STATE,
                            "%s is not at its default, so only StarRocks can tell its answer",
                            session->restriction);
    return read_modes(session, modes, verdict);
}
