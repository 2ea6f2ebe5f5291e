/* Whether an answer is one that StarRocks could have given. */
#pragma once

#include "router/verify/result_set.h"
#include "router/verify/tolerance.h"

enum {
    COMPARE_MAX_EXAMPLES = 10,
};

/* StarRocks' rows for the statement without its LIMIT, so that rows which tie are among them. */
struct reference {
    const struct result_set *set;
    bool whole;            /* otherwise only the first of them */
    int64_t limit, offset; /* the statement's own; limit is -1 if there is none */
};

enum agreement {
    AGREEMENT_SAME,
    AGREEMENT_DOUBTFUL, /* they differ, and both may be right */
    AGREEMENT_DIFFERENT,
};

struct examples {
    size_t rows[COMPARE_MAX_EXAMPLES];
    size_t count;
};

struct comparison {
    enum agreement agreement;
    size_t expected_rows;
    struct examples unexpected, missing; /* rows of the answer, and of the reference */
};

/* The result sets have the same columns. */
struct comparison compare_answers(const struct result_set *answer,
                                  const struct reference *reference,
                                  const struct tolerance *tolerance);
