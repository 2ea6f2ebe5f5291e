/* The policy in force, its file, and its earlier versions. Every function is safe from any thread.
 * Those that change or list versions wait for the disk: keep them off the workers' loops. */
#pragma once

#include "router/config/policy_read.h"

struct history;
struct settings;

enum {
    POLICY_KEPT_VERSIONS = 200,
    POLICY_MAX_NOTE = 1000, /* bytes; a longer note is cut */
};

/* Versions count from 1. Owns its strings, which are UTF-8: call policy_version_clear(). */
struct policy_version {
    int64_t number;
    int64_t time; /* Unix */
    char *author; /* `(file)` if it was read from the file */
    char *note;
    char *text; /* valid JSON, as it was written; NULL in a list */
};

void policy_version_clear(struct policy_version *version);

struct policy_change {
    const char *author, *note, *client; /* the last two may be NULL */
    int64_t expected; /* the version that was edited; 0 for whichever is current */
};

enum policy_outcome {
    POLICY_APPLIED, /* or it equals the policy in force, and no version was made */
    POLICY_INVALID,
    POLICY_CONFLICT,
    POLICY_NO_SUCH_VERSION,
    POLICY_NOT_SAVED, /* the disk refused; the old policy stays */
};

struct policy_store;

struct policy_observer {
    /* Is told of each policy that comes into force, the first included. */
    void (*applied)(void *arg, const struct ruleset *ruleset);
    /* Is told why the file was rejected, or NULL once it holds the policy in force. */
    void (*file_checked)(void *arg, const char *failure);
    void *arg;
};

/* Reads the file, if there is one. If it held a policy and is now missing or blank, it is rejected
 * and the last version comes into force. On failure, returns NULL and fills err. */
struct policy_store *policy_store_open(const struct settings *settings, struct history *history,
                                       struct policy_observer observer, struct error *err);
void policy_store_close(struct policy_store *store); /* accepts NULL */

/* The caller calls ruleset_unref(). Never waits for the disk. */
struct ruleset *policy_store_current(struct policy_store *store);

/* The number of the version in force. One atomic load. */
int64_t policy_store_number(const struct policy_store *store);

/* Reads the file again. On failure the old policy stays, and err says where and why. */
bool policy_store_reload(struct policy_store *store, struct error *err);

/* Each checks, saves durably, puts in force and tells the history. *number is then the version in
 * force, whatever the outcome. Unless APPLIED, the problem says why. A roll-back makes a new
 * version with the text of an old one. */
enum policy_outcome policy_store_put(struct policy_store *store, const char *text, size_t len,
                                     const struct policy_change *change, int64_t *number,
                                     struct policy_problem *problem);
enum policy_outcome policy_store_roll_back(struct policy_store *store, int64_t to,
                                           const struct policy_change *change, int64_t *number,
                                           struct policy_problem *problem);

/* number 0 is the version in force. False if it is not kept. */
bool policy_store_get(struct policy_store *store, int64_t number, struct policy_version *out);

/* Newest first, without their text. Returns how many; clear each. */
size_t policy_store_list(struct policy_store *store,
                         struct policy_version out[POLICY_KEPT_VERSIONS]);

/* How many files and changes were refused as invalid, since the start. */
uint64_t policy_store_rejections(const struct policy_store *store);

/* Reads the file that the settings name as the server would, and changes nothing. The caller calls
 * ruleset_unref(). On failure, returns NULL and fills err. */
struct ruleset *policy_store_peek(const struct settings *settings, struct error *err);

/* What the policy asks for that these settings cannot give, as a static sentence, or NULL. */
const char *policy_caveat(const struct settings *settings, const struct ruleset *ruleset);

/* Whether a policy.json lies beside the settings file and is not the one in use; if so, says so. */
bool policy_store_overlooks(const struct settings *settings, const char *settings_path,
                            struct error *warning);

/* While it is frozen, every change is a POLICY_CONFLICT: another process has read the files. */
void policy_store_freeze(struct policy_store *store, bool frozen);
