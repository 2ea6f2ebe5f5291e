/* The process's log: one line for each event, as text or JSON. Safe to call from any thread.
 *
 * Between log_start() and log_stop() a thread of its own writes the lines, so no caller waits for a
 * disk or a pipe; past LOG_QUEUE_LIMIT lines are dropped, counted and reported. At other times
 * lines go straight to standard error. Control characters and invalid UTF-8 are always escaped. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LOG_LINE_LIMIT = 256 << 10,
    LOG_VALUE_LIMIT = 4 << 10, /* a longer message or field is cut, and ends in `...` */
    LOG_QUEUE_LIMIT = 8 << 20,
    LOG_TIME_SIZE = 40,
};

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

struct log_config {
    _Atomic enum log_level level;
    _Atomic enum log_format format;
    const char *file;        /* NULL for standard error; must outlive the log */
    _Atomic bool statements; /* whether statements get a line each */
};

/* Call these two while no other thread logs. log_stop() first writes what is queued, unless it goes
 * to a pipe that nobody reads. */
bool log_start(const struct log_config *config, struct error *err);
void log_stop(void);

/* Takes everything but the file from a newer config. */
void log_adjust(const struct log_config *config);

/* Opens the file anew, after it was rotated. If that fails, the old one stays in use. */
void log_reopen(void);

bool log_wants_statements(void);
uint64_t log_dropped_lines(void);

/* Writes `2026-01-31T10:42:00.000000Z`, and returns out. */
char *log_format_time(int64_t unix_us, char out[LOG_TIME_SIZE]);

void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)

struct log_field {
    const char *key; /* NULL leaves the field out; so does text that is NULL or empty */
    bool is_number;
    int64_t number;
    const char *text;
    size_t len; /* 0 if text is NUL-terminated */
};

#define LOG_TEXT(name, value) ((struct log_field){.key = (name), .text = (value)})
#define LOG_NUMBER(name, value)                                                                    \
    ((struct log_field){.key = (name), .is_number = true, .number = (int64_t)(value)})

void log_fields(enum log_level level, const char *message, const struct log_field *fields,
                size_t count);

/* log_event(LOG_LEVEL_INFO, "login failed", LOG_NUMBER("connection", id), LOG_TEXT("user", u)) */
#define log_event(level, message, ...)                                                             \
    log_fields(level, message, (const struct log_field[]){__VA_ARGS__},                            \
               COUNT_OF(((const struct log_field[]){__VA_ARGS__})))
