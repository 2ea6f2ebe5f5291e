/* What a text is, what it does and which tables it names, from one scan of its tokens. Routing,
 * rules, guards, the tracking of writes, masking and the history all go by this result.
 *
 * The scan takes any bytes, and errs towards too many tables and effects: refusals are built on it.
 * It sees through several statements, USE among them, quoting, comments, hints, PREPARE and
 * EXECUTE. It does not see through stored procedures; policy/rules/expansion.h sees through views.
 */
#pragma once

#include "common/buf.h"

#include <glib.h>
#include <stdint.h>

enum {
    STATEMENT_MAX_USES = 1024, /* a text with more gets an opaque one in place of the rest */
    STATEMENT_MAX_NAME = 1024,
    STATEMENT_MAX_VARIABLES = 4, /* of turnout's own, in one statement */
};

enum statement_kind {
    STATEMENT_OTHER,
    STATEMENT_QUERY,
    STATEMENT_SEVERAL,
    STATEMENT_KILL, /* of a connection that is given by its number */
    STATEMENT_SHOW_LAST_ROUTE,
    STATEMENT_SET_VARIABLES,    /* turnout's own and no others, or in a way that has a problem */
    STATEMENT_SELECT_VARIABLES, /* turnout's own and nothing else */
    STATEMENT_SHOW_VARIABLES,   /* LIKE a pattern that starts with `turnout` */
};

/* turnout's own session variables, in the order of their names. */
enum statement_variable {
    STATEMENT_VARIABLE_MAX_STALENESS,
    STATEMENT_VARIABLE_ROUTE,
    STATEMENT_VARIABLE_COUNT,
};

extern const char *const statement_variable_names[STATEMENT_VARIABLE_COUNT];

struct statement_variables {
    struct {
        enum statement_variable variable;
        const char *text; /* the value that is set, without quotes; or the selected column's name */
    } at[STATEMENT_MAX_VARIABLES];
    size_t count;
    const char *problem; /* why a SET cannot be carried out, or NULL */
    /* The SET has variables of the server's too. The statement's sql is then a SET of only those,
     * and everything else describes that. */
    bool mixed;
};

enum statement_route {
    STATEMENT_ROUTE_NONE,
    STATEMENT_ROUTE_AUTO,
    STATEMENT_ROUTE_KYLIN,
    STATEMENT_ROUTE_STARROCKS,
};

/* What a text may do. A statement that is not known to be harmless is taken to do harm. */
enum statement_effect {
    STATEMENT_CHANGES_SESSION = 1 << 0, /* database, variables, roles or user */
    STATEMENT_CHANGES_ACCESS = 1 << 1,  /* anyone's privileges, or the columns of a table */
    STATEMENT_IMPERSONATES = 1 << 2,
    STATEMENT_HIDES_TABLES = 1 << 3, /* makes temporary tables besides `temporary_table` */
    STATEMENT_RENAMES = 1 << 4,
    STATEMENT_BEGINS = 1 << 5,     /* a transaction */
    STATEMENT_ENDS = 1 << 6,       /* leaves no transaction open, if all of it succeeds */
    STATEMENT_WRITES = 1 << 7,     /* the tables whose uses are `written` */
    STATEMENT_WRITES_ANY = 1 << 8, /* tables that it does not name */
};

/* In the order of the names that policy.json has for them. */
enum use_kind {
    USE_QUERY,
    USE_INSERT,
    USE_UPDATE,
    USE_DELETE,
    USE_LOAD,
    USE_DDL,
    USE_ACCESS,
    USE_SHOW,
    USE_SESSION,
    USE_TRANSACTION,
    USE_OTHER,
    USE_KILL,
};

/* Where a name without qualifiers is looked up. NULL is unknown, and "" is no database. */
struct statement_place {
    const char *catalog, *database;
};

/* One thing that a text does to one table, or to none. A table that another kind of statement reads
 * through a SELECT has a use of kind USE_QUERY too. */
struct statement_use {
    enum use_kind kind;
    bool opaque; /* the statement's text is out of sight: it could be of any kind, on any table */
    bool named;  /* the next three mean something */
    /* NULL is unknown, and so could be any. table is "" for a database as such. */
    const char *catalog, *database, *table;
    bool is_workload; /* not just what a driver sends to set up or ping */
    bool deferred;    /* only prepared or explained by this text */
    bool written;     /* rows may change: the table's, or if that is NULL, any in its place */
    bool sure_catalog, sure_database; /* the text or a certain place gives them, and no guess */
    bool selected;                    /* the table is only read, whatever the kind */
    bool redefined;                   /* the statement may make the name stand for another view */
    bool after_redefinition;          /* of some name, by another statement of the text */
    const char *current_catalog;      /* the connection's, at that point of the text */
    const struct statement_use *view; /* that it lies beneath; NULL if the text names it */
    /* Of its statement, with and without hints, if the request asked for them. */
    uint64_t fingerprint, bare_fingerprint;

