/* Finds the tables that one statement reads and writes, by the words that stand before them. */
#include "parser/sql/scan.h"

#include <string.h>

enum {
    MAX_DEPTH = 200,
    MAX_COMMON_TABLES = 256,
    MAX_LIMIT_DIGITS = 18,
    MAX_WIDE_LIMITS = 64, /* in one level; later ones hold only for the tables since the last */
};

#define ALL_COLUMNS UINT32_MAX

/* One pair of brackets, or the statement itself. */
struct level {
    bool listing;   /* a comma leads to another table */
    bool selecting; /* a SELECT has begun here */
    bool itemizing; /* and has not come to its FROM */
    bool defining;  /* between WITH and the statement that it leads to */
    bool recursive, joined;
    bool outermost;     /* what it selects goes to the statement's result */
    bool distinct;      /* what it selects is compared, so all of it is read */
    bool closes_common; /* it is the body of `defined` of the level around it */
    bool hints_join;    /* it stands between JOIN and its table */
    uint32_t width;
    size_t first_use, first_common;
    size_t limits, limited_uses; /* its LIMITs so far, and the uses before the last of them */
    struct token defined;
};

struct reader {
    struct scan *w;
    struct level levels[MAX_DEPTH], *level;
    struct token common[MAX_COMMON_TABLES]; /* the names that WITH has put in scope */
    size_t common_count;
    struct token previous;
    enum {
        EXPECT_NOTHING,
        EXPECT_SOURCE, /* after FROM or JOIN */
        EXPECT_TARGET,
        EXPECT_DATABASE,
        EXPECT_LABEL, /* of a job, whose tables are in the label's database */
    } expect;
    bool structural; /* the statement is about objects, so that more words lead to tables */
    bool drops;      /* it can do away with all that a database holds */
    bool in_place;   /* no job or task of its own has a database, in which its tables would be */
    bool creates, alters, of_database, of_all_tables, of_dictionary, is_workload, has_from,
        has_target;
    bool redefines; /* it may make a name stand for another view */
    size_t excess;  /* the open brackets past MAX_DEPTH */
    uint32_t result_width, compared_width;
    const char *filter;
};

static bool is_symbol(struct token t, char symbol)
{
    return t.kind == TOKEN_SYMBOL && t.len == 1 && *t.text == symbol;
}

static bool is_common(const struct reader *r, const struct dotted_name *name)
{
    struct token wanted = token_unquote(name->parts[0]);

    for (size_t i = 0; name->count == 1 && i < r->common_count; i++)
        if (r->common[i].len == wanted.len && !memcmp(r->common[i].text, wanted.text, wanted.len))
            return true;
    return false;
}

static void add_common(struct reader *r, struct token name)
{
    if (name.len && r->common_count < MAX_COMMON_TABLES)
        r->common[r->common_count++] = token_unquote(name);
}

/* The SELECT whose FROM this is: brackets around tables do not count. */
static const struct level *owner(const struct reader *r)
{
    const struct level *level = r->level;

    while (level > r->levels && !level->selecting)
        level--;
    return level->selecting ? level : NULL;
}

/* Adds a use of the statement's own kind. Outside a SELECT, that may be a write. */
static void add_use(struct reader *r, const struct dotted_name *name, bool database, bool whole)
{
    struct scan *w = r->w;
    struct statement_use *use = scan_add_use(w, w->kind, name, database);

    if (use)
        use->selected = owner(r) || r->of_dictionary;
    if (use && whole)
        use->table = NULL;
    if (w->writing != WRITING_NAMED || w->deferred || owner(r) || (database && !whole))
        return;
    /* StarRocks looks for the second table of an ALTER beside the first. */
    bool in_place = r->in_place && w->kind != USE_LOAD && !(r->alters && r->has_target);
    r->has_target = true;
    if (r->creates && w->kind == USE_DDL) /* any other table only lends its definition */
        w->writing = WRITING_NONE;
    w->effects |= use ? STATEMENT_WRITES : STATEMENT_WRITES_ANY;
    if (!use)
        return;
    use->written = true;
    use->sure_database &= in_place || name->count + database > 1;
    use->sure_catalog &= in_place || name->count + database > 2;
}

