/* Tries what turnout assumes of the two engines, and changes nothing in either.
 * docs/verification.md lists the checks. */
#pragma once

#include "router/config/settings.h"

enum doctor_status {
    DOCTOR_OK,
    DOCTOR_SKIPPED,
    DOCTOR_WARNING, /* turnout works, but less well or less safely than it could */
    DOCTOR_FAILED,  /* Kylin would go unused, or answers could be wrong */
    DOCTOR_STATUS_COUNT,
};

struct doctor_finding {
    enum doctor_status status;
    const char *check;   /* a public code, such as starrocks_login */
    const char *subject; /* a frontend, node, database or model */
    const char *detail;
    const char *remedy; /* may be NULL, except for a warning or a failure */
};

struct doctor_options {
    const char *user, *password; /* an ordinary account to try the probe with; may be NULL */
    int64_t wait;                /* for the first freshness check */
    void (*report)(void *arg, const struct doctor_finding *finding);
    void *arg;
};

/* Reports each finding as it is made. False, with err, only if the checks cannot start. */
bool doctor_run(const struct settings *settings, const struct doctor_options *options,
                struct error *err);
