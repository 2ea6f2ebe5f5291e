/* Cancels a running statement from outside the MySQL protocol. */
#pragma once

#include "common/error.h"

struct history;

enum interrupt_result {
    INTERRUPT_DONE,
    INTERRUPT_NOT_RUNNING,
    INTERRUPT_FAILED, /* err says why */
};

/* For any thread but a worker's. Waits until the engine has been told. */
enum interrupt_result interrupt_statement(struct history *history, const char *query_id,
                                          struct error *err);
