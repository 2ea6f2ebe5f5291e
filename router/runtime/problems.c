#include "router/runtime/problems.h"

#include "common/clock.h"
#include "common/log.h"

#include <stdatomic.h>
#include <string.h>

static const struct {
    const char *code, *summary;
    int failures;
} checks[] = {
#define PROBLEM_ROW(name, code, failures, summary) {code, summary, failures},
    PROBLEM_CHECKS(PROBLEM_ROW)
#undef PROBLEM_ROW
};

struct entry {
    struct problem problem;
    int failures; /* in a row, up to the check's number */
};

struct problems {
    GMutex lock;
    GHashTable *entries[PROBLEM_CHECK_COUNT]; /* by whole subject */
    atomic_bool failing[PROBLEM_CHECK_COUNT];
};

const char *problem_check_code(enum problem_check check)
{
    return checks[check].code;
}

const char *problem_check_summary(enum problem_check check)
{
    return checks[check].summary;
}

struct problems *problems_new(void)
{
    struct problems *problems = g_new0(struct problems, 1);

    g_mutex_init(&problems->lock);
    for (int check = 0; check < PROBLEM_CHECK_COUNT; check++)
        problems->entries[check] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return problems;
}

void problems_free(struct problems *problems)
{
    if (!problems)
        return;
    for (int check = 0; check < PROBLEM_CHECK_COUNT; check++)
        g_hash_table_unref(problems->entries[check]);
    g_mutex_clear(&problems->lock);
    g_free(problems);
}

static void add_failure(GHashTable *entries, enum problem_check check, const char *subject,
                        const char *failure)
{
    struct entry *entry = g_hash_table_lookup(entries, subject);

    if (!entry) {
        if (g_hash_table_size(entries) >= PROBLEMS_MAX_SUBJECTS)
            return;
        entry = g_new0(struct entry, 1);
        entry->problem.check = check;
        entry->problem.since = clock_unix_us();
        g_strlcpy(entry->problem.subject, subject, sizeof entry->problem.subject);
        g_hash_table_insert(entries, g_strdup(subject), entry);
    }
    error_set(&entry->problem.detail, "%s", failure);
    if (entry->failures == checks[check].failures)
        return;
    /* A single failure is logged where it happens; only here is a run of them known. */
    if (++entry->failures == checks[check].failures && entry->failures > 1)
        log_warning("%s: %s", checks[check].summary, failure);
}

void problems_note(struct problems *problems, enum problem_check check, const char *subject,
                   const char *failure)
{
    if (!problems || (!failure && !problems->failing[check]))
        return;
    GHashTable *entries = problems->entries[check];

    g_mutex_lock(&problems->lock);
    if (failure)
        add_failure(entries, check, subject, failure);
    else
        g_hash_table_remove(entries, subject);
    problems->failing[check] = g_hash_table_size(entries) > 0;
    g_mutex_unlock(&problems->lock);
}

static gboolean has_passed(void *subject, void *entry, void *failures)
{
    (void)entry;
    return !g_hash_table_contains(failures, subject);
}

void problems_note_all(struct problems *problems, enum problem_check check, GHashTable *failures)
{
    GHashTableIter each;

    problems_keep_only(problems, check, failures);
    g_hash_table_iter_init(&each, failures);
    for (void *subject, *failure; g_hash_table_iter_next(&each, &subject, &failure);)
        problems_note(problems, check, subject, failure);
}

void problems_keep_only(struct problems *problems, enum problem_check check, GHashTable *subjects)
{
    if (!problems)
        return;
    g_mutex_lock(&problems->lock);
    g_hash_table_foreach_remove(problems->entries[check], has_passed, subjects);
    problems->failing[check] = g_hash_table_size(problems->entries[check]) > 0;
    g_mutex_unlock(&problems->lock);
}

static int by_check_and_subject(const void *left, const void *right)
{
    const struct problem *a = left, *b = right;
    return a->check != b->check ? (int)a->check - (int)b->check : strcmp(a->subject, b->subject);
}

GArray *problems_list(struct problems *problems)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct problem));
    GHashTableIter each;
    struct entry *entry;

    g_mutex_lock(&problems->lock);
    for (int check = 0; check < PROBLEM_CHECK_COUNT; check++) {
        for (g_hash_table_iter_init(&each, problems->entries[check]);
             g_hash_table_iter_next(&each, NULL, (void **)&entry);)
            if (entry->failures == checks[check].failures)
                g_array_append_val(list, entry->problem);
    }
    g_mutex_unlock(&problems->lock);
    g_array_sort(list, by_check_and_subject);
    return list;
}