/* A catalog that is made anew or altered can show other rows under the same names. */
static void add_catalog(struct reader *r)
{
    struct scan *w = r->w;
    struct tokens s = w->tokens;
    struct statement_use *use = scan_add_use(w, w->kind, &(struct dotted_name){0}, false);

    if (tokens_take(&s, "if") && tokens_take(&s, "not"))
        tokens_take(&s, "exists");
    w->effects |= use ? STATEMENT_WRITES : STATEMENT_WRITES_ANY;
    if (!use)
        return;
    use->catalog = scan_keep_name(w, s.next);
    use->written = use->sure_catalog = true;
}

static void add_source(struct reader *r, const struct dotted_name *name)
{
    struct scan *w = r->w;
    const struct level *select = owner(r);
    struct token next = w->tokens.next;

    w->reads_tables |= name->count == 1 ? !token_is(name->parts[0], "dual")
                                        : !token_is(token_unquote(name->parts[name->count - 2]),
                                                    "information_schema");
    if (is_symbol(next, '(') && (select || !r->structural)) { /* a function that makes rows */
        r->is_workload = true;
        return;
    }
    if (select && (is_common(r, name) || (name->count == 1 && token_is(name->parts[0], "dual"))))
        return;
    if (w->kind != USE_QUERY || !select)
        add_use(r, name, false, false);
    struct statement_use *use = select ? scan_add_use(w, USE_QUERY, name, false) : NULL;
    if (use) {
        use->width = select->width;
        use->partitioned = token_is_among(next, " partition partitions ");
    }
}

/* `BACKUP SNAPSHOT db.name` need not name the tables that it copies. */
static void enter_label(struct reader *r, struct dotted_name name)
{
    scan_enter(r->w, &name, --name.count);
    if (r->drops && token_is(r->previous, "snapshot"))
        add_use(r, &name, true, true);
}

/* `SHOW COLUMNS FROM t FROM db` */
static void add_shown(struct reader *r, struct dotted_name name)
{
    struct tokens *s = &r->w->tokens;

    if (name.count == 1 && (tokens_take(s, "from") || tokens_take(s, "in")) &&
        token_is_name(s->next)) {
        struct token table = name.parts[0];
        name = tokens_take_name(s, tokens_pop(s));
        name.count = MIN(name.count, 2);
        name.parts[name.count++] = table;
    }
    scan_add_use(r->w, USE_SHOW, &name, false);
}

/* Whether a word that stands where a table belongs is a keyword. Some can name a table too. */
static bool is_keyword(const struct reader *r, struct token t)
{
    enum use_kind kind = r->w->kind;
    struct token next = r->w->tokens.next;

    if (token_is_among(t, " select with values table set where from on to ") ||
        (r->expect == EXPECT_TARGET && token_is_among(t, " column partition index database all ")))
        return true;
    if (token_is_among(r->previous, " table into "))
        return false;
    if (r->w->writing == WRITING_LATER && token_is_among(t, " insert replace update delete "))
        return true;
    if (r->expect != EXPECT_TARGET || !token_is_name(next) ||
        token_is_among(next, " values select set with ") ||
        (r->w->tokens.dialect.mysql && token_is(next, "value")))
        return false;
    if (token_is_among(r->previous, " insert rename "))
        return token_is_among(t, " overwrite tables ");
    return (kind == USE_ACCESS || kind == USE_OTHER) &&
           token_is_among(t, " view tables materialized ");
}

/* Whether it is a word that may come before the name. StarRocks does not reserve MySQL's. */
static bool is_modifier(const struct reader *r, struct token t)
{
    if (r->expect == EXPECT_SOURCE)
        return token_is(t, "lateral");
    return token_is_among(t, " if not exists into ") ||
           (token_is(t, "as") && token_is(r->previous, "rename")) ||
           (token_is_among(t, " ignore low_priority high_priority delayed ") &&
            token_is_among(r->previous,
                           " insert replace update low_priority high_priority delayed ") &&
            !token_is(r->w->tokens.next, "set"));
}

