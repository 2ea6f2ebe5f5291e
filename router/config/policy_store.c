#include "router/config/policy_store.h"

#include "common/clock.h"
#include "common/escape.h"
#include "common/input.h"
#include "router/config/policy_versions.h"
#include "router/config/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ER_REFUSED = 1105, /* in the history's record of a change that failed */
};

static const struct policy_change from_file = {.author = "(file)"};

struct policy_store {
    const struct settings *settings;
    struct history *history;
    struct policy_observer observer;
    char *path, *folder;
    _Atomic uint64_t rejections;

    GMutex changing; /* held through a whole change, and for `version` */
    struct policy_version version;
    bool frozen;

    GMutex lock;
    struct ruleset *ruleset;
    _Atomic int64_t number;
};

static char *path_of(const struct settings *settings)
{
    return settings->policy_file ? g_strdup(settings->policy_file)
                                 : g_build_filename(settings->data_dir, "policy.json", NULL);
}

static char *folder_of(const struct settings *settings)
{
    return g_build_filename(settings->data_dir, "policy-versions", NULL);
}

/* The number is 0 if there is none, and the text NULL if it cannot be read. */
static struct policy_version newest_version(const char *folder)
{
    g_autoptr(GArray) numbers = policy_versions_numbers(folder);
    struct policy_version version = {0};

    if (numbers->len) {
        version.number = g_array_index(numbers, int64_t, numbers->len - 1);
        policy_versions_read(folder, version.number, &version);
    }
    return version;
}

