/* The rule for failed allocations is GLib's: the process ends with a message on standard error, so
 * no caller checks. turnout's own code allocates with g_malloc() and its relatives. Stated limits,
 * such as an arena's or a buffer's, are another matter: they give errors. */
#pragma once

#include <yajl/yajl_common.h>

/* Puts jansson, libevent and libcurl under the rule, and initialises libcurl. Call it first in
 * main(). OpenSSL, SQLite, libyaml and libmysqlclient report a failure like any other of theirs. */
void memory_init(void);

/* Returns the pages of freed small blocks to the system. Large blocks go back as they are freed. */
void memory_give_back(void);

/* For yajl_alloc(). yajl's own functions would not notice a failure. */
yajl_alloc_funcs *memory_for_yajl(void);
