/* The logged-in clients of all workers, by the ids that KILL may name. Safe from any thread. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct frontend;
struct worker;

/* Part of a client. Only the atomic fields may change while it is registered. */
struct registry_entry {
    struct worker *worker;
    uint64_t client_id;
    uint32_t greeting_id, backend_id;
    bool hides_backend_id; /* so only greeting_id names it */
    struct frontend *frontend;
    const char *user;     /* that logged in: StarRocks lets it kill whatever EXECUTE AS has done */
    atomic_bool asked_id; /* for its backend_id */
    _Atomic uint64_t serial; /* counts its commands */
    atomic_uint kills;       /* that name it, and that StarRocks has yet to allow or refuse */
    GList node;
};

/* Zero it, and initialise the lock. */
struct registry {
    GMutex lock;
    GQueue entries;
};

void registry_add(struct registry *registry, struct registry_entry *entry);
void registry_remove(struct registry *registry, struct registry_entry *entry); /* may be repeated */

struct registry_target {
    struct worker *worker;
    uint64_t client_id, serial;
    uint32_t backend_id;
    struct frontend *frontend;
    bool same_user;
};

/* Returns how many clients the id could mean; those of the killer's own user hide the others, and
 * among them, so do those that have been told that id. If there is exactly one, fills the target
 * and adds one to its `kills`. */
size_t registry_aim(struct registry *registry, uint64_t id, const struct registry_entry *killer,
                    struct registry_target *target);
