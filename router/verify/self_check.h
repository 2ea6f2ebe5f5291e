/* The self-check: a thread that tries each family of operations on both engines, at the start and
 * whenever they may have changed, and says which families must stay off Kylin. */
#pragma once

#include "router/runtime/accelerator.h"
#include "router/verify/budget.h"
#include "router/verify/family_runner.h"

struct self_check;

/* Borrows all three until self_check_free(). The thread runs even where the self-check is off,
 * since a reload can turn it on. On failure, returns NULL and fills err. */
struct self_check *self_check_start(const struct settings *settings,
                                    struct accelerator *accelerator, struct budget *budget,
                                    struct error *err);

/* Prompt. It also ends the wait of self_check_finds_difference(). Both accept NULL. */
void self_check_stop(struct self_check *check);
void self_check_free(struct self_check *check);

/* The rest may be called from any thread. */

void self_check_reload(struct self_check *check, const struct settings *newer);

/* The families that differ, and those that have no verdict for the releases that run now. This and
 * the next two take no lock, and accept NULL. */
family_set self_check_barred(const struct self_check *check);

/* The steady time at which a family last returned to Kylin, or 0. An older answer may be wrong, or
 * come from another release. */
int64_t self_check_lifted_at(const struct self_check *check);

/* False until the first attempt has ended, or has turned out to be impossible for now. */
bool self_check_is_ready(const struct self_check *check);

/* For a query whose answer differed: tries its families again, and waits for the verdict. True if
 * one of them differs. */
bool self_check_finds_difference(struct self_check *check, family_set families);

struct self_check_status {
    bool enabled;
    struct family_finding families[FAMILY_COUNT];
    family_set barred;
};

void self_check_status(struct self_check *check, struct self_check_status *status);
