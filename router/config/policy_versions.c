#include "router/config/policy_versions.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FORMAT = 1,
};

void policy_version_clear(struct policy_version *version)
{
    g_free(version->author);
    g_free(version->note);
    g_free(version->text);
    *version = (struct policy_version){0};
}

bool policy_file_write(const char *path, const char *text, size_t len, struct error *err)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *target = realpath(path, NULL); /* a link stays a link */
    struct stat old;
    int mode = stat(path, &old) == 0 ? (int)(old.st_mode & 0777) : 0600;

    if (g_file_set_contents_full(target ? target : path, text, (gssize)len,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode,
                                 &error))
        return true;
    error_set(err, "cannot save %s: %s", path, error->message);
    return false;
}

static char *path_of(const char *folder, int64_t number)
{
    return g_strdup_printf("%s/%06" PRId64 ".json", folder, number);
}

static int ascending(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

GArray *policy_versions_numbers(const char *folder)
{
    GArray *numbers = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        char *rest;
        int64_t number = g_ascii_strtoll(name, &rest, 10);
        if (number > 0 && number < INT64_MAX / 2 && strcmp(rest, ".json") == 0)
            g_array_append_val(numbers, number);
    }
    g_array_sort(numbers, ascending);
    return numbers;
}

void policy_versions_remove(const char *folder, int64_t number)
{
    g_autofree char *path = path_of(folder, number);

    unlink(path);
}

void policy_versions_mark_lost(const char *folder, int64_t number)
{
    g_autofree char *path = path_of(folder, number);

    g_file_set_contents_full(path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

bool policy_versions_write(const char *folder, const struct policy_version *version,
                           struct error *err)
{
    g_autofree char *path = path_of(folder, version->number);
    json_auto_t *json =
        json_pack("{si sI sI ss ss ss}", "format", FORMAT, "version", (json_int_t)version->number,
                  "time_us", (json_int_t)version->time, "author", version->author, "note",
                  version->note, "text", version->text);
    g_autofree char *text = json_dumps(json, JSON_INDENT(2));

    if (!text || g_mkdir_with_parents(folder, 0700) != 0) {
        error_set(err, "cannot save %s: %s", path, strerror(errno));
        return false;
    }
    if (!policy_file_write(path, text, strlen(text), err))
        return false;
    g_autoptr(GArray) numbers = policy_versions_numbers(folder);
    for (unsigned i = 0; i + POLICY_KEPT_VERSIONS < numbers->len; i++)
        policy_versions_remove(folder, g_array_index(numbers, int64_t, i));
    return true;
}

bool policy_versions_read(const char *folder, int64_t number, struct policy_version *out)
{
    g_autofree char *path = path_of(folder, number);
    json_auto_t *json = json_load_file(path, 0, NULL);
    const char *author, *note, *text;
    json_int_t time;
    int format;

    if (json_unpack(json, "{si sI ss ss ss}", "format", &format, "time_us", &time, "author",
                    &author, "note", &note, "text", &text) != 0 ||
        format != FORMAT)
        return false;
    *out = (struct policy_version){number, time, g_strdup(author), g_strdup(note), g_strdup(text)};
    return true;
}
