/* The state of a client's StarRocks connection, as read back from StarRocks. */
#pragma once

#include "common/reason.h"

#include <stdbool.h>
#include <stdint.h>

/* Strings are borrowed, and only the last may be NULL. */
struct session_state {
    bool starrocks;       /* false in front of MySQL or MariaDB */
    const char *catalog;  /* default_catalog where there are no catalogs */
    const char *database; /* empty if none is chosen */
    const char *time_zone;
    const char *sql_mode; /* names, separated by commas */
    const char *dialect;  /* empty where there is no such variable */
    int64_t select_limit; /* -1 for none */
    bool group_by_alias;  /* enable_groupby_use_output_alias */
    /* lower_upper_support_utf8, which older releases lack */
    enum {
        SESSION_CASE_UNSET,
        SESSION_CASE_ASCII,
        SESSION_CASE_UNICODE
    } letter_case;
    bool in_transaction;
    bool has_temporary_tables;
    const char *restriction; /* a variable under which StarRocks may refuse or estimate an answer */
};

/* The parts of sql_mode that turnout follows. */
struct session_modes {
    bool pipes_concatenate, nulls_sort_high;
};

/* Takes one row of SHOW VARIABLES, and keeps neither string. */
void session_note_variable(struct session_state *session, const char *name, const char *value);

/* False, and a verdict, if the state could make StarRocks answer otherwise than turnout expects. */
bool session_is_routable(const struct session_state *session, struct session_modes *modes,
                         struct verdict *verdict);
