/* The syntax trees of the latest statements, by shape: their tokens, less the values of literals.
 * Another statement of the same shape gets the same tree with its own literals put in, and needs no
 * parser. For one thread. */
#pragma once

#include "parser/sql/syntax.h"

struct shapes;
struct shape;

/* Past max_bytes, the least recently used shapes go. */
struct shapes *shapes_new(size_t max_bytes);
void shapes_free(struct shapes *shapes); /* accepts NULL */

/* Gives what syntax_parse() would. The tree is good until shape_return(*lent), and the text in it
 * for as long as both *lent and the analysis live. *lent is left alone unless the tree is lent. */
const struct syntax_query *shapes_parse(struct shapes *shapes, struct analysis *an, const char *sql,
                                        size_t len, struct syntax_dialect dialect,
                                        struct shape **lent);

/* Both accept NULL. The second may be called from any thread. */
void shape_return(struct shape *shape);
void shape_unref(struct shape *shape);

size_t shape_size(const struct shape *shape); /* its memory; accepts NULL */

struct shapes_stats {
    uint64_t hits, misses;
    size_t bytes;
};

struct shapes_stats shapes_stats(const struct shapes *shapes);
