/* Kylin's answers as encoded rows: those that are still being asked for, and the latest that have
 * come. Keys are compared byte for byte. Safe from any thread.
 *
 * The cache does not know what makes an answer right. Each look-up says how recently the answer
 * must have been asked for, and older ones are dropped on the way. */
#pragma once

#include "backends/kylin/client.h"
#include "parser/wire/packet.h"

#include <glib.h>
#include <stdatomic.h>

struct answers;

/* Counted. It never changes once answer_result() has returned it. */
struct answer;

struct answer_waiter {
    /* Called once, with the cache locked, from the thread that finishes the answer. */
    void (*wake)(void *arg);
    void *arg;
    bool first; /* of those who were still waiting at the end; read it after answers_leave() */
    GList link; /* private */
};

struct answers_limits {
    size_t max_size, max_answer_size; /* in bytes; past the first, the least recently used go */
};

struct answers_stats {
    uint64_t hits, joins, misses, evictions;
    uint64_t count, bytes; /* of the answers that are kept */
};

struct answers *answers_new(struct answers_limits limits);
void answers_free(struct answers *cache); /* accepts NULL */

enum answers_want {
    ANSWERS_KEPT = 1,   /* a finished answer */
    ANSWERS_COMING = 2, /* one that somebody is asking for */
    ANSWERS_NEW = 4,    /* failing those, an empty one that the caller must ask for and finish */
};

struct answers_search {
    struct wire_span key;
    int64_t not_before, now; /* steady times */
    unsigned want;
    struct answer_waiter *waiter; /* joins the answer, unless that is a finished one */
    void *requester;              /* noted in a new one */
};

/* NULL if there is none of the wanted kinds. Otherwise sets *found, and the caller calls
 * answer_unref(). */
struct answer *answers_find(struct answers *cache, const struct answers_search *search,
                            enum answers_want *found);

/* Takes the result's rows and their charge, copies the rest, and wakes the waiters. A failure is
 * not kept. */
void answers_finish(struct answers *cache, struct answer *answer,
                    const struct kylin_result *result);

/* May be repeated. True if this leaves an unfinished answer that nobody waits for, or ever will. */
bool answers_leave(struct answers *cache, struct answer *answer, struct answer_waiter *waiter);

/* A client that is being sent an answer. The answer is charged once: to its longest reader, or else
 * to the caches. Empty when zeroed. */
struct answer_reader {
    struct answer *answer; /* NULL if it is too small to matter */
    size_t size;
    GList link; /* private */
};

/* The reader's reference to the answer, and its account, must last until the second call. */
void answers_start_reading(struct answers *cache, struct answer *answer,
                           struct memory_account *account, struct answer_reader *reader);
void answers_stop_reading(struct answers *cache, struct answer_reader *reader);

/* Drops the least recently used until this many bytes have gone. False if there was none. */
bool answers_trim(struct answers *cache, size_t bytes);

struct answers_stats answers_stats(struct answers *cache);

struct answer *answer_ref(struct answer *answer);
void answer_unref(struct answer *answer); /* accepts NULL */

int64_t answer_asked_at(const struct answer *answer);
void *answer_requester(const struct answer *answer);
bool answer_is_abandoned(const struct answer *answer);

/* NULL until it is finished. Its `rows` and `signature` are not set. */
const struct kylin_result *answer_result(const struct answer *answer);

/* Appends the row packets. The answer must outlive what `out` holds of them. */
void answer_add_rows(const struct answer *answer, struct evbuffer *out);

/* No later look-up finds it. */
void answer_discard(struct answer *answer);

/* A counted box of GLib's that may outlive the answer. Setting it discards that. */
atomic_bool *answer_doubt(struct answer *answer);
