/* Copies parts of a statement with some of its tokens replaced. What StarRocks finishes is the
 * client's own text, so it keeps StarRocks' own meaning.
 *
 * Until a text is resolved, `?3` stands for the statement's parameter 3, and `?rows3` for the rows
 * that Kylin gives for part 3. */
#pragma once

#include "parser/sql/span.h"

/* The names that a rewrite brings in start with this. */
#define REWRITE_PREFIX "turnout_"

struct edit {
    struct span span;
    const char *text;
};

typedef LIST(struct edit) edit_list;
typedef LIST(size_t) number_list;

struct rewrite {
    struct analysis *an;
    const struct spans *spans;
    struct edit *edits; /* for each token, the edit that starts there, if its text is set */
    /* It has an operator whose precedence turnout's grammar only approaches. */
    bool loose;
};

struct rewrite *rewrite_new(struct analysis *an, const struct syntax_query *query);

/* Holds for every later copy. */
void rewrite_commit(struct rewrite *rewrite, struct edit edit);

/* The tokens without comments, and with these edits besides the committed ones. */
const char *rewrite_copy(const struct rewrite *rewrite, struct span span, edit_list edits);

const char *rewrite_join(struct analysis *an, name_list texts, const char *separator);
const char *rewrite_quote(struct analysis *an, const char *name);

/* Whether two texts differ only in spacing and in the case of their keywords. */
bool rewrite_same(struct analysis *an, const char *a, const char *b);
bool rewrite_has_parameter(const char *text);

struct resolved {
    name_list pieces;       /* one more than there are parts */
    number_list parts;      /* whose rows go between them */
    number_list parameters; /* for each `?`, the statement's parameter that it takes */
};

struct resolved rewrite_resolve(struct analysis *an, const char *text);
