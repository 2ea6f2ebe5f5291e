#include "backends/starrocks/freshness/findings_file.h"

#include "common/input.h"
#include "common/json_member.h"

#include <errno.h>
#include <glib.h>
#include <sys/stat.h>
#include <xxhash.h>

enum {
    FORMAT_VERSION = 1,
};

static json_t *checksum_of(const char *text, size_t len)
{
    g_autofree char *digits = g_strdup_printf("%016" G_GINT64_MODIFIER "x", XXH3_64bits(text, len));

    return json_pack("{ss}", "checksum", digits);
}

/* Moves *line on to the next. NULL if it is no JSON. */
static json_t *read_line(const char **line, const char *end)
{
    const char *start = *line, *stop = memchr(start, '\n', (size_t)(end - start));

    *line = stop ? stop + 1 : end;
    return json_loadb(start, (size_t)(*line - start), 0, NULL);
}

bool findings_file_read(const char *path, bool (*take)(json_t *record, void *context),
                        void *context, struct error *err)
{
    buf_auto_t text = {.limit = FINDINGS_FILE_LIMIT};
    struct stat status;

    if (lstat(path, &status) != 0 && errno == ENOENT)
        return true;
    if (!input_read(path, &text, err))
        return false;

    const char *line = text.data, *end = text.data + text.len;
    json_auto_t *header = read_line(&line, end);
    json_int_t version = member_integer(header, "version");
    if (version && version != FORMAT_VERSION) {
        error_set(err, "%s has format version %lld, and this turnout reads only %d", path,
                  (long long)version, FORMAT_VERSION);
        return false;
    }
    const char *last = version ? memrchr(text.data, '\n', text.len - 1) : NULL;
    const char *records_end = last ? last + 1 : end, *rest = records_end;
    json_auto_t *stored = read_line(&rest, end);
    json_auto_t *right = checksum_of(text.data, (size_t)(records_end - text.data));
    bool intact = json_equal(stored, right);

    while (intact && line < records_end) {
        json_auto_t *record = read_line(&line, records_end);
        intact = take(record, context);
    }
    if (!intact)
        error_set(err, "%s is damaged", path);
    return intact;
}

struct buf findings_file_begin(void)
{
    struct buf text = {.limit = FINDINGS_FILE_LIMIT};

    findings_file_add(&text, json_pack("{si}", "version", FORMAT_VERSION));
    return text;
}

static int add_text(const char *bytes, size_t len, void *text)
{
    buf_add(text, bytes, len);
    return 0;
}

void findings_file_add(struct buf *text, json_t *record)
{
    json_dump_callback(record, add_text, text, JSON_COMPACT);
    buf_addc(text, '\n');
    json_decref(record);
}

bool findings_file_write(const char *path, struct buf *text, struct error *err)
{
    g_autoptr(GError) failure = NULL;

    findings_file_add(text, checksum_of(text->data, text->len));
    if (text->failed)
        error_set(err, "%s would be larger than the limit of %zu bytes", path, text->limit);
    else if (!g_file_set_contents_full(path, text->data, (gssize)text->len,
                                       G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                       0600, &failure))
        error_set(err, "cannot write %s: %s", path, failure->message);
    return !text->failed && !failure;
}