/* A start without a file also makes a version, which is no policy to lose. */
static bool is_policy(const struct policy_version *version)
{
    return version->number && g_strcmp0(version->text, policy_default_text) != 0;
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

static char *read_file(const char *path, size_t *len, struct error *err)
{
    buf_auto_t file = {.limit = POLICY_MAX_BYTES};

    if (!input_read(path, &file, err))
        return NULL;
    size_t mark = input_mark_length(file.data, file.len);
    *len = file.len - mark;
    return g_memdup2(file.data + mark, *len + 1);
}

/* The file may be missing only if the settings name none and the last version is no policy: a slip
 * would otherwise drop every refusal. */
static struct ruleset *load(const struct settings *settings, const struct policy_version *last,
                            char **text, struct error *err)
{
    g_autofree char *path = path_of(settings);
    struct policy_problem problem;
    size_t len = strlen(policy_default_text);
    bool missing = is_missing(path);

    if (missing && is_policy(last)) {
        error_set(
            err, "cannot read %s: %s; restore it, or write {\"rules\": []} there to have no policy",
            path, strerror(ENOENT));
        return NULL;
    }
    *text = missing && !settings->policy_file ? g_strdup(policy_default_text)
                                              : read_file(path, &len, err);
    if (!*text)
        return NULL;
    struct ruleset *ruleset = policy_read(*text, len, &problem);
    if (!ruleset)
        policy_problem_describe(&problem, path, err);
    return ruleset;
}

struct ruleset *policy_store_peek(const struct settings *settings, struct error *err)
{
    g_autofree char *text = NULL, *folder = folder_of(settings);
    struct policy_version last = newest_version(folder);
    struct ruleset *ruleset = load(settings, &last, &text, err);

    policy_version_clear(&last);
    return ruleset;
}

const char *policy_caveat(const struct settings *settings, const struct ruleset *ruleset)
{
    bool limits = ruleset->actions & (1 << RULE_TIME_LIMIT | 1 << RULE_ROW_LIMIT);

    if (settings->starrocks.user)
        return NULL;
    if (limits)
        return "without starrocks.user a limit cannot stop a statement on StarRocks, and closes "
               "the client's connection instead; the guards are off too";
    return ruleset->guards.jni == GUARD_REFUSE || ruleset->guards.wide == GUARD_REFUSE
               ? "without starrocks.user the guards are off"
               : NULL;
}

bool policy_store_overlooks(const struct settings *settings, const char *settings_path,
                            struct error *warning)
{
    g_autofree char *folder = g_path_get_dirname(settings_path), *used = path_of(settings);
    g_autofree char *beside = g_build_filename(folder, "policy.json", NULL);
    g_autofree char *real = realpath(beside, NULL), *real_used = realpath(used, NULL);

    error_set(warning, "%s is not in use: move it to %s, or name it in policy_file", beside, used);
    return real && !settings->policy_file && g_strcmp0(real, real_used) != 0;
}

static void tell_history(struct policy_store *store, const struct policy_change *change,
                         const char *what, const char *failure)
{
    history_record(store->history, &(struct history_entry){
                                       .kind = HISTORY_KIND_POLICY,
                                       .time = clock_unix_us(),
                                       .user = change->author,
                                       .client = change->client,
                                       .sql = what,
                                       .sql_len = strlen(what),
                                       .detail = change->note,
                                       .error_code = failure ? ER_REFUSED : 0,
                                       .error = failure,
                                   });
}

/* A rule keeps its count for as long as it keeps its name. */
static void share_counters(struct ruleset *ruleset, const struct ruleset *old)
{
    ruleset->hits = g_new(_Atomic uint64_t *, ruleset->rule_count);
    for (size_t i = 0; i < ruleset->rule_count; i++) {
        size_t j = 0, count = old ? old->rule_count : 0;
        while (j < count && strcmp(old->rules[j].name, ruleset->rules[i].name) != 0)
            j++;
        ruleset->hits[i] = j < count ? g_atomic_rc_box_acquire((void *)old->hits[j])
                                     : g_atomic_rc_box_alloc0(sizeof **ruleset->hits);
    }
}

/* Takes both. */
static void enforce(struct policy_store *store, struct ruleset *ruleset,
                    struct policy_version version)
{
    struct ruleset *old = store->ruleset;
    const char *caveat = policy_caveat(store->settings, ruleset);

    share_counters(ruleset, old);
    if (old)
        ruleset_inherit_queues(ruleset, old);
    policy_version_clear(&store->version);
    store->version = version;
    store->observer.applied(store->observer.arg, ruleset);
    g_mutex_lock(&store->lock);
    store->ruleset = ruleset;
    store->number = version.number;
    g_mutex_unlock(&store->lock);
    if (old || ruleset->rule_count)
        log_event(LOG_LEVEL_INFO, "policy in force", LOG_NUMBER("version", version.number),
                  LOG_NUMBER("rules", ruleset->rule_count), LOG_TEXT("author", version.author));
    if (caveat)
        log_warning("policy: %s", caveat);
    ruleset_unref(old);
}

static char *tidy(const char *text)
{
    return text ? g_utf8_make_valid(text, (gssize)escape_cut(text, strlen(text), POLICY_MAX_NOTE))
                : g_strdup("");
}

static struct policy_version next_version(const struct policy_store *store, const char *text,
                                          size_t len, const struct policy_change *change)
{
    return (struct policy_version){store->version.number + 1, clock_unix_us(), tidy(change->author),
                                   tidy(change->note), g_strndup(text, len)};
}

static void announce(struct policy_store *store, const struct policy_change *change)
{
    char what[64];

    snprintf(what, sizeof what, "apply policy version %" PRId64, store->version.number);
    tell_history(store, change, what, NULL);
}

/* A restart goes on with the version that it left. */
static void resume(struct policy_store *store, struct ruleset *ruleset)
{
    struct policy_version version = store->version;

    store->version = (struct policy_version){0};
    enforce(store, ruleset, version);
}

static bool reload(struct policy_store *store, struct error *err)
{
    g_autofree char *text = NULL;
    struct ruleset *ruleset = load(store->settings, &store->version, &text, err);
    struct error trouble;

    if (!ruleset)
        return false;
    if (g_strcmp0(text, store->version.text) == 0) {
        if (store->ruleset)
            ruleset_unref(ruleset);
        else
            resume(store, ruleset);
        return true;
    }
    bool untouched = !store->version.number && strcmp(text, policy_default_text) == 0;
    struct policy_version version = next_version(store, text, strlen(text), &from_file);
    /* The file is the authority: a full disk must not keep a new refusal out of force. */
    if (!policy_versions_write(store->folder, &version, &trouble)) {
        log_warning("policy: %s", trouble.text);
        if (is_policy(&version))
            policy_versions_mark_lost(store->folder, version.number);
    }
    enforce(store, ruleset, version);
    if (!untouched)
        announce(store, &from_file);
    return true;
}

static void reject_file(struct policy_store *store, const struct error *cause)
{
    store->rejections++;
    store->observer.file_checked(store->observer.arg, cause->text);
    tell_history(store, &from_file, "reload the policy", cause->text);
}

bool policy_store_reload(struct policy_store *store, struct error *err)
{
    g_mutex_lock(&store->changing);
    bool ok = reload(store, err);
    if (ok)
        store->observer.file_checked(store->observer.arg, NULL);
    else
        reject_file(store, err);
    g_mutex_unlock(&store->changing);
    return ok;
}

static bool is_missing_or_blank(const char *path)
{
    size_t len = 0;
    g_autofree char *text = read_file(path, &len, &(struct error){0});

    return text ? strspn(text, " \t\r\n") == len : is_missing(path);
}

/* Never an older version than the last: that could lack a refusal. */
static bool resume_without_file(struct policy_store *store, const struct error *cause)
{
    const char *text = store->version.text;

    if (!text || !is_policy(&store->version) || !is_missing_or_blank(store->path))
        return false;
    struct ruleset *ruleset = policy_read(text, strlen(text), &(struct policy_problem){0});
    if (!ruleset)
        return false;
    log_error("the policy was not loaded, and version %" PRId64 " stays in force: %s",
              store->version.number, cause->text);
    resume(store, ruleset);
    reject_file(store, cause);
    return true;
}

struct policy_store *policy_store_open(const struct settings *settings, struct history *history,
                                       struct policy_observer observer, struct error *err)
{
    struct policy_store *store = g_new0(struct policy_store, 1);

    store->settings = settings;
    store->history = history;
    store->observer = observer;
    store->path = path_of(settings);
    store->folder = folder_of(settings);
    store->version = newest_version(store->folder);
    g_mutex_init(&store->changing);
    g_mutex_init(&store->lock);

    if (reload(store, err) || resume_without_file(store, err))
        return store;
    policy_store_close(store);
    return NULL;
}

void policy_store_close(struct policy_store *store)
{
    if (!store)
        return;
    ruleset_unref(store->ruleset);
    policy_version_clear(&store->version);
    g_mutex_clear(&store->changing);
    g_mutex_clear(&store->lock);
    g_free(store->path);
    g_free(store->folder);
    g_free(store);
}

void policy_store_freeze(struct policy_store *store, bool frozen)
{
    g_mutex_lock(&store->changing);
    store->frozen = frozen;
    g_mutex_unlock(&store->changing);
}

struct ruleset *policy_store_current(struct policy_store *store)
{
    g_mutex_lock(&store->lock);
    struct ruleset *ruleset = ruleset_ref(store->ruleset);
    g_mutex_unlock(&store->lock);
    return ruleset;
}

int64_t policy_store_number(const struct policy_store *store)
{
    return store->number;
}

uint64_t policy_store_rejections(const struct policy_store *store)
{
    return store->rejections;
}

/* Someone may have edited the file and not yet sent SIGHUP. */
static enum policy_outcome check_file(struct policy_store *store, struct error *cause)
{
    size_t len = 0;
    g_autofree char *text = read_file(store->path, &len, cause);

    if (!text || strcmp(text, store->version.text) == 0)
        return POLICY_APPLIED;
    struct ruleset *edited = policy_read(text, len, &(struct policy_problem){0});
    if (edited) {
        ruleset_unref(edited);
        error_set(cause, "%s has been edited since it was loaded; send SIGHUP to load it first",
                  store->path);
        return POLICY_CONFLICT;
    }
    g_autofree char *aside = g_strconcat(store->path, ".rejected", NULL);
    log_warning("policy: %s is not valid, and is kept as %s", store->path, aside);
    return policy_file_write(aside, text, len, cause) ? POLICY_APPLIED : POLICY_NOT_SAVED;
}

/* The file goes last. After a crash between the two, the restart makes its text a version again. */
static bool save(struct policy_store *store, const struct policy_version *version,
                 struct error *err)
{
    if (!policy_versions_write(store->folder, version, err))
        return false;
    if (policy_file_write(store->path, version->text, strlen(version->text), err))
        return true;
    policy_versions_remove(store->folder, version->number);
    return false;
}

static enum policy_outcome change_to(struct policy_store *store, const char *text, size_t len,
                                     const struct policy_change *change,
                                     struct policy_problem *problem)
{
    struct ruleset *ruleset = policy_read(text, len, problem);
    size_t mark = input_mark_length(text, len);

    if (!ruleset) {
        store->rejections++;
        return POLICY_INVALID;
    }
    struct policy_version version = next_version(store, text + mark, len - mark, change);
    enum policy_outcome outcome = POLICY_CONFLICT;
    if (store->frozen)
        error_set(&problem->cause, "a new turnout process is taking over; try again in a moment");
    else if (change->expected && change->expected != store->version.number)
        error_set(&problem->cause,
                  "version %" PRId64 " was edited, but %s has since made version %" PRId64,
                  change->expected, store->version.author, store->version.number);
    else
        outcome = check_file(store, &problem->cause);

    if (outcome == POLICY_APPLIED && strcmp(version.text, store->version.text) != 0) {
        if (save(store, &version, &problem->cause)) {
            enforce(store, ruleset, version);
            announce(store, change);
            return POLICY_APPLIED;
        }
        outcome = POLICY_NOT_SAVED;
    } else if (outcome == POLICY_APPLIED && /* so that a broken file can be mended */
               !policy_file_write(store->path, version.text, strlen(version.text),
                                  &problem->cause)) {
        outcome = POLICY_NOT_SAVED;
    }
    policy_version_clear(&version);
    ruleset_unref(ruleset);
    return outcome;
}

enum policy_outcome policy_store_put(struct policy_store *store, const char *text, size_t len,
                                     const struct policy_change *change, int64_t *number,
                                     struct policy_problem *problem)
{
    g_mutex_lock(&store->changing);
    enum policy_outcome outcome = change_to(store, text, len, change, problem);
    *number = store->version.number;
    if (outcome == POLICY_APPLIED)
        store->observer.file_checked(store->observer.arg, NULL);
    g_mutex_unlock(&store->changing);
    if (outcome != POLICY_APPLIED)
        tell_history(store, change, "change the policy", problem->cause.text);
    return outcome;
}

enum policy_outcome policy_store_roll_back(struct policy_store *store, int64_t to,
                                           const struct policy_change *change, int64_t *number,
                                           struct policy_problem *problem)
{
    struct policy_version old;
    struct policy_change noted = *change;
    bool has_note = change->note && *change->note;

    if (to < 1 || !policy_store_get(store, to, &old)) {
        *problem = (struct policy_problem){0};
        *number = store->number;
        error_set(&problem->cause, "there is no version %" PRId64 "; the last %d are kept", to,
                  POLICY_KEPT_VERSIONS);
        return POLICY_NO_SUCH_VERSION;
    }
    g_autofree char *note = g_strdup_printf("Back to version %" PRId64 "%s%s", to,
                                            has_note ? ": " : "", has_note ? change->note : "");
    noted.note = note;
    enum policy_outcome outcome =
        policy_store_put(store, old.text, strlen(old.text), &noted, number, problem);
    policy_version_clear(&old);
    return outcome;
}

static bool get(const struct policy_store *store, int64_t number, struct policy_version *out)
{
    const struct policy_version *v = &store->version;

    if (number && number != v->number)
        return number < v->number && policy_versions_read(store->folder, number, out);
    *out = (struct policy_version){v->number, v->time, g_strdup(v->author), g_strdup(v->note),
                                   g_strdup(v->text)};
    return true;
}

bool policy_store_get(struct policy_store *store, int64_t number, struct policy_version *out)
{
    g_mutex_lock(&store->changing);
    bool found = get(store, number, out);
    g_mutex_unlock(&store->changing);
    return found;
}

size_t policy_store_list(struct policy_store *store,
                         struct policy_version out[POLICY_KEPT_VERSIONS])
{
    size_t count = 0;

    g_mutex_lock(&store->changing);
    int64_t newest = store->version.number;
    for (int64_t number = newest; number > MAX(newest - POLICY_KEPT_VERSIONS, 0); number--) {
        if (get(store, number, &out[count])) {
            g_free(out[count].text);
            out[count++].text = NULL;
        }
    }
    g_mutex_unlock(&store->changing);
    return count;
}
