#include "parser/sql/fingerprint.h"
#include "parser/sql/scan.h"

#include <string.h>

enum {
    MAX_NESTING = 3,
    MAX_NESTED_BYTES = 64 << 20, /* that PREPARE and EXECUTE bring into one reading */
    MAX_QUICK_NESTED_BYTES = 64 << 10,
    MAX_ID_DIGITS = 19,

    SESSION = STATEMENT_CHANGES_SESSION,
    ACCESS = STATEMENT_CHANGES_ACCESS,
    UNKNOWN = SESSION | ACCESS,
    ANYTHING = UNKNOWN | STATEMENT_HIDES_TABLES,
};

/* The first row that fits a statement's first two words says what it is. */
static const struct verb {
    const char *first, *second; /* NULL for any */
    enum use_kind kind;
    unsigned effects;
    enum writing writing;
} verbs[] = {
    {" select values ", NULL, USE_QUERY, 0, WRITING_NONE},
    {" with ", NULL, USE_QUERY, 0, WRITING_LATER},
    {" insert replace ", NULL, USE_INSERT, 0, WRITING_NAMED},
    {" analyze ", " table full sample profile ", USE_OTHER, 0, WRITING_NONE},
    /* scan_tables() finds the kind of UPDATE and DELETE, as it must where they come later. */
    {" update delete analyze sync ", NULL, USE_OTHER, 0, WRITING_LATER},
    {" commit rollback ", NULL, USE_TRANSACTION, STATEMENT_ENDS, WRITING_NONE},
    {" begin ", " work transaction with ", USE_TRANSACTION, STATEMENT_BEGINS, WRITING_NONE},
    {" start ", " transaction ", USE_TRANSACTION, STATEMENT_BEGINS, WRITING_NONE},
    {" show desc describe explain help ", NULL, USE_SHOW, 0, WRITING_NONE},
    {" set ", " statement ", USE_OTHER, UNKNOWN, WRITING_LATER}, /* MariaDB's prefix */
    {" set ", " default ", USE_ACCESS, SESSION | ACCESS, WRITING_NONE},
    {" set ", " password property ", USE_ACCESS, SESSION, WRITING_NONE},
    {" set ", " global ", USE_SESSION, SESSION | ACCESS, WRITING_NONE},
    {" set use ", NULL, USE_SESSION, SESSION, WRITING_NONE},
    {" savepoint release ", NULL, USE_TRANSACTION, 0, WRITING_NONE},
    {" begin ", NULL, USE_OTHER, ANYTHING | STATEMENT_BEGINS, WRITING_LATER}, /* a block */
    {" prepare deallocate ", NULL, USE_SESSION, 0, WRITING_NONE},
    {" drop ", " prepare ", USE_SESSION, UNKNOWN, WRITING_NONE},
    {" execute ", " as ", USE_SESSION, SESSION | STATEMENT_IMPERSONATES, WRITING_NONE},
    {" execute ", NULL, USE_SESSION, SESSION, WRITING_NONE}, /* but for what it runs */
    {" call ", NULL, USE_OTHER, SESSION, WRITING_ANY},
    {" kill ", NULL, USE_KILL, 0, WRITING_NONE},
    {" table ", NULL, USE_QUERY, UNKNOWN, WRITING_NONE},
    {" grant revoke ", NULL, USE_ACCESS, UNKNOWN, WRITING_NONE},
    {" create ", " user role ", USE_ACCESS, ACCESS, WRITING_NONE},
    {" create ", " routine pipe ", USE_LOAD, ACCESS, WRITING_NAMED},
    {" create ", " index function dictionary ", USE_DDL, ACCESS, WRITING_NONE},
    {" create ", NULL, USE_DDL, ACCESS, WRITING_NAMED},
    {" alter drop rename ", " user role ", USE_ACCESS, UNKNOWN, WRITING_NONE},
    {" alter drop ", " index function ", USE_DDL, UNKNOWN, WRITING_NONE},
    /* No query on a dropped table passes its probe, and what brings the table back is a write.
     * Besides, anyone may send DROP ... IF EXISTS. */
    {" drop ", " temporary ", USE_DDL, 0, WRITING_NONE},
    {" drop ", NULL, USE_DDL, UNKNOWN, WRITING_NONE},
    {" restore ", NULL, USE_OTHER, UNKNOWN, WRITING_ANY},
    {" alter rename recover refresh truncate ", NULL, USE_DDL, UNKNOWN, WRITING_NAMED},
    {" load ", NULL, USE_LOAD, 0, WRITING_NAMED},
    {" export ", NULL, USE_LOAD, UNKNOWN, WRITING_NONE},
    {" cancel pause resume stop ", NULL, USE_OTHER, UNKNOWN, WRITING_NONE},
    {NULL, NULL, USE_OTHER, UNKNOWN, WRITING_LATER},
};

