#include "parser/sql/statement.h"

#include "common/arena.h"
#include "parser/sql/definition.h"
#include "parser/sql/fingerprint.h"
#include "parser/sql/mask.h"
#include "parser/sql/scan.h"
#include "parser/sql/syntax.h"

#include <string.h>

enum {
    HASH_FACTOR = 65599,
};

/* Adds one reading to the result. The first gives the kind; the others add what they find, and can
 * only make it more cautious. Returns whether versioned comments leave room for another. */
static bool read_as(struct statement *out, const struct statement_request *request,
                    struct statement_place place, struct tokens tokens)
{
    struct scan w = {.out = out, .request = request, .tokens = tokens, .place = place};

    w.certain = request->place_is_certain && scan_same_place(place, out->place);
    scan_text(&w);
    if (w.tokens.ambiguous) {
        scan_add_opaque(&w);
        w.effects |= STATEMENT_WRITES_ANY;
    }
    out->queries_tables |= w.has_query && w.reads_tables;
    if (out->count) {
        unsigned ends = out->effects & w.effects & STATEMENT_ENDS;
        out->effects = ((out->effects | w.effects) & ~(unsigned)STATEMENT_ENDS) | ends;
    } else {
        out->kind = w.count > 1   ? STATEMENT_SEVERAL
                    : w.has_query ? STATEMENT_QUERY
                                  : STATEMENT_OTHER;
        out->count = w.count;
        out->likely_count = out->use_count;
        out->effects = w.effects;
        out->route = w.tokens.route;
    }
    return w.tokens.doubtful.len;
}

/* Which reading the server takes is not known, so neither is what the text sets. */
static void forget_what_it_sets(struct statement *out)
{
    out->impersonated = out->invoked = NULL;
    out->entered = (struct statement_place){0};
    for (size_t i = 0; i < out->prepared_count; i++)
        out->prepared[i].sql = NULL;
}

static void read_every_way(struct statement *out, const struct statement_request *request,
                           struct statement_place place, struct tokens tokens)
{
    for (struct dialect dialect = tokens.dialect;;) {
        bool doubtful = read_as(out, request, place, tokens);
        if (dialect.skips_doubtful || dialect.plain_strings)
            forget_what_it_sets(out);
        /* MySQL reads each statement under the sql_mode that the last one left. */
        bool plain = request->plain_strings ||
                     (request->mysql && out->count > 1 && out->effects & STATEMENT_CHANGES_SESSION);
        if (doubtful && !dialect.skips_doubtful)
            dialect.skips_doubtful = true;
        else if (plain && out->escapes_quotes && !dialect.plain_strings)
            dialect = (struct dialect){.mysql = request->mysql, .plain_strings = true};
        else
            return;
        tokens = tokens_start(out->sql, out->len, dialect);
    }
}

void statement_scan(struct statement *out, const struct statement_request *request)
{
    struct dialect dialect = {.mysql = request->mysql};
    struct tokens tokens = tokens_start(request->sql, request->len, dialect);

    statement_clear(out);
    out->sql = request->sql;
    out->len = request->len;
    out->last_secret_sign = mask_last_sign(out->sql, out->len);
    if (request->as == STATEMENT_AS_TEXT && scan_command(tokens, out)) {
        out->count = 1;
        return;
    }
    if (out->explain || out->variables.mixed)
        tokens = tokens_start(out->sql, out->len, dialect);
    if (request->fingerprints)
        statement_fingerprint(out);
    out->escapes_quotes =
        memchr(out->sql, '\\', out->len) &&
        (memmem(out->sql, out->len, "\\'", 2) || memmem(out->sql, out->len, "\\\"", 2));
    /* The connection may move, and free its names, while the result is still in use. */
    out->place = scan_keep_place(out, request->place);
    read_every_way(out, request, out->place, tokens);
    if (request->prepared_at && out->needs_place)
        read_every_way(out, request, scan_keep_place(out, *request->prepared_at), tokens);
    scan_index_filters(out);

    if (out->explain || request->as == STATEMENT_AS_PREPARE) {
        out->effects = 0;
        out->asks_id = out->moves = false;
        out->id_column = out->temporary_table = out->impersonated = NULL;
        out->entered = (struct statement_place){0};
        out->prepared_count = 0;
    }
}

