#include "router/history/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    NOTE_SIZE = 512
};

static int open_lock_file(const char *history_path, int flags)
{
    g_autofree char *path = g_strconcat(history_path, "-lock", NULL);
    return open(path, flags | O_CLOEXEC, 0600);
}

static void read_note(int lock_file, struct gap *gap)
{
    char note[NOTE_SIZE + 1] = "", *rest = note;

    *gap = (struct gap){0};
    if (pread(lock_file, note, NOTE_SIZE, 0) != NOTE_SIZE) {
        lock_file_note(lock_file, gap);
        return;
    }
    gap->records = g_ascii_strtoll(rest, &rest, 10);
    gap->from = g_ascii_strtoll(rest, &rest, 10);
    gap->to = g_ascii_strtoll(rest, &rest, 10);
    error_set(&gap->cause, "%s", g_strstrip(rest));
}

int lock_file_take(const char *history_path, struct gap *left, struct error *err)
{
    int lock_file = open_lock_file(history_path, O_RDWR | O_CREAT);

    if (lock_file >= 0 && fcntl(lock_file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        read_note(lock_file, left);
        return lock_file;
    }
    bool held = errno == EAGAIN;
    error_set(err, "cannot open the history %s: %s", history_path,
              held ? "another turnout is writing it; give each its own data_dir" : strerror(errno));
    if (lock_file >= 0)
        close(lock_file);
    return held ? LOCK_FILE_HELD : LOCK_FILE_FAILED;
}

void lock_file_note(int lock_file, const struct gap *gap)
{
    char note[NOTE_SIZE + 1];
    int len = snprintf(note, sizeof note, "%" PRId64 " %" PRId64 " %" PRId64 " %.400s",
                       gap->records, gap->from, gap->to, gap->cause.text);

    memset(note + len, ' ', (size_t)(NOTE_SIZE - len));
    note[NOTE_SIZE - 1] = '\n';
    if (pwrite(lock_file, note, NOTE_SIZE, 0) < 0)
        return; /* the log still tells of the gap */
}

bool lock_file_is_held(const char *history_path)
{
    struct flock lock = {.l_type = F_WRLCK};
    int lock_file = open_lock_file(history_path, O_RDONLY);
    bool held =
        lock_file >= 0 && fcntl(lock_file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

    if (lock_file >= 0)
        close(lock_file);
    return held;
}

void gap_add(struct gap *gap, int64_t records, int64_t from, int64_t to, const char *cause)
{
    if (records == 0)
        return;
    if (gap->records == 0) {
        *gap = (struct gap){.from = from, .to = to};
        error_set(&gap->cause, "%s", cause);
    }
    gap->records += records;
    gap->from = MIN(gap->from, from);
    gap->to = MAX(gap->to, to);
}

struct history_entry gap_entry(const struct gap *gap)
{
    static const char text[] = "records were lost";

    return (struct history_entry){.kind = HISTORY_KIND_GAP,
                                  .time = gap->from,
                                  .duration_us = gap->to - gap->from,
                                  .rows = (uint64_t)gap->records,
                                  .sql = text,
                                  .sql_len = strlen(text),
                                  .detail = gap->cause.text};
}