/* `INSERT INTO blackhole()` keeps no rows, and takes no privilege. */
static bool is_blackhole(const struct reader *r, struct token t)
{
    if (!token_is(t, "blackhole") || r->w->kind != USE_INSERT || r->expect != EXPECT_TARGET)
        return false;
    struct tokens ahead = r->w->tokens;
    return !ahead.dialect.mysql && tokens_take(&ahead, "(") && tokens_take(&ahead, ")");
}

/* False if t is a keyword rather than the name that was expected. */
static bool take_name(struct reader *r, struct token t)
{
    struct scan *w = r->w;

    if (is_keyword(r, t))
        return false;
    if (is_modifier(r, t))
        return true;
    if (is_blackhole(r, t)) {
        w->writing = WRITING_NONE;
        r->has_target = true;
    }
    struct dotted_name name = tokens_take_name(&w->tokens, t);
    if (r->expect == EXPECT_LABEL && name.count > 1)
        enter_label(r, name);
    else if (r->expect == EXPECT_DATABASE)
        add_use(r, &name, true, r->drops || r->of_all_tables);
    else if (w->kind == USE_ACCESS && tokens_take(&w->tokens, "."))
        add_use(r, &name, true, true); /* `db.*` */
    else if (r->expect != EXPECT_LABEL && w->kind == USE_SHOW && !owner(r))
        add_shown(r, name);
    else if (r->expect == EXPECT_SOURCE)
        add_source(r, &name);
    else if (r->expect == EXPECT_TARGET)
        add_use(r, &name, false, false);
    r->expect = EXPECT_NOTHING;
    return true;
}

static void open_level(struct reader *r, char bracket)
{
    struct level *outer = r->level;
    bool tables = r->expect == EXPECT_SOURCE || r->expect == EXPECT_TARGET;

    if (outer == &r->levels[MAX_DEPTH - 1]) {
        r->excess = 1;
        scan_add_opaque(r->w);
        if (r->w->writing == WRITING_NAMED && !r->w->deferred && tables && !owner(r))
            r->w->effects |= STATEMENT_WRITES_ANY;
        return;
    }
    *++r->level = (struct level){
        .listing = tables && bracket != '[',
        .hints_join = r->expect == EXPECT_SOURCE && bracket == '[',
        .closes_common = outer->defining && token_is(r->previous, "as"),
        .first_use = r->w->out->use_count,
        .first_common = r->common_count,
    };
    r->level->outermost = outer->outermost && !outer->selecting && !r->level->closes_common;
    if (bracket == '{')
        tokens_take(&r->w->tokens, "oj");
    if (!r->level->listing)
        r->expect = EXPECT_NOTHING;
}

static void close_level(struct reader *r)
{
    const struct level *inner = r->level;

    r->expect = inner->hints_join ? EXPECT_SOURCE : EXPECT_NOTHING;
    if (inner == r->levels)
        return;
    r->level--;
    r->common_count = inner->first_common;
    if (!r->level->selecting && !inner->closes_common) /* an operand of UNION, in brackets */
        r->level->width = inner->width;
    if (inner->closes_common)
        add_common(r, r->level->defined);
}