static const struct verb *find_verb(struct token first, struct token second)
{
    const struct verb *verb = verbs;

    if (token_is(first, "begin") && second.kind == TOKEN_END)
        second = (struct token){TOKEN_WORD, "work", 4};
    if (token_is(first, "select") || token_is(first, "("))
        return verb;
    while (verb->first && !(token_is_listed(first, verb->first) &&
                            (!verb->second || token_is_listed(second, verb->second))))
        verb++;
    return verb;
}

static bool read_kill(struct tokens *s, struct statement *out)
{
    /* ODBC puts QUERY in a versioned comment, and means it whatever the server. */
    s->dialect.mysql = true;
    tokens_pop(s);
    out->kill_query = tokens_take(s, "query");
    if (!out->kill_query)
        tokens_take(s, "connection");
    if (!tokens_take_count(s, MAX_ID_DIGITS, &out->kill_id) || !tokens_end_text(*s))
        return false;
    out->kind = STATEMENT_KILL;
    return true;
}

bool scan_command(struct tokens s, struct statement *out)
{
    if (token_is(s.next, "kill"))
        return read_kill(&s, out);
    if (tokens_take(&s, "set"))
        return scan_set_variables(s, out);
    if (tokens_take(&s, "select"))
        return token_is(s.next, "@@") && scan_select_variables(s, out);
    if (tokens_take(&s, "show")) {
        if (!tokens_take(&s, "last"))
            return scan_show_variables(s, out);
        if (tokens_take(&s, "route") && tokens_end_text(s))
            out->kind = STATEMENT_SHOW_LAST_ROUTE;
        return out->kind == STATEMENT_SHOW_LAST_ROUTE;
    }
    if (!tokens_take(&s, "explain") || !token_is(s.next, "route"))
        return false;
    const char *explained = s.lexer.at;
    tokens_pop(&s);
    out->explain = !token_is(s.next, ".") && !tokens_end_text(s); /* else a table has that name */
    if (out->explain) {
        out->sql = explained;
        out->len = (size_t)(s.lexer.end - explained);
    }
    return false;
}

/* s is after SELECT CONNECTION_ID. */
static const char *read_id_column(struct statement *out, struct tokens s)
{
    if (!tokens_take(&s, "(") || !tokens_take(&s, ")"))
        return NULL;
    tokens_take(&s, "as");
    const char *name = token_is_name(s.next) || s.next.kind == TOKEN_STRING
                           ? scan_keep_value(out, tokens_pop(&s), NULL)
                           : "connection_id()";
    return tokens_end_text(s) ? name : NULL;
}