    /* For a table that is read. */
    uint32_t width;       /* the columns that are selected; UINT32_MAX for `*` */
    uint32_t least_width; /* those that are read to compare rows, even if nothing uses the result */
    uint64_t limit;       /* offset included; UINT64_MAX if there is none */
    bool partitioned;     /* it names its partitions */
    const char *filter;   /* from the statement's first WHERE to its end */
    size_t filter_len;
    const struct filter_index *filter_index; /* of a long one; else NULL */
};

/* A statement that SQL's PREPARE has named. */
struct statement_prepared {
    const char *name; /* NULL if it is not known, so that it could be any */
    const char *sql;  /* NULL if it is not known, or was deallocated */
    size_t len;
    struct statement_place place;
};

struct statement_request {
    const char *sql; /* must outlive the result */
    size_t len;
    enum {
        STATEMENT_AS_TEXT,    /* only this can be one of turnout's own commands */
        STATEMENT_AS_PREPARE, /* it does not run, so it has no effects */
        STATEMENT_AS_EXECUTE,
    } as;
    struct statement_place place; /* is copied */
    bool place_is_certain;
    /* Another place at which the server may have looked its names up, or NULL. */
    const struct statement_place *prepared_at;
    bool mysql; /* comments are read as MySQL reads them, and there may be stored procedures */
    bool plain_strings; /* a backslash might not escape a quote, so read the text both ways */
    bool fingerprints;
    bool quick; /* give up, as `cut_short`, if PREPARE and EXECUTE bring in much other text */
    /* What an earlier text prepared under this name, or NULL. The function may be NULL too. */
    const struct statement_prepared *(*find_prepared)(void *arg, const char *name);
    void *arg;
};

/* Empty when zeroed. It owns its names. */
struct statement {
    /* After EXPLAIN ROUTE, everything describes the text that follows, which has no effects. */
    bool explain;
    const char *sql;
    size_t len;

    enum statement_kind kind;
    size_t count;               /* of the statements in the text */
    enum statement_route route; /* from a `turnout:` comment */
    struct statement_variables variables;
    uint64_t kill_id;
    bool kill_query; /* rather than the connection */

    struct statement_use *uses;
    size_t use_count;
    size_t likely_count; /* the first ones; the rest hold only if the server reads it otherwise */
    struct statement_place place; /* the request's */
    bool needs_place;             /* a name in it depends on that */
    bool escapes_quotes;          /* so that the request's plain_strings matters */
    uint64_t fingerprint;         /* 0 until the request or statement_fingerprint() asks for it */
    /* One of its statements is a query, and it reads more than drivers do on connecting: DUAL and
     * information_schema. */
    bool queries_tables;
    bool uses_diagnostics; /* asks about the previous statement, or counts rows for the next */
    bool asks_id;          /* SELECT CONNECTION_ID() */
    const char *id_column; /* the column's name, if the text asks nothing else */
    const char *last_secret_sign;   /* from mask_last_sign() */
    bool cut_short;                 /* what was left out is opaque */
    bool searched, hides_temporary; /* private */

    unsigned effects;
    bool redefines_any;             /* names besides those of its `redefined` uses */
    bool moves;                     /* it may change the connection's catalog or database */
    struct statement_place entered; /* as USE and SET CATALOG name it; NULL where they do not */
    const char *temporary_table;    /* one that it creates, or NULL */
    const char *impersonated;       /* the user of its last EXECUTE AS, if that is known */
    const char *invoked;            /* the name after its last CALL or EXECUTE, or NULL */
    struct statement_prepared *prepared; /* by this text, in order */
    size_t prepared_count;

    struct arena *arena;
};

/* STATEMENT_ROUTE_NONE unless it is `auto`, `kylin` or `starrocks`, in any case. */
enum statement_route statement_route_named(const char *name);

/* Replaces what the statement held. It cannot fail: what there is no room for becomes opaque. */
void statement_scan(struct statement *statement, const struct statement_request *request);
void statement_clear(struct statement *statement);
size_t statement_size(const struct statement *statement); /* the memory that it owns */

/* Of the whole text. It costs a pass of its own, which most statements are spared. */
uint64_t statement_fingerprint(struct statement *statement);

/* Whether its database is one that drivers read, under a name that no user can give to another. */
bool statement_is_system(const struct statement_use *use, bool mysql);

/* Whether the use's statement, or one that reads it through a view, has this column in a WHERE. */
bool statement_filters_on(const struct statement_use *use, const char *column);

/* Adds each likely table, once, separated by commas: `database.table`, with the catalog before it
 * unless that is unknown or default_catalog. Stops before out's limit. */
void statement_list_tables(const struct statement *statement, struct buf *out);

/* Whether it may name a table whose statement_name_key() is in the set. */
bool statement_mentions(const struct statement *statement, GHashTable *names);

/* A hash that ignores case, as a key for g_direct_hash(). */
void *statement_name_key(const char *name);

/* Whether it could create more temporary tables than `temporary_table`, however the server lexes
 * it. This searches the bytes of the whole text. */
bool statement_may_hide_temporary(const struct statement *statement);

/* Makes now the passes over the text that later calls would: the search above, and the fingerprint
 * of a query that can be planned. */
void statement_work_ahead(struct statement *statement);
