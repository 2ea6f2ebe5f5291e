#include "common/log.h"

#include "common/civil.h"
#include "common/clock.h"
#include "common/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 2000,
    USUAL_LINE = 1000,
    REST_US = 2000, /* after a write, so that a burst of lines wakes the writer only once */
};

static const char *const level_names[] = {"debug", "info", "warning", "error"};

/* The one global of the program: every module logs, and a process has one log. */
static struct {
    struct log_config config;
    bool started;
    int fd; /* once started, only the writer uses it */
    pthread_t writer;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t wake;
    struct buf queue;
    uint64_t dropped;
    bool reopen;
    atomic_bool stopping;
} the_log = {
    .config = {.level = LOG_LEVEL_INFO},
    .fd = STDERR_FILENO,
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .wake = PTHREAD_COND_INITIALIZER,
};

char *log_format_time(int64_t unix_us, char out[LOG_TIME_SIZE])
{
    char text[CIVIL_TEXT_SIZE];
    size_t len = strlen(civil_format(unix_us, true, text));

    *strchr(text, ' ') = 'T';
    g_strlcpy(out, text, LOG_TIME_SIZE);
    if (len < LOG_TIME_SIZE)
        g_strlcpy(out + len, unix_us % US_PER_SECOND ? "Z" : ".000000Z", LOG_TIME_SIZE - len);
    return out;
}

static bool is_bare_word(const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        if (text[i] <= ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\' || text[i] == '=')
            return false;
    }
    return true;
}

static void add_bare_word(struct buf *line, const char *text, size_t len)
{
    buf_add(line, text, len);
}

/* Cuts a long value to LOG_VALUE_LIMIT bytes before it is escaped. */
static void add_value(struct buf *line, const char *text, size_t len,
                      void (*escape)(struct buf *, const char *, size_t))
{
    char cut[LOG_VALUE_LIMIT + 1];

    if (len > LOG_VALUE_LIMIT) {
        len = escape_cut(text, len, LOG_VALUE_LIMIT - 3);
        memcpy(cut, text, len);
        memset(cut + len, '.', 3);
        text = cut;
        len += 3;
    }
    escape(line, text, len);
}

static void add_field(struct buf *line, const struct log_field *field, bool json)
{
    size_t len = field->len || !field->text ? field->len : strlen(field->text);

    if (!field->key || (!field->is_number && (!field->text || len == 0)))
        return;
    if (json)
        buf_addc(line, ',');
    buf_addc(line, json ? '"' : ' ');
    buf_adds(line, field->key);
    if (json)
        buf_addc(line, '"');
    buf_addc(line, json ? ':' : '=');
    if (field->is_number)
        buf_add_number(line, field->number);
    else if (json)
        add_value(line, field->text, len, escape_json);
    else
        add_value(line, field->text, len,
                  is_bare_word(field->text, len) ? add_bare_word : escape_quoted);
}

static void format_line(struct buf *line, enum log_level level, const char *message,
                        const struct log_field *fields, size_t count)
{
    bool json = the_log.config.format == LOG_FORMAT_JSON;
    char now[LOG_TIME_SIZE];

    log_format_time(clock_unix_us(), now);
    buf_reserve(line, USUAL_LINE);
    buf_adds(line, json ? "{\"time\":\"" : "");
    buf_adds(line, now);
    buf_adds(line, json ? "\",\"level\":\"" : " ");
    buf_adds(line, level_names[level]);
    buf_adds(line, json ? "\",\"message\":" : " ");
    add_value(line, message, strlen(message), json ? escape_json : escape_plain);
    for (size_t i = 0; i < count; i++)
        add_field(line, &fields[i], json);
    buf_adds(line, json ? "}\n" : "\n");
}

/* False if the reader takes nothing for so long that a stop must go on without it. */
static bool wait_for_reader(void)
{
    while (poll(&(struct pollfd){.fd = the_log.fd, .events = POLLOUT}, 1, PATIENCE_MS) == 0) {
        if (the_log.stopping)
            return false;
    }
    return true;
}

/* Returns the number of lines that could not be written whole. */
static uint64_t write_lines(const char *text, size_t len)
{
    struct stat info;
    uint64_t lost = 0;
    /* A pipe that poll() calls writable takes this much without blocking. */
    size_t most = fstat(the_log.fd, &info) == 0 && S_ISREG(info.st_mode) ? len : PIPE_BUF;

    while (len > 0 && wait_for_reader()) {
        ssize_t n = write(the_log.fd, text, len < most ? len : most);
        if (n > 0) {
            text += n;
            len -= (size_t)n;
        } else if (errno != EINTR && errno != EAGAIN) {
            break;
        }
    }
    for (size_t i = 0; i < len; i++)
        lost += text[i] == '\n';
    return lost;
}

