#include "router/verify/quarantine_file.h"

#include "common/input.h"
#include "common/log.h"
#include "router/verify/suspect_segments.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REQUEST_PREFIX "quarantine-release-"
#define REQUEST_SUFFIX ".json"

enum {
    FORMAT_VERSION = 1,
    FILE_LIMIT = 1 << 30,
    REQUEST_LIMIT = 1 << 20,
};

bool quarantine_entry_read(json_t *json, struct quarantine_entry *e)
{
    return json_unpack(json, "{ss ss ss ss ss sI ss so so}", "id", &e->id, "time", &e->time,
                       "project", &e->project, "model", &e->model, "model_uuid", &e->model_uuid,
                       "index", &e->index, "detail", &e->detail, "segments", &e->segments,
                       "evidence", &e->evidence) == 0 &&
           strlen(e->id) == QUARANTINE_ID_LENGTH &&
           strspn(e->id, "0123456789abcdef") == QUARANTINE_ID_LENGTH;
}

ssize_t quarantine_entry_find(const json_t *entries, const char *id)
{
    struct quarantine_entry e;

    for (size_t i = 0; i < json_array_size(entries); i++)
        if (quarantine_entry_read(json_array_get(entries, i), &e) && strcmp(e.id, id) == 0)
            return (ssize_t)i;
    return -1;
}

static bool is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 && errno == ENOENT;
}

static json_t *read_document(const char *path, size_t limit, struct error *err)
{
    buf_auto_t text = {.limit = limit};
    json_error_t problem;

    if (!input_read(path, &text, err))
        return NULL;
    size_t mark = input_mark_length(text.data, text.len);
    json_auto_t *document =
        json_loadb(text.data + mark, text.len - mark, JSON_REJECT_DUPLICATES, &problem);
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    if (version == FORMAT_VERSION)
        return json_incref(document);
    if (document)
        error_set(err, "%s has format version %lld, and this turnout reads only %d", path,
                  (long long)version, FORMAT_VERSION);
    else /* The library's own message would quote the evidence. */
        error_set(err, "%s is not valid JSON at line %d, column %d", path, problem.line,
                  problem.column);
    return NULL;
}

/* Takes over the document. */
static bool write_document(const char *path, json_t *document, int mode, struct error *err)
{
    g_autofree char *text = document ? json_dumps(document, JSON_INDENT(1)) : NULL;
    g_autoptr(GError) failure = NULL;
    bool ok = text &&
              g_file_set_contents_full(path, text, -1,
                                       G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                       mode, &failure);

    if (!ok)
        error_set(err, "cannot write %s: %s", path,
                  failure ? failure->message : "some text is not UTF-8");
    json_decref(document);
    return ok;
}

json_t *quarantine_file_read(const char *data_dir, struct error *err)
{
    g_autofree char *path = g_build_filename(data_dir, QUARANTINE_FILE_NAME, NULL);
    struct quarantine_entry entry;

    if (is_absent(path))
        return json_array();
    json_auto_t *document = read_document(path, FILE_LIMIT, err);
    json_t *entries = json_object_get(document, "quarantines");
    if (document && !json_is_array(entries))
        error_set(err, "%s has no list of quarantines", path);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (!quarantine_entry_read(json_array_get(entries, i), &entry) ||
            !suspect_segments_are_valid(entry.segments)) {
            error_set(err, "entry %zu of %s is incomplete", i + 1, path);
            return NULL;
        }
    }
    return json_is_array(entries) ? json_incref(entries) : NULL;
}

bool quarantine_file_write(const char *data_dir, json_t *entries, struct error *err)
{
    g_autofree char *path = g_build_filename(data_dir, QUARANTINE_FILE_NAME, NULL);

    return write_document(
        path, json_pack("{si sO}", "version", FORMAT_VERSION, "quarantines", entries), 0600, err);
}

bool quarantine_file_exists(const char *data_dir)
{
    g_autofree char *path = g_build_filename(data_dir, QUARANTINE_FILE_NAME, NULL);
    return !is_absent(path);
}

static char *request_path(const char *data_dir, const char *id)
{
    return g_strdup_printf("%s/" REQUEST_PREFIX "%s" REQUEST_SUFFIX, data_dir, id);
}

bool quarantine_request_write(const char *data_dir, const char *id, const char *operator_name,
                              const char *note, struct error *err)
{
    g_autofree char *path = request_path(data_dir, id);
    /* The server must be able to read what root has written. */
    mode_t mask = umask(022);
    bool ok = write_document(path,
                             json_pack("{si ss ss?}", "version", FORMAT_VERSION, "operator",
                                       operator_name, "note", note),
                             0644, err);

    umask(mask);
    return ok;
}

bool quarantine_request_is_waiting(const char *data_dir, const char *id)
{
    g_autofree char *path = request_path(data_dir, id);
    return !is_absent(path);
}

void quarantine_requests_take(const char *data_dir,
                              bool (*handle)(void *arg, const char *id, const char *operator_name,
                                             const char *note),
                              void *arg)
{
    g_autoptr(GDir) folder = g_dir_open(data_dir, 0, NULL);

    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!g_str_has_prefix(name, REQUEST_PREFIX) || !g_str_has_suffix(name, REQUEST_SUFFIX))
            continue;
        g_autofree char *id = g_strndup(name + strlen(REQUEST_PREFIX),
                                        strlen(name) - strlen(REQUEST_PREFIX REQUEST_SUFFIX));
        g_autofree char *path = request_path(data_dir, id);
        struct error err = {"it names no operator"};
        json_auto_t *request = read_document(path, REQUEST_LIMIT, &err);
        const char *who = json_string_value(json_object_get(request, "operator"));
        if (!who || !*who)
            log_warning("the request %s is ignored: %s", name, err.text);
        if (!who || !*who ||
            handle(arg, id, who, json_string_value(json_object_get(request, "note"))))
            unlink(path);
    }
}
