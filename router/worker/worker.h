/* A thread with an event loop, and the clients that live on it. */
#pragma once

#include "common/stream.h"
#include "router/worker/shared.h"

struct worker;

/* What a worker does with its clients, of which it knows nothing else. */
struct worker_handler {
    /* Takes the socket, even on failure, and calls worker_remember(). */
    bool (*accept)(struct worker *worker, int fd);
    void (*run)(void *client);   /* takes every step that it can; the client may then be gone */
    void (*evict)(void *client); /* ends and frees it at once, because turnout is stopping */
};

struct worker {
    struct shared *shared;
    const struct worker_handler *handler;
    struct stream_loop loop;
    struct kylin_client *kylin; /* NULL without Kylin */
    struct plan_cache *plans;
    struct memory_charge plans_memory;
    atomic_bool asked_to_shrink;
    GHashTable *clients; /* by the address of their id */
    GQueue flights;      /* see router/execute/flight.h */
    bool draining;
    atomic_size_t load; /* clients, with those still in the mail */

    GThread *thread;
    GAsyncQueue *mail;
    struct event *mail_event, *deadline;
};

/* A message to a worker: the first member of a block from g_malloc(), freed after delivery. */
struct worker_mail;

/* The addressee is the worker itself for the id 0. Otherwise it is the client, which runs
 * afterwards, or NULL if that has gone. */
typedef void worker_deliver(void *addressee, struct worker_mail *mail);

struct worker_mail {
    uint64_t client_id;
    worker_deliver *deliver; /* may be NULL */
};

/* On failure, returns NULL and fills err. */
struct worker *worker_start(struct shared *shared, const struct worker_handler *handler,
                            struct error *err);

/* These are for any thread. worker_adopt() takes the socket. */
void worker_post(struct worker *worker, struct worker_mail *mail);
void worker_adopt(struct worker *worker, int fd);

/* From any thread: has it empty its cache of plans, if the caches must still shrink by then. */
void worker_shrink(struct worker *worker);
void worker_charge_plans(struct worker *worker); /* after that cache was used */

/* Closes clients as they become idle outside a transaction, and all that are left after the grace
 * time. */
void worker_drain(struct worker *worker, int64_t grace);
void worker_join(struct worker *worker);
void worker_free(struct worker *worker); /* once nobody can post to it */

/* For a new client, whose id does not move, and for one that is about to be freed. */
void worker_remember(struct worker *worker, uint64_t *client_id, void *client);
void worker_forget(struct worker *worker, const uint64_t *client_id);

/* After a client or a flight has ended. */
void worker_stop_if_drained(struct worker *worker);

/* The clients of all workers. From any thread. */
size_t workers_load(const struct shared *shared);

/* Waits, for timeout_us at most, until each worker has finished the step that it is in. Not for a
 * worker's thread, nor after worker_drain(). */
void workers_sync(const struct shared *shared, int64_t timeout_us);