static int open_file(void)
{
    return open(the_log.config.file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static void reopen_file(void)
{
    int fd = open_file();

    if (fd < 0) {
        log_error("cannot reopen the log %s: %s", the_log.config.file, strerror(errno));
        return;
    }
    close(the_log.fd);
    the_log.fd = fd;
}

static bool report_dropped(uint64_t count)
{
    struct buf line = {.limit = LOG_LINE_LIMIT};

    format_line(&line, LOG_LEVEL_ERROR, "log lines were dropped: the log is too slow or full",
                &LOG_NUMBER("lines", count), 1);
    bool written = !line.failed && write_lines(line.data, line.len) == 0;
    buf_free(&line);
    return written;
}

static void *write_queue(void *unused)
{
    struct buf batch = {.limit = the_log.queue.limit};
    uint64_t reported = 0;
    (void)unused;

    pthread_mutex_lock(&the_log.lock);
    while (the_log.queue.len > 0 || the_log.reopen || !the_log.stopping) {
        if (the_log.queue.len == 0 && !the_log.reopen) {
            pthread_cond_wait(&the_log.wake, &the_log.lock);
            continue;
        }
        struct buf full = the_log.queue;
        the_log.queue = batch;
        batch = full;
        bool reopen = the_log.reopen;
        uint64_t dropped = the_log.dropped;
        the_log.reopen = false;
        pthread_mutex_unlock(&the_log.lock);

        if (reopen)
            reopen_file();
        uint64_t lost = write_lines(batch.data, batch.len);
        if (lost == 0 && dropped > reported && report_dropped(dropped - reported))
            reported = dropped;
        buf_clear(&batch);
        g_usleep(REST_US);

        pthread_mutex_lock(&the_log.lock);
        the_log.dropped += lost;
    }
    pthread_mutex_unlock(&the_log.lock);
    buf_free(&batch);
    return NULL;
}

static void reset(void)
{
    if (the_log.fd >= 0 && the_log.fd != STDERR_FILENO)
        close(the_log.fd);
    the_log.fd = STDERR_FILENO;
    the_log.config = (struct log_config){.level = LOG_LEVEL_INFO};
}

bool log_start(const struct log_config *config, struct error *err)
{
    the_log.config = *config;
    the_log.queue = (struct buf){.limit = LOG_QUEUE_LIMIT};
    the_log.stopping = false;
    the_log.dropped = 0;
    if (config->file)
        the_log.fd = open_file();
    int code = the_log.fd < 0 ? errno : pthread_create(&the_log.writer, NULL, write_queue, NULL);
    if (code != 0) {
        error_set(err, "cannot open the log %s: %s",
                  config->file ? config->file : "on standard error", strerror(code));
        reset();
        return false;
    }
    the_log.started = true;
    return true;
}

void log_stop(void)
{
    if (!the_log.started)
        return;
    pthread_mutex_lock(&the_log.lock);
    the_log.stopping = true;
    pthread_cond_signal(&the_log.wake);
    pthread_mutex_unlock(&the_log.lock);
    pthread_join(the_log.writer, NULL);
    the_log.started = false;
    buf_free(&the_log.queue);
    reset();
}

void log_adjust(const struct log_config *config)
{
    the_log.config.level = config->level;
    the_log.config.format = config->format;
    the_log.config.statements = config->statements;
}

void log_reopen(void)
{
    pthread_mutex_lock(&the_log.lock);
    the_log.reopen = the_log.config.file != NULL;
    pthread_cond_signal(&the_log.wake);
    pthread_mutex_unlock(&the_log.lock);
}

static bool log_enabled(enum log_level level)
{
    return level >= the_log.config.level;
}

bool log_wants_statements(void)
{
    return the_log.config.statements && log_enabled(LOG_LEVEL_INFO);
}

uint64_t log_dropped_lines(void)
{
    pthread_mutex_lock(&the_log.lock);
    uint64_t dropped = the_log.dropped;
    pthread_mutex_unlock(&the_log.lock);
    return dropped;
}

void log_fields(enum log_level level, const char *message, const struct log_field *fields,
                size_t count)
{
    struct buf line = {.limit = LOG_LINE_LIMIT};

    if (!log_enabled(level))
        return;
    format_line(&line, level, message, fields, count);

    pthread_mutex_lock(&the_log.lock);
    if (line.failed || the_log.queue.len + line.len > LOG_QUEUE_LIMIT) {
        the_log.dropped++;
    } else if (the_log.started) {
        buf_add(&the_log.queue, line.data, line.len);
        pthread_cond_signal(&the_log.wake);
    } else {
        the_log.dropped += write_lines(line.data, line.len);
    }
    pthread_mutex_unlock(&the_log.lock);
    buf_free(&line);
}

void log_message(enum log_level level, const char *format, ...)
{
    char message[LOG_VALUE_LIMIT + 8]; /* longer than the limit, so that a cut shows */
    va_list args;

    if (!log_enabled(level))
        return;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    log_fields(level, message, NULL, 0);
}
