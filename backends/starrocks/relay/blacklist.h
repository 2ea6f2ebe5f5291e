/* One reading of a frontend's SQL blacklist. It matches a statement's text, so the permission
 * probe, whose text is another, says nothing about it. Immutable, and safe from any thread. */
#pragma once

#include "backends/starrocks/metadata/connection.h"

#include <glib.h>

enum {
    BLACKLIST_MAX_PATTERNS = 1000, /* a longer list is taken to match everything */
    BLACKLIST_MAX_STEPS = 4000000, /* for one statement; each pattern has an equal share */
};

enum blacklist_state {
    BLACKLIST_OFF,    /* or empty */
    BLACKLIST_KNOWN,  /* turnout can apply every pattern */
    BLACKLIST_OPAQUE, /* it is on, and may match anything */
    BLACKLIST_HIDDEN, /* the account may read neither the setting nor the list */
    BLACKLIST_FAILED, /* the frontend did not answer */
};

struct blacklist;

/* Never NULL. If the patterns are those of the reading before, which may be NULL, they are not
 * compiled again. The caller calls blacklist_unref(). */
struct blacklist *blacklist_read(struct connection *conn, const struct blacklist *before,
                                 int64_t timeout);
struct blacklist *blacklist_ref(struct blacklist *list);
void blacklist_unref(struct blacklist *list); /* accepts NULL */

enum blacklist_state blacklist_state(const struct blacklist *list);
const char *blacklist_trouble(const struct blacklist *list); /* for the last three states */

/* What the patterns made of one statement, so that a later reading of the same ones costs no second
 * search. Empty when zeroed. */
struct blacklist_memo {
    GPtrArray *patterns;
    enum blacklist_outcome {
        BLACKLIST_PASSED,
        BLACKLIST_NOT_ASCII,
        BLACKLIST_MATCHED,
        BLACKLIST_GAVE_UP,
    } outcome;
    unsigned pattern; /* that it gave up on */
};

void blacklist_memo_clear(struct blacklist_memo *memo);

/* NULL if StarRocks would let the statement pass; otherwise why it may not, which lives as long as
 * the list and gave_up do. That is empty unless a pattern ran out of steps. An account that is
 * shown nothing cannot read access_control either, so it serves only tables for which the operator
 * vouches. Their statements pass. */
const char *blacklist_objection(const struct blacklist *list, const char *sql, size_t len,
                                bool prepared, struct blacklist_memo *memo, struct error *gave_up);
