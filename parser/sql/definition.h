/* What a name stands for, as the answer to SHOW CREATE TABLE tells it. */
#pragma once

#include "parser/sql/statement.h"

enum {
    DEFINITION_MAX_VIEW_BYTES = 1 << 20, /* a longer view is unreadable */
};

/* Immutable and counted, so any thread may hold it. */
struct definition_view {
    char *text;             /* the whole CREATE VIEW, which lists the result's columns */
    struct statement query; /* what follows its AS */
    /* The server may find its names elsewhere than the scan does, so a missing one proves nothing.
     */
    bool loose_names;
};

struct definition {
    enum {
        DEFINITION_UNREADABLE,
        DEFINITION_MISSING,
        DEFINITION_TABLE, /* or a materialized view, which holds rows of its own */
        DEFINITION_TEMPORARY,
        DEFINITION_VIEW,
    } kind;
    struct definition_view *view;
};

struct definition_source {
    struct statement_place place; /* of the name */
    bool mysql;
    bool hive;      /* its views read their own catalog, whichever they name */
    bool of_client; /* it was asked on a connection whose character set may have lost letters */
};

/* In a view of StarRocks' own catalog, a name without a catalog gets none: StarRocks looks it up in
 * that of the connection which reads the view. The caller calls definition_clear(). */
struct definition definition_read(const char *text, size_t len, struct definition_source source);

/* For an error in place of the text. */
struct definition definition_of_error(unsigned code, const char *message);

struct definition definition_copy(struct definition definition);
void definition_clear(struct definition *definition);

/* False for NULL. */
bool definition_is_external(const char *catalog);
