/* A thread with an event loop, and the clients that live on it. */
#pragma once

#include "common/stream.h"
#include "router/worker/shared.h"

struct client;

struct worker {
    struct shared *shared;
    struct stream_loop loop;
    struct kylin_client *kylin; /* NULL without Kylin */
    struct plan_cache *plans;
    GHashTable *clients; /* by the address of their id */
    GQueue flights;      /* see router/execute/flight.h */
    bool draining;
    atomic_size_t load; /* clients, with those still in the mail */

    GThread *thread;
    GAsyncQueue *mail;
    struct event *mail_event, *deadline;
};

/* A message to a worker: the first member of a block from malloc(), which is freed after delivery.
 * `client` is NULL if no client has that id. */
struct worker_mail {
    uint64_t client_id;
    void (*deliver)(struct worker *worker, struct client *client, struct worker_mail *mail);
};

/* On failure, returns NULL and fills err. */
struct worker *worker_start(struct shared *shared, struct error *err);

/* These are for any thread. worker_adopt() takes the socket. */
void worker_post(struct worker *worker, struct worker_mail *mail);
void worker_adopt(struct worker *worker, int fd);

/* The worker pushes itself to `answers` once it is back in its loop. For any thread, but not after
 * worker_drain(). */
void worker_ping(struct worker *worker, GAsyncQueue *answers);

/* Closes clients as they become idle outside a transaction, and all that are left after the grace
 * time. */
void worker_drain(struct worker *worker, int64_t grace);
void worker_join(struct worker *worker);
void worker_free(struct worker *worker); /* once nobody can post to it */

/* For a client that is about to be freed. */
void worker_forget(struct worker *worker, const uint64_t *client_id);

/* After a client or a flight has ended. */
void worker_stop_if_drained(struct worker *worker);
