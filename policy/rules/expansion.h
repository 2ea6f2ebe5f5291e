/* A statement's uses, with those of the tables and views that lie beneath its views. Each of these
 * is used as the view is, and comes after all that the text names. */
#pragma once

#include "parser/sql/definition.h"

enum {
    EXPANSION_MAX_DEPTH = 32,
    EXPANSION_MAX_BENEATH = 1024,
    EXPANSION_MAX_MENTIONS = 8192, /* the same, with repeats */
    /* Each use of the text can also get an unknown table. */
    EXPANSION_MAX_USES = 2 * (STATEMENT_MAX_USES + 1) + EXPANSION_MAX_BENEATH,
};

/* Why a name of the text has an unknown table beneath it. */
enum expansion_doubt {
    DOUBT_NONE,
    DOUBT_UNREADABLE,
    DOUBT_PLACE,   /* the catalog or database that a name is looked up in */
    DOUBT_CHANGED, /* an earlier statement of the text may change what the name stands for */
    DOUBT_LIMIT,
};

struct expansion_request {
    const struct statement *statement; /* must outlive the result */
    bool mysql;
    /* A name that cannot be looked up gets an unknown table beneath it. Otherwise it is a table. */
    bool wary;
    /* The use's name is known in full. The expansion takes over the result. NULL reads nothing. */
    struct definition (*look_up)(void *arg, const struct statement_use *use);
    void *arg;
};

/* Empty when zeroed, and when nothing lies beneath the statement. */
struct expansion {
    struct statement statement; /* owns only its uses */
    size_t named_count;
    uint8_t *doubts; /* of enum expansion_doubt, for each use of the text */
    GArray *definitions;
};

/* Replaces what the expansion held. */
void expansion_make(struct expansion *expansion, const struct expansion_request *request);
void expansion_clear(struct expansion *expansion);

/* The statement with all its uses. */
static inline const struct statement *expansion_of(const struct expansion *expansion,
                                                   const struct statement *statement)
{
    return expansion->statement.uses ? &expansion->statement : statement;
}

/* Whether this use of the text would reach the tables beneath its name, if that were a view. */
bool expansion_follows(const struct statement_use *use, bool mysql);

/* Whether an earlier statement of the text may make the use's name stand for another view. */
bool expansion_is_redefined(const struct statement *statement, const struct statement_use *use);

/* The use that the text names: this one, or the outermost view above it. */
const struct statement_use *expansion_root(const struct statement_use *use);

/* DOUBT_NONE unless the use is an unknown table beneath a name. */
enum expansion_doubt expansion_doubt_of(const struct expansion *expansion,
                                        const struct statement_use *use);

/* Adds the names beneath the views, as statement_list_tables() does. */
void expansion_list_beneath(const struct expansion *expansion, struct buf *out);
