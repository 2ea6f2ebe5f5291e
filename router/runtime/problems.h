/* The checks that are failing or cannot run, for the status, the dashboard and the metrics. Every
 * function is safe from any thread, and those that change the list accept NULL for it. */
#pragma once

#include "common/error.h"

#include <glib.h>
#include <stdint.h>

/* The public code, how many failures in a row make a problem, and what it means. */
/* clang-format off */
#define PROBLEM_CHECKS(X) \
    X(CATALOG, "catalog", 1, "Kylin's models cannot be loaded") \
    X(PROJECT, "project", 1, "a Kylin project has no model that can be used") \
    X(FRESHNESS, "freshness", 1, "a model cannot be compared with its source") \
    X(UNVERSIONED, "unversioned", 1, "a model is not used until some staleness is allowed for it") \
    X(FINDINGS, "findings", 1, "the findings of the freshness checks cannot be kept") \
    X(ACCESS_CONTROL, "access_control", 1, "permissions on a table cannot be checked") \
    X(BLACKLIST, "blacklist", 1, "StarRocks' SQL blacklist cannot be checked") \
    X(SESSION, "session", 3, "StarRocks does not tell the state of clients' sessions") \
    X(SHADOW, "shadow", 3, "Kylin's answers cannot be verified") \
    X(SELF_CHECK, "self_check", 1, "operations cannot be compared between the engines") \
    X(OPERATIONS, "operations", 1, "Kylin computes some operations otherwise than StarRocks") \
    X(QUARANTINE, "quarantine", 1, "the list of quarantines cannot be read") \
    X(POLICY, "policy", 1, "the policy's file cannot be loaded, so the last good policy stays") \
    /* end */
/* clang-format on */

enum problem_check {
#define PROBLEM_ENUM(name, code, failures, summary) PROBLEM_##name,
    PROBLEM_CHECKS(PROBLEM_ENUM)
#undef PROBLEM_ENUM
    PROBLEM_CHECK_COUNT
};

enum {
    PROBLEMS_MAX_SUBJECTS = 100, /* of one check; further ones are left out */
    PROBLEM_SUBJECT_SIZE = 256,
};

struct problem {
    enum problem_check check;
    char subject[PROBLEM_SUBJECT_SIZE]; /* empty if the check fails as a whole */
    struct error detail;                /* the latest cause */
    int64_t since;                      /* Unix time of the first failure */
};

const char *problem_check_code(enum problem_check check);
const char *problem_check_summary(enum problem_check check);

struct problems;

struct problems *problems_new(void);
void problems_free(struct problems *problems); /* accepts NULL */

/* Notes one run of a check: `failure` is its cause, or NULL if it passed, which ends the problem.
 * A pass takes no lock while the check has no failures. */
void problems_note(struct problems *problems, enum problem_check check, const char *subject,
                   const char *failure);

/* Notes a run over all subjects. `failures` maps subjects to causes; the others have passed. */
void problems_note_all(struct problems *problems, enum problem_check check, GHashTable *failures);

/* Ends the problems of the subjects that are not in this set. */
void problems_keep_only(struct problems *problems, enum problem_check check, GHashTable *subjects);

/* A new array of struct problem, in the order of check and subject. */
GArray *problems_list(struct problems *problems);
