/* How far two right answers to one query may differ. */
#pragma once

#include "policy/planner/plan.h"

enum tolerance_grade {
    TOLERANCE_EXACT,
    /* A quotient, or what is computed from one. Both engines round it by one rule, so it decides
     * conditions and groups alike, and only the last digit that is shown is in doubt. */
    TOLERANCE_CLOSE,
    /* Arithmetic with a quotient and a sum of doubles in it. The order of adding can explain a
     * small difference, but not a large one. */
    TOLERANCE_SUMMED,
    /* Normally close, but no bound holds: any other sum of doubles, a value that jumps with one, or
     * a window function over rows that may tie. */
    TOLERANCE_LOOSE,
    TOLERANCE_OPEN, /* an estimate */
};

struct tolerance {
    enum tolerance_grade *grades; /* for each column */
    /* Which rows there are may differ too, as after an inner LIMIT or a condition on a sum of
     * doubles. The statement's own LIMIT does not count here. */
    bool rows_open;

    /* The columns that the rows are sorted by, as far as every right answer agrees on them. */
    size_t *keys;
    size_t key_count;
    bool keys_complete; /* there are no further sort keys */
};

/* For a plan whose reply was accepted, and an answer of this width. Call tolerance_clear(). */
struct tolerance tolerance_of(const struct plan *plan, size_t width);
void tolerance_clear(struct tolerance *tolerance);
