#include "backends/starrocks/relay/write_refusal.h"

#include "common/macros.h"

#include <string.h>

/* StarRocks' codes do not tell: 1064 stands for nearly everything, and the code of an error that it
 * has caught stays for the next one. */
static const char *const starrocks_refusals[] = {
    "Access denied; *",
    "Getting syntax error*",
    "Getting analyzing error*",
    "Unknown system variable *",
    "Explicit transaction only support insert statement",
    "table * does not support update",
    "Only support insert *",
};

static const uint16_t mysql_refusals[] = {
    1044, 1142, 1143, 1227, /* no privilege: on a database, a table, a column, the server */
    1064, 1149,             /* syntax */
    1046, 1049, 1054, 1146, /* no database selected; an unknown database, column or table */
};

/* What stands around the name of a procedure or prepared statement that cannot be run. */
static const struct {
    uint16_t code;
    const char *before, *after;
} mysql_invocation_refusals[] = {
    {1243, "(", ") given to "},
    {1305, ".", " does not exist"},
    {1370, ".", "'"},
};

static bool starrocks_refused(const struct wire_error *error)
{
    for (size_t i = 0; i < COUNT_OF(starrocks_refusals); i++)
        if (g_pattern_match_simple(starrocks_refusals[i], error->message))
            return true;
    return false;
}

static bool mysql_refused(const struct wire_error *error)
{
    for (size_t i = 0; i < COUNT_OF(mysql_refusals); i++)
        if (error->code == mysql_refusals[i])
            return true;
    return false;
}

static bool mysql_refused_to_invoke(const struct wire_error *error, const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(mysql_invocation_refusals); i++) {
        g_autofree char *text = g_strconcat(mysql_invocation_refusals[i].before, name,
                                            mysql_invocation_refusals[i].after, NULL);
        if (error->code == mysql_invocation_refusals[i].code && strstr(error->message, text))
            return true;
    }
    return false;
}

bool write_refusal_is_certain(const struct statement *statement, const struct wire_reply *reply,
                              bool mysql)
{
    if (!wire_reply_done(reply) || !reply->failed || reply->results != 1 || reply->result_sets ||
        statement->count != 1)
        return false;
    if (!mysql)
        return starrocks_refused(&reply->error);
    /* A procedure can write and then meet any error, so only one about itself will do. */
    return statement->effects & STATEMENT_WRITES_ANY
               ? mysql_refused_to_invoke(&reply->error, statement->invoked)
               : mysql_refused(&reply->error);
}