/* s is after CREATE. */
static unsigned read_create(struct scan *w, struct tokens s)
{
    if (tokens_take(&s, "or"))
        tokens_take(&s, "replace");
    if (!tokens_take(&s, "temporary"))
        return ACCESS;
    w->writing = WRITING_NONE;
    if (!tokens_take(&s, "table"))
        return STATEMENT_HIDES_TABLES;
    if (tokens_take(&s, "if") && tokens_take(&s, "not"))
        tokens_take(&s, "exists");
    struct dotted_name name = tokens_take_name(&s, tokens_pop(&s));
    struct token last = name.parts[name.count - 1], bare = token_unquote(last);
    const char *table = token_is_name(last) ? scan_keep_name(w, last) : NULL;

    /* The server might read an escape otherwise, and fold or convert a letter. */
    for (size_t i = 0; i < bare.len; i++)
        if (bare.text[i] & 0x80 || strchr("`'\"\\", bare.text[i]))
            table = NULL;
    if (!table || (w->out->temporary_table && strcmp(w->out->temporary_table, table) != 0))
        return STATEMENT_HIDES_TABLES;
    w->out->temporary_table = table;
    return 0;
}

/* The effects that the verb's row cannot give. s is after the first word. */
static unsigned read_effects(struct scan *w, const struct verb *verb, struct token first,
                             struct tokens *s)
{
    unsigned effects = verb->effects;

    if (token_is(first, "create") && verb->kind == USE_DDL)
        return read_create(w, *s);
    if (verb->kind == USE_QUERY) {
        w->has_query |= !token_is_among(first, " values table ") && !w->tokens.stray;
        if (token_is(first, "select") && tokens_take(s, "connection_id")) {
            w->out->asks_id = true;
            w->out->id_column = w->count ? NULL : read_id_column(w->out, *s);
        }
    } else if (effects & STATEMENT_ENDS) {
        tokens_take(s, "work");
        effects = token_is(s->next, "to") ? 0 : effects;
    } else if (effects & STATEMENT_IMPERSONATES) {
        tokens_pop(s);
        w->out->impersonated = scan_keep_value(w->out, s->next, NULL);
    } else if (token_is_among(first, " execute call ")) { /* StarRocks prepares only queries */
        struct dotted_name name = tokens_take_name(s, tokens_pop(s));
        struct token last = name.parts[name.count - 1];
        w->out->invoked = token_is_name(last) ? scan_keep_name(w, last) : NULL;
        effects |= s->dialect.mysql ? ANYTHING : 0;
    } else if (token_is_among(first, " alter rename recover ")) {
        effects |= STATEMENT_RENAMES;
    } else if (token_is(first, "set") && tokens_take(s, "@@")) {
        effects |= token_is_among(s->next, " global default ") ? ACCESS : 0;
    }
    return effects;
}

static void lose_place(struct scan *w)
{
    w->place = (struct statement_place){0};
    w->own_catalog = w->own_database = true;
}

/* s is after USE or SET. */
static void follow_move(struct scan *w, struct tokens s, bool use)
{
    struct statement_place *entered = w->deferred ? &(struct statement_place){0} : &w->out->entered;
    struct token t = tokens_pop(&s);

    if (use && token_is_name(t) && t.kind != TOKEN_STRING) {
        struct dotted_name name = tokens_take_name(&s, t);
        scan_enter(w, &name, name.count);
        if (!s.next.len)
            *entered = (struct statement_place){
                name.count > 1 ? w->place.catalog : entered->catalog, w->place.database};
        /* StarRocks splits a quoted name too. */
        if (s.next.len || !w->place.database || strpbrk(w->place.database, ". "))
            lose_place(w);
    } else if (!use && token_is(t, "catalog")) {
        bool plain = token_is_name(s.next);
        tokens_take(&s, "=");
        *entered = (struct statement_place){scan_keep_name(w, s.next), ""};
        lose_place(w);
        w->place = plain ? *entered : w->place;
    } else {
        for (; !use && t.len; t = tokens_pop(&s))
            use = t.kind == TOKEN_QUOTED_NAME || token_is(t, "catalog");
        if (!use)
            return;
        lose_place(w);
    }
    w->out->moves |= !w->deferred;
}