/* 1 for an opening bracket, -1 for a closing one. */
static int bracket_step(struct token t)
{
    int c = t.kind == TOKEN_SYMBOL ? *t.text : 0;
    return (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
}

static void take_symbol(struct reader *r, struct token t)
{
    struct level *level = r->level;
    struct token before = r->previous;

    if (bracket_step(t) > 0) {
        open_level(r, *t.text);
    } else if (bracket_step(t) < 0) {
        close_level(r);
    } else if (is_symbol(t, ',') && level->itemizing) {
        level->width += level->width != ALL_COLUMNS;
    } else if (is_symbol(t, ',') && level->listing) {
        r->expect = r->structural && !owner(r) ? EXPECT_TARGET : EXPECT_SOURCE;
    } else if (is_symbol(t, '*') && level->itemizing) {
        if (is_symbol(before, ',') || is_symbol(before, '.') ||
            token_is_among(before, " select distinct all sql_no_cache sql_calc_found_rows "))
            level->width = ALL_COLUMNS;
    } else if (!is_symbol(t, '.')) { /* MySQL takes `.t` for t */
        r->expect = EXPECT_NOTHING;
    }
}

static void take_limit(struct reader *r)
{
    struct tokens ahead = r->w->tokens;
    struct statement *out = r->w->out;
    struct level *level = r->level;
    uint64_t limit, more = 0;

    if (!tokens_take_count(&ahead, MAX_LIMIT_DIGITS, &limit) ||
        ((tokens_take(&ahead, ",") || tokens_take(&ahead, "offset")) &&
         !tokens_take_count(&ahead, MAX_LIMIT_DIGITS, &more)))
        return;
    size_t first = ++level->limits > MAX_WIDE_LIMITS ? level->limited_uses : level->first_use;
    for (size_t i = first; i < out->use_count; i++)
        out->uses[i].limit = MIN(out->uses[i].limit, limit + more);
    level->limited_uses = out->use_count;
}

static void expect_targets(struct reader *r)
{
    r->expect = EXPECT_TARGET;
    r->level->listing = !r->alters; /* ALTER's commas lead to clauses */
}

static void take_from(struct reader *r)
{
    struct level *level = r->level;
    enum use_kind kind = r->w->kind;

    if (kind == USE_ACCESS) /* accounts follow */
        level->listing = false;
    /* Not that of EXTRACT, TRIM, IS DISTINCT FROM or REVOKE. */
    if (!level->selecting && (level > r->levels || kind == USE_ACCESS))
        return;
    if (token_is(r->previous, "distinct"))
        return;
    if (level->outermost)
        r->result_width = MAX(r->result_width, level->width);
    if (level->distinct)
        r->compared_width = MAX(r->compared_width, level->width);
    bool shows_database =
        kind == USE_SHOW && !level->selecting &&
        token_is_among(r->previous, " tables status databases schemas views load ");
    r->expect = shows_database ? EXPECT_DATABASE : EXPECT_SOURCE;
    level->itemizing = false;
    level->listing = r->has_from = true;
}

/* Whether the word makes the statement one that can put a view under a name. */
static bool is_redefining(const struct reader *r, struct token t)
{
    struct token next = r->w->tokens.next;

    if (r->w->deferred || r->level != r->levels ||
        (r->w->kind != USE_DDL && r->w->kind != USE_OTHER))
        return false;
    if (token_is(t, "view"))
        return !token_is_among(r->previous, " drop materialized ");
    if (token_is_among(t, " rename recover "))
        return !token_is_among(next, " column index key partition rollup ");
    return (token_is(t, "swap") && token_is(next, "with")) ||
           (token_is(t, "catalog") && token_is_among(r->previous, " alter external ")) ||
           (token_is(t, "refresh") && token_is(next, "external")) ||
           (r->w->kind == USE_OTHER && token_is_among(t, " restore call "));
}

/* The words that lead to a table in statements about objects. */
static void take_structural_word(struct reader *r, struct token t)
{
    enum use_kind kind = r->w->kind;

    r->redefines |= is_redefining(r, t);
    if (r->w->writing == WRITING_LATER &&
        token_is_among(t, " create alter drop rename truncate load merge ")) {
        r->w->writing = WRITING_NAMED;
        r->drops |= token_is(t, "drop");
    } else if (r->w->writing == WRITING_LATER && token_is_among(t, " call execute ")) {
        r->w->effects |= STATEMENT_WRITES_ANY;
    }
    if (token_is_among(t, " database schema ") ||
        (r->of_database && token_is_among(t, " to rename ")))
        r->expect = EXPECT_DATABASE;
    else if (token_is(t, "catalog") && token_is_among(r->previous, " alter external ") &&
             r->w->writing == WRITING_NAMED && !r->w->deferred)
        add_catalog(r);
    else if (token_is_among(t, " label snapshot ") || (token_is(t, "load") && r->previous.len))
        r->expect = EXPECT_LABEL;
    else if (token_is_among(t, " view truncate desc describe explain ") ||
             (token_is(t, "tables") &&
              (kind == USE_OTHER || token_is_among(r->previous, " drop rename "))) ||
             (token_is(t, "on") && r->level == r->levels) ||
             (kind == USE_DDL && token_is(t, "swap") && tokens_take(&r->w->tokens, "with")))
        expect_targets(r);
    else if (kind == USE_DDL && token_is(t, "pipe") && token_is(r->previous, "replace"))
        r->w->kind = USE_LOAD;
    else if ((kind == USE_DDL && token_is(t, "like")) ||
             ((kind == USE_DDL || r->w->writing == WRITING_NAMED) &&
              token_is_among(t, " to rename ")) ||
             (kind == USE_LOAD && token_is_among(t, " into overwrite ")) || /* of a pipe */
             (r->of_dictionary && token_is(t, "using")))
        r->expect = EXPECT_TARGET;
    else if (kind == USE_SHOW && token_is(t, "in"))
        take_from(r);
    else if (kind == USE_OTHER && token_is_among(t, " handler into using "))
        r->expect = EXPECT_SOURCE;
    else if (kind == USE_OTHER && token_is(t, "create") && token_is(r->previous, "as"))
        r->w->kind = USE_DDL; /* SUBMIT TASK AS CREATE TABLE */
    else if (kind == USE_ACCESS && token_is(t, "tables"))
        r->of_all_tables = true;
    else if (kind == USE_ACCESS && token_is(t, "to"))
        r->level->listing = false;
}

/* A statement that changes rows, at the start or after a prefix such as WITH or SUBMIT TASK. */
static void take_write(struct reader *r, struct token t)
{
    struct scan *w = r->w;
    bool leads = !r->previous.len || r->level->defining;

    if (r->level != r->levels || (!leads && w->kind != USE_OTHER))
        return;
    /* A SELECT's FOR UPDATE, or the functions INSERT() and REPLACE(). */
    if (token_is(t, "update") ? r->level->selecting && token_is(r->previous, "for")
                              : is_symbol(w->tokens.next, '('))
        return;
    r->level->defining = r->level->selecting = r->structural = r->has_target = false;
    w->writing = WRITING_NAMED;
    w->kind = token_is(t, "update") ? USE_UPDATE : token_is(t, "delete") ? USE_DELETE : USE_INSERT;
    if (w->kind == USE_UPDATE)
        expect_targets(r);
    else if (w->kind == USE_INSERT)
        r->expect = EXPECT_TARGET;
}

/* Without ALL, a set operation reads every column of its operands, whatever is done with them. */
static bool compares_rows(const struct reader *r, struct token t)
{
    return token_is_among(t, " union except intersect minus ") && !r->level->itemizing &&
           !token_is(r->w->tokens.next, "all");
}

/* Without a call or an @@, most of these are ordinary names of columns. */
static bool asks_for_diagnostics(const struct reader *r, struct token t)
{
    if (is_symbol(r->w->tokens.next, '(') &&
        token_is_among(t, " found_rows row_count last_query_id "))
        return true;
    return token_is(t, "sql_calc_found_rows") ||
           (token_is(r->previous, "@@") && token_is_among(t, " warning_count error_count "));
}

/* StarRocks takes CROSS without JOIN. */
static bool is_join(const struct reader *r, struct token t)
{
    return token_is(t, "join") || (token_is(t, "straight_join") && !r->level->itemizing) ||
           (token_is(t, "cross") && !token_is(r->w->tokens.next, "join"));
}

static void take_word(struct reader *r, struct token t)
{
    struct level *level = r->level;

    if (compares_rows(r, t))
        r->compared_width = MAX(r->compared_width, level->width);
    if (token_is(t, "select")) {
        if (r->w->kind == USE_ACCESS && level == r->levels) /* the privilege */
            return;
        level->distinct = token_is(r->w->tokens.next, "distinct");
        level->selecting = level->itemizing = true;
        level->defining = level->listing = false;
        level->width = 1;
    } else if (token_is(t, "from") || (token_is(t, "using") && r->w->kind == USE_DELETE &&
                                       !(level->joined && is_symbol(r->w->tokens.next, '(')))) {
        take_from(r);
    } else if (is_join(r, t)) {
        if (token_is(r->previous, "for")) /* of an index hint */
            return;
        r->expect = EXPECT_SOURCE;
        level->listing = level->joined = true;
    } else if (token_is_among(t, " where group having order limit union set ")) {
        /* Part of an index hint, or an alias in a dialect that does not reserve the word. */
        if (token_is(r->previous, "for") || is_symbol(r->w->tokens.next, ','))
            return;
        level->listing = level->itemizing = false;
        if (token_is(t, "where") && !r->filter)
            r->filter = t.text;
        else if (token_is(t, "limit"))
            take_limit(r);
        else if (token_is(t, "union"))
            level->selecting = false;
        else if (token_is(t, "set") && r->w->kind == USE_UPDATE && level == r->levels)
            r->w->writing = WRITING_NONE; /* the tables after a FROM are only read */
    } else if (token_is(t, "with")) {
        level->defining = !level->selecting || !level->listing;
        level->recursive = tokens_take(&r->w->tokens, "recursive");
        level->defined = (struct token){0};
    } else if (token_is_among(t, " insert replace update delete ")) {
        take_write(r, t);
        level->listing &= !token_is(r->previous, "key"); /* ON DUPLICATE KEY UPDATE */
    } else if (token_is(t, "table") && !is_symbol(r->w->tokens.next, '(')) {
        if (r->structural || (r->w->kind == USE_INSERT && r->expect == EXPECT_TARGET)) {
            expect_targets(r);
            return;
        }
        level->selecting = true; /* MySQL's short form of SELECT * FROM */
        level->width = ALL_COLUMNS;
        take_from(r);
    } else if (token_is(t, "overwrite") && r->w->kind == USE_INSERT && !level->selecting) {
        r->expect = EXPECT_TARGET;
    } else if (token_is_among(t, " sleep benchmark generate_series files ")) {
        r->is_workload |= is_symbol(r->w->tokens.next, '(');
    } else if (asks_for_diagnostics(r, t)) {
        r->w->out->uses_diagnostics = true;
    } else if (r->structural && !owner(r)) {
        take_structural_word(r, t);
    }
}

/* `name AS (` or `name (columns) AS (`, after WITH or a comma. */
static void take_common_name(struct reader *r, struct token t)
{
    struct token next = r->w->tokens.next;

    if (!token_is(next, "as") && !is_symbol(next, '('))
        return;
    r->level->defined = t;
    if (r->level->recursive)
        add_common(r, t);
}

static void take_token(struct reader *r, struct token t)
{
    if (t.kind == TOKEN_SYMBOL) {
        take_symbol(r, t);
        return;
    }
    if (!token_is_name(t)) {
        r->expect = EXPECT_NOTHING;
        return;
    }
    if (r->expect != EXPECT_NOTHING && take_name(r, t))
        return;
    if (r->level->defining && (token_is(r->previous, "with") || is_symbol(r->previous, ',')))
        take_common_name(r, t);
    if (!token_is(t, "table"))
        r->expect = EXPECT_NOTHING;
    if (t.kind == TOKEN_WORD)
        take_word(r, t);
}

/* Only DDL on a table names all that it redefines. The server may fold a letter outside ASCII. */
static void mark_redefined(struct scan *w)
{
    for (size_t i = w->first_use; i < w->out->use_count; i++) {
        struct statement_use *use = &w->out->uses[i];
        if (use->kind != w->kind || use->selected)
            continue;
        use->redefined =
            use->kind == USE_DDL && use->table && *use->table && g_str_is_ascii(use->table);
        w->out->redefines_any |= !use->redefined;
    }
    w->after_redefinition = true;
}

static void finish(struct reader *r, const char *end)
{
    struct scan *w = r->w;
    struct statement *out = w->out;
    bool has_kind = false;

    /* It changes rows in a form that hides where. DELETE without FROM edits a blacklist. */
    if (!r->has_target && !w->deferred &&
        (w->kind == USE_INSERT || w->kind == USE_UPDATE || (w->kind == USE_DELETE && r->has_from)))
        w->effects |= STATEMENT_WRITES_ANY;
    for (size_t i = w->first_use; i < out->use_count; i++)
        has_kind |= out->uses[i].kind == w->kind;
    if (!has_kind || r->is_workload) {
        struct statement_use *use = scan_add_use(w, w->kind, &(struct dotted_name){0}, false);
        if (use)
            use->is_workload = r->is_workload;
    }
    for (size_t i = w->first_use; i < out->use_count; i++) {
        struct statement_use *use = &out->uses[i];
        /* Drivers spell information_schema in either case. */
        bool metadata = statement_is_system(use, w->tokens.dialect.mysql) ||
                        (use->database && !g_ascii_strcasecmp(use->database, "information_schema"));
        bool chatter = use->kind == USE_SHOW || use->kind == USE_SESSION ||
                       use->kind == USE_TRANSACTION ||
                       (use->kind == USE_QUERY && (!use->named || metadata));
        use->is_workload = use->opaque || (!w->deferred && (use->is_workload || !chatter));
        /* StarRocks reads no column that the statement has no use for. */
        use->width = MIN(use->width, MAX(r->result_width, r->compared_width));
        use->least_width = MIN(use->width, r->compared_width);
        use->filter = r->filter;
        use->filter_len = r->filter ? (size_t)(end - r->filter) : 0;
    }
    if (r->redefines)
        mark_redefined(w);
}

void scan_tables(struct scan *w)
{
    struct reader reader, *r = &reader;
    struct tokens *s = &w->tokens;
    struct token t = tokens_pop(s);

    /* The arrays are large, and are filled as they are used. */
    memset(&r->common_count, 0, sizeof *r - offsetof(struct reader, common_count));
    r->w = w;
    r->level = r->levels;
    *r->level = (struct level){.outermost = true, .first_use = w->first_use};
    r->structural = w->kind != USE_QUERY && w->kind != USE_SESSION;
    r->creates = token_is(t, "create");
    r->alters = token_is(t, "alter");
    r->in_place =
        token_is_among(t, " insert replace update delete with truncate create alter rename ");
    r->of_database = r->alters && token_is_among(s->next, " database schema ");
    r->of_dictionary = w->kind == USE_DDL && token_is(s->next, "dictionary");
    r->drops = token_is_among(t, " drop alter recover backup restore ") ||
               (r->creates && token_is(s->next, "or"));

    for (; t.kind != TOKEN_END; t = tokens_pop(s)) {
        if (s->hints.at)
            scan_hints(w);
        if (r->excess) {
            r->excess += (size_t)bracket_step(t);
            continue;
        }
        /* After a dot or an @, a word is no keyword. */
        if (t.kind == TOKEN_WORD && r->expect == EXPECT_NOTHING &&
            (is_symbol(r->previous, '.') || is_symbol(r->previous, '@')) &&
            r->previous.text + 1 == t.text)
            t.kind = TOKEN_INVALID;
        take_token(r, t);
        r->previous = t;
    }
    scan_hints(w);
    finish(r, t.text);
}

void scan_hints(struct scan *w)
{
    struct lexer hints = w->tokens.hints;

    w->tokens.hints = (struct lexer){0};
    for (struct token hint; hints.at && (hint = lexer_next(&hints)).len;) {
        if (hint.kind != TOKEN_HINT)
            continue;
        struct scan inner = *w;
        struct tokens *s = &inner.tokens;
        *s = tokens_start(hint.text + 3, hint.len - 5,
                          (struct dialect){0}); /* only StarRocks runs it */
        while (s->next.len || tokens_next_statement(s)) {
            struct token t = s->next;
            if (memmem(t.text, t.len, "catalog", strlen("catalog")) || token_is(t, "catalog"))
                w->place.catalog = NULL;
            if (!token_is_among(t, " select with ")) {
                tokens_pop(s);
                continue;
            }
            inner.kind = USE_QUERY;
            inner.writing = WRITING_NONE;
            inner.first_use = w->out->use_count;
            scan_tables(&inner);
        }
    }
}
