/* How a running turnout passes its listening sockets to its successor, over a Unix socket in
 * data_dir. The sockets themselves never close, so no connection is refused or lost in their queue.
 *
 *   successor: connects      predecessor: OFFER, with the sockets
 *   successor: READY         predecessor: YIELD, and stops accepting
 *
 * Until YIELD either side may hang up, and the predecessor goes on as before. Different versions
 * of turnout speak this to each other, so the words and the order of the sockets must not change.
 */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TAKEOVER_FILE_NAME "takeover.sock"

/* Each is -1 if it is not open. */
struct takeover_sockets {
    int control, clients, admin;
};

#define TAKEOVER_NO_SOCKETS ((struct takeover_sockets){-1, -1, -1})

void takeover_close(struct takeover_sockets *sockets);

enum takeover_word {
    TAKEOVER_OFFER = 'O',
    TAKEOVER_READY = 'R',
    TAKEOVER_YIELD = 'Y',
};

/* Both return false if the peer has gone; takeover_hear() also after any other word, or none. */
bool takeover_say(int peer, enum takeover_word word);
bool takeover_hear(int peer, enum takeover_word word, int64_t timeout);

/* Returns the control socket, in place of any that a dead process left, or -1. */
int takeover_listen(const char *data_dir, struct error *err);

/* Returns the connection of a successor, which must be this user's process, or -1. */
int takeover_accept(int control, pid_t *successor, struct error *err);
bool takeover_offer(int peer, const struct takeover_sockets *sockets);

/* Asks the turnout that uses data_dir for its sockets. If there is none, succeeds with *peer -1. */
bool takeover_request(const char *data_dir, int *peer, struct takeover_sockets *sockets,
                      struct error *err);