static void scan_nested(struct scan *w, const char *sql, size_t len, struct statement_place place,
                        bool deferred)
{
    struct scan inner = *w;

    inner.nested_bytes += len;
    w->out->cut_short |= w->request->quick && inner.nested_bytes > MAX_QUICK_NESTED_BYTES;
    if (!sql || w->out->cut_short || ++inner.nesting > MAX_NESTING ||
        inner.nested_bytes > MAX_NESTED_BYTES) {
        scan_add_opaque(w);
        if (w->tokens.dialect.mysql && !w->deferred && !deferred)
            w->effects |= STATEMENT_WRITES_ANY;
        return;
    }
    if (!scan_same_place(place, w->place))
        inner.own_catalog = inner.own_database = inner.certain = false;
    inner.tokens = tokens_start(sql, len, w->tokens.dialect);
    inner.place = place;
    inner.deferred |= deferred;
    scan_text(&inner);
    if (!inner.deferred)
        w->effects |= inner.effects & (STATEMENT_WRITES | STATEMENT_WRITES_ANY);
    w->after_redefinition = inner.after_redefinition;
    w->nested_bytes = inner.nested_bytes + inner.tokens.reread;
    w->tokens.ambiguous |= inner.tokens.ambiguous || inner.tokens.doubtful.len;
    if (!scan_same_place(inner.place, place))
        w->place = (struct statement_place){0};
}

/* Takes the word before what PREPARE or EXECUTE IMMEDIATE is given, and that to the end of the
 * statement. NULL if it is anything but one string or a bare statement. */
static const char *take_given_text(struct scan *w, size_t *len)
{
    struct tokens *s = &w->tokens;
    const char *start = s->lexer.at;

    tokens_pop(s);
    struct token t = tokens_pop(s);
    bool is_string = t.kind == TOKEN_STRING && !s->next.len && !s->dialect.plain_strings;
    bool is_bare = !s->dialect.mysql && (t.kind == TOKEN_WORD || token_is(t, "("));

    tokens_skip_statement(s);
    s->hints = (struct lexer){0};
    if (is_bare)
        t = (struct token){TOKEN_WORD, start, (size_t)(s->next.text - start)};
    return is_string || is_bare ? scan_keep_value(w->out, t, len) : NULL;
}

static void scan_prepare(struct scan *w)
{
    tokens_pop(&w->tokens);
    struct token name = tokens_pop(&w->tokens);
    size_t len = 0;
    const char *sql = token_is(w->tokens.next, "from") ? take_given_text(w, &len) : NULL;

    tokens_skip_statement(&w->tokens);
    scan_add_prepared(w, name, sql, len);
    scan_nested(w, sql, len, w->place, true);
}

static const struct statement_prepared *find_prepared(struct scan *w, const char *name)
{
    const struct statement_request *request = w->request;

    for (size_t i = w->out->prepared_count; name && i-- > 0;) {
        const struct statement_prepared *p = &w->out->prepared[i];
        if (!p->name || !g_ascii_strcasecmp(p->name, name))
            return p->name && !strcmp(p->name, name) ? p : NULL;
    }
    return name && request->find_prepared ? request->find_prepared(request->arg, name) : NULL;
}

/* Its names are looked up where it was prepared or where it runs, as the server likes. */
static void scan_execute(struct scan *w)
{
    tokens_pop(&w->tokens);
    struct tokens ahead = w->tokens;
    struct token name = tokens_pop(&ahead);
    struct statement_place here = w->place;
    size_t len = 0;

    if (token_is(name, "immediate") && ahead.next.len) {
        const char *sql = take_given_text(w, &len);
        scan_nested(w, sql, len, here, false);
        return;
    }
    const struct statement_prepared *found =
        token_is_name(name) ? find_prepared(w, scan_keep_name(w, name)) : NULL;
    struct statement_prepared p = found ? *found : (struct statement_prepared){0};

    scan_nested(w, p.sql, p.len, scan_keep_place(w->out, p.place), false);
    scan_nested(w, p.sql, p.len, here, false);
    if (!p.sql && w->tokens.dialect.mysql) {
        lose_place(w);
        w->out->moves = true;
    }
    w->first_use = w->out->use_count; /* the values after USING may hold queries */
    scan_tables(w);
    if (w->out->use_count > w->first_use && !w->out->uses[w->out->use_count - 1].named)
        w->out->use_count--;
}

