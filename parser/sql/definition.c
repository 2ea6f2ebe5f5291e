#include "parser/sql/definition.h"

#include "parser/sql/lexer.h"

#include <string.h>

enum {
    ER_BAD_DB_ERROR = 1049,
    ER_PARSE_ERROR = 1064,
    ER_NO_SUCH_TABLE = 1146,
    ER_UNKNOWN_CATALOG = 5078,
    ER_UNKNOWN_DATABASE = 5501,
    ER_UNKNOWN_TABLE = 5502,
};

bool definition_is_external(const char *catalog)
{
    return catalog && g_ascii_strcasecmp(catalog, "default_catalog") != 0;
}

static void clear_view(void *arg)
{
    struct definition_view *view = arg;

    statement_clear(&view->query);
    g_free(view->text);
}

struct definition definition_copy(struct definition definition)
{
    if (definition.view)
        g_atomic_rc_box_acquire(definition.view);
    return definition;
}

void definition_clear(struct definition *definition)
{
    if (definition->view)
        g_atomic_rc_box_release_full(definition->view, clear_view);
    *definition = (struct definition){0};
}

/* The names and comments that come before the query are quoted, so the first AS leads to it. */
static const char *find_query(const char *text, size_t len)
{
    struct lexer lexer = lexer_start(text, len);

    for (struct token t; (t = lexer_next_code(&lexer)).len;)
        if (token_is(t, "as"))
            return lexer.at;
    return NULL;
}

static struct definition read_view(const char *text, size_t len, struct definition_source source)
{
    const char *query = len <= DEFINITION_MAX_VIEW_BYTES ? find_query(text, len) : NULL;
    bool external = definition_is_external(source.place.catalog);

    if (!query)
        return (struct definition){0};
    struct definition_view *view = g_atomic_rc_box_new0(struct definition_view);
    struct definition definition = {DEFINITION_VIEW, view};
    size_t offset = (size_t)(query - text);

    view->text = g_string_free(g_string_new_len(text, (gssize)len), false);
    view->loose_names = external || source.of_client;
    if (!external && !source.mysql)
        source.place.catalog = NULL;
    statement_scan(&view->query, &(struct statement_request){.sql = view->text + offset,
                                                             .len = len - offset,
                                                             .as = STATEMENT_AS_PREPARE,
                                                             .place = source.place,
                                                             .mysql = source.mysql,
                                                             .plain_strings = external});
    for (size_t i = 0; source.hive && i < view->query.use_count; i++)
        view->query.uses[i].catalog = view->query.place.catalog;
    return definition;
}

struct definition definition_read(const char *text, size_t len, struct definition_source source)
{
    struct lexer lexer = lexer_start(text, len);

    if (!token_is(lexer_next(&lexer), "create"))
        return (struct definition){0};
    struct token word = lexer_next(&lexer);
    if (token_is(word, "view") || token_is(word, "algorithm"))
        return read_view(text, len, source);
    if (token_is(word, "temporary"))
        return (struct definition){.kind = DEFINITION_TEMPORARY};
    bool table =
        token_is(word, "table") || token_is(word, "external") || token_is(word, "materialized");
    return (struct definition){.kind = table ? DEFINITION_TABLE : DEFINITION_UNREADABLE};
}

struct definition definition_of_error(unsigned code, const char *message)
{
    bool missing = code == ER_BAD_DB_ERROR || code == ER_NO_SUCH_TABLE ||
                   code == ER_UNKNOWN_CATALOG || code == ER_UNKNOWN_DATABASE ||
                   code == ER_UNKNOWN_TABLE ||
                   (code == ER_PARSE_ERROR && g_str_has_suffix(message, " is not found."));

    return (struct definition){.kind = missing ? DEFINITION_MISSING : DEFINITION_UNREADABLE};
}
