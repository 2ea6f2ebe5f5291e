#include "common/input.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

bool input_read(const char *path, struct buf *out, struct error *err)
{
    FILE *file = path ? fopen(path, "rbe") : stdin;
    const char *name = path ? path : "standard input";
    char block[16 << 10];

    buf_adds(out, "");
    while (file && !feof(file) && !ferror(file) && !out->failed)
        buf_add(out, block, fread(block, 1, sizeof block, file));
    bool unreadable = !file || ferror(file);
    if (unreadable)
        error_set(err, "cannot read %s: %s", name, strerror(errno));
    else if (out->failed)
        error_set(err, "%s is larger than the limit of %zu bytes", name, out->limit);
    if (file && path)
        fclose(file);
    return !unreadable && !out->failed;
}

size_t input_mark_length(const char *text, size_t len)
{
    return len >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

bool input_check_json(const char *text, size_t len, struct error *err)
{
    size_t containers = 0;
    bool quoted = false;

    for (size_t i = 0; i < len; i++) {
        if (text[i] == '"')
            quoted = !quoted;
        else if (quoted)
            i += text[i] == '\\';
        else
            containers += text[i] == '{' || text[i] == '[';
    }
    if (containers > INPUT_MAX_CONTAINERS)
        error_set(err, "the JSON has more than %d objects and lists", INPUT_MAX_CONTAINERS);
    return containers <= INPUT_MAX_CONTAINERS;
}

bool input_read_secret(const char *path, struct buf *out, struct error *err)
{
    if (!input_read(path, out, err))
        return false;
    size_t mark = input_mark_length(out->data, out->len);
    out->len -= mark;
    memmove(out->data, out->data + mark, out->len + 1);
    while (out->len > 0 && (out->data[out->len - 1] == '\n' || out->data[out->len - 1] == '\r'))
        out->data[--out->len] = '\0';
    if (strcspn(out->data, "\r\n") != out->len) {
        error_set(err, "%s must hold one line of UTF-8 text", path);
        return false;
    }
    return true;
}