static void take_fingerprints(struct scan *w)
{
    struct fingerprint whole = {0}, bare = {0};

    for (struct tokens s = w->tokens; w->request->fingerprints;) {
        for (struct token t; s.hints.at && (t = lexer_next(&s.hints)).len;)
            fingerprint_add(&whole, t);
        s.hints.at = NULL;
        if (!s.next.len)
            break;
        fingerprint_add(&whole, s.next);
        fingerprint_add(&bare, tokens_pop(&s));
    }
    w->fingerprint = whole.hash;
    w->bare_fingerprint = bare.hash;
}

/* EXPLAIN only plans what follows it, and EXPLAIN ANALYZE runs it. s is after the first word. */
static void enter_explained(struct scan *w, struct token first, struct tokens s)
{
    bool runs = token_is(first, "analyze") || token_is(s.next, "analyze");

    if (token_is_among(s.next, " analyze logical verbose costs scheduler extended "))
        tokens_pop(&s);
    if (!token_is_among(s.next, " select with insert replace update delete ") &&
        !token_is(s.next, "(")) {
        if (runs && token_is(s.next, "format")) { /* MySQL's option comes before the statement */
            w->kind = USE_OTHER;
            w->writing = WRITING_LATER;
        }
        return;
    }
    const struct verb *verb = find_verb(s.next, (struct token){0});
    w->tokens = s;
    w->kind = verb->kind;
    w->writing = verb->writing;
    w->deferred |= !runs;
    if (runs)
        take_fingerprints(w);
}

static void scan_statement(struct scan *w)
{
    struct tokens ahead = w->tokens;
    struct token first = tokens_pop(&ahead), second = ahead.next;
    const struct verb *verb = find_verb(first, second);
    bool deferred = w->deferred;

    w->kind = verb->kind;
    w->writing = verb->writing;
    if (token_is_among(first, " explain desc describe analyze "))
        enter_explained(w, first, ahead);
    else if (token_is_among(first, " deallocate drop ") && tokens_take(&ahead, "prepare"))
        scan_add_prepared(w, ahead.next, NULL, 0);

    /* It may open a loop, in which a later statement runs before an earlier one. */
    w->after_redefinition |= w->tokens.dialect.mysql && w->kind == USE_OTHER;

    /* A SET reads its queries before it takes effect, and a hint or a label changes the place for
     * its own statement only. */
    struct scan moved = *w;
    if (w->kind == USE_SESSION && token_is_among(first, " use set "))
        follow_move(&moved, ahead, token_is(first, "use"));
    /* What EXECUTE runs is covered by the effects of EXECUTE. */
    unsigned effects = w->nesting ? 0 : read_effects(w, verb, first, &ahead);
    if (effects & STATEMENT_BEGINS)
        w->effects &= ~(unsigned)STATEMENT_ENDS;
    if (effects & STATEMENT_IMPERSONATES) /* the user's properties can name another place */
        w->certain = false;
    w->effects |= effects | (w->writing == WRITING_ANY ? STATEMENT_WRITES_ANY : 0);

    if (token_is(first, "prepare")) {
        scan_prepare(w);
    } else if (token_is(first, "execute") && !token_is(second, "as")) {
        scan_execute(w);
    } else {
        scan_tables(w);
        w->place = moved.place;
        w->own_catalog = moved.own_catalog;
        w->own_database = moved.own_database;
    }
    w->deferred = deferred;
}

void scan_text(struct scan *w)
{
    do {
        size_t first_use = w->first_use = w->out->use_count;
        w->effects |= w->tokens.stray ? UNKNOWN : 0;
        take_fingerprints(w);
        scan_hints(w);
        if (w->tokens.next.kind != TOKEN_END)
            scan_statement(w);
        scan_drop_repeats(w->out, first_use);
        w->count++;
    } while (tokens_next_statement(&w->tokens));
}