enum statement_route statement_route_named(const char *name)
{
    return token_route((struct token){TOKEN_WORD, name, strlen(name)});
}

void statement_clear(struct statement *statement)
{
    g_free(statement->uses);
    g_free(statement->prepared);
    arena_free(statement->arena);
    *statement = (struct statement){0};
}

size_t statement_size(const struct statement *statement)
{
    return statement->use_count * sizeof *statement->uses +
           statement->prepared_count * sizeof *statement->prepared +
           (statement->arena ? arena_used(statement->arena) : 0);
}

uint64_t statement_fingerprint(struct statement *statement)
{
    if (!statement->fingerprint)
        statement->fingerprint = fingerprint_of(statement->sql, statement->len);
    return statement->fingerprint;
}

bool statement_is_system(const struct statement_use *use, bool mysql)
{
    if (!use->database)
        return false;
    /* In StarRocks' own catalog, a database can be renamed to any other spelling. */
    if (!mysql && !definition_is_external(use->catalog))
        return !strcmp(use->database, "information_schema");
    return !g_ascii_strcasecmp(use->database, "information_schema") ||
           (mysql && !strcmp(use->database, "performance_schema"));
}

bool statement_filters_on(const struct statement_use *use, const char *column)
{
    return scan_filter_has(use, column) || (use->view && statement_filters_on(use->view, column));
}

void statement_list_tables(const struct statement *statement, struct buf *out)
{
    /* Most statements have one table, and need no set. */
    g_autoptr(GHashTable) seen = statement->likely_count > 1
                                     ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)
                                     : NULL;
    size_t start = out->len;

    for (size_t i = 0; i < statement->likely_count; i++) {
        const struct statement_use *use = &statement->uses[i];
        if (!use->named || !use->table || !*use->table)
            continue;
        bool placed = use->database && *use->database;
        bool external = placed && use->catalog && strcmp(use->catalog, "default_catalog") != 0;
        g_autofree char *name =
            external ? g_strconcat(use->catalog, ".", use->database, ".", use->table, NULL)
            : placed ? g_strconcat(use->database, ".", use->table, NULL)
                     : g_strdup(use->table);
        if ((!seen || g_hash_table_add(seen, g_strdup(name))) &&
            out->len + strlen(name) + 2 <= out->limit) {
            if (out->len > start)
                buf_addc(out, ',');
            buf_adds(out, name);
        }
    }
}

size_t scan_hash_name(const char *name, size_t len)
{
    size_t hash = 0;

    for (size_t i = 0; i < len; i++)
        hash = hash * HASH_FACTOR + (unsigned char)g_ascii_tolower(name[i]);
    return hash;
}

void *statement_name_key(const char *name)
{
    return GSIZE_TO_POINTER(scan_hash_name(name, strlen(name)));
}

bool statement_mentions(const struct statement *statement, GHashTable *names)
{
    for (size_t i = 0; i < statement->use_count; i++) {
        const struct statement_use *use = &statement->uses[i];
        if (use->named &&
            (!use->table || g_hash_table_contains(names, statement_name_key(use->table))))
            return true;
    }
    return false;
}

static size_t count_in_any_case(const char *sql, size_t len, const char *word)
{
    size_t count = 0, size = strlen(word);

    for (size_t i = 0; i + size <= len; i++)
        count += (sql[i] | 0x20) == *word && g_ascii_strncasecmp(sql + i, word, size) == 0;
    return count;
}

bool statement_may_hide_temporary(const struct statement *statement)
{
    size_t known = statement->temporary_table != NULL;

    if (statement->searched)
        return statement->hides_temporary;
    return count_in_any_case(statement->sql, statement->len, "create") > known &&
           count_in_any_case(statement->sql, statement->len, "temporary") > known;
}

void statement_work_ahead(struct statement *statement)
{
    if (statement->kind == STATEMENT_QUERY && statement->len <= SYNTAX_MAX_BYTES)
        statement_fingerprint(statement);
    statement->hides_temporary = statement_may_hide_temporary(statement);
    statement->searched = true;
}
