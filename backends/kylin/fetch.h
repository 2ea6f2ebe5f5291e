/* Blocking requests for metadata, for one background thread. */
#pragma once

#include "backends/kylin/http.h"

#include <jansson.h>

enum kylin_fetched {
    KYLIN_FETCHED,
    KYLIN_FETCH_TOO_LARGE,
    KYLIN_FETCH_FAILED,  /* Kylin answered with an error, or with a list that makes no sense */
    KYLIN_FETCH_FOREIGN, /* the answer is not in Kylin 5's form */
    KYLIN_FETCH_TIMED_OUT,
    KYLIN_FETCH_LOST, /* no answer, the login was turned down, or the fetcher is stopped */
};

/* The answer to the last request. */
struct kylin_answer {
    enum kylin_fetched outcome;
    long status;
    json_t *body; /* NULL unless it is JSON; lives until the next request */
    json_t *data; /* in body */
    char cookie[KYLIN_COOKIE_SIZE];
    int64_t clock_ahead; /* as in kylin_loader_status */
    struct error trouble;
};

#define KYLIN_NO_SUCH_PROJECT "KE-010001201"
#define KYLIN_NO_ACCESS "KE-010024001"

/* Whether Kylin answered with an error whose code begins so. */
bool kylin_error_is(const struct kylin_answer *answer, const char *code);

struct kylin_fetcher;

struct kylin_fetcher *kylin_fetcher_new(void);
void kylin_fetcher_free(struct kylin_fetcher *fetcher); /* accepts NULL */

/* From any thread: ends the request in progress, and fails all later ones. */
void kylin_fetcher_stop(struct kylin_fetcher *fetcher);
bool kylin_fetcher_is_stopped(struct kylin_fetcher *fetcher);

/* A request with a body is a change, and is sent only once. */
const struct kylin_answer *kylin_fetch(struct kylin_fetcher *fetcher,
                                       const struct kylin_lease *lease, struct kylin_get get);

struct kylin_list {
    const char *what; /* plural, for messages */
    const char *path; /* with at least one parameter */
    enum kylin_api api;
    size_t page_size, limit;
    const char *key, *second_key; /* the fields that identify an entry; the second may be NULL */
    const char *const *keep;      /* the only fields wanted, ending in NULL; NULL for all */
};

/* Reads every page, and drops repeated entries. *entries is an array for the caller to free; with
 * KYLIN_FETCH_TOO_LARGE it holds those read so far, and after other failures it is NULL. */
enum kylin_fetched kylin_fetch_list(struct kylin_fetcher *fetcher, const struct kylin_lease *lease,
                                    const struct kylin_list *list, json_t **entries,
                                    struct error *trouble);
