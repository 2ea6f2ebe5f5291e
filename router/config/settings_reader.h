/* Fills a struct from a YAML document, by the rows of settings_table.h, and says where in the file
 * each problem is. */
#pragma once

#include "router/config/settings_value.h"

#include <yaml.h>

enum {
    SETTINGS_FILE_LIMIT = 1 << 20,
    SETTINGS_PROBLEM_LIMIT = 20,
};

/* Set file, context and problems; zero the rest. */
struct settings_reader {
    const char *file;
    struct settings_context context;
    struct buf *problems;
    size_t problem_count;
    struct settings_problem {
        size_t line;
        struct buf text;
    } found[SETTINGS_PROBLEM_LIMIT]; /* by line */
    yaml_document_t document;
};

/* Reads the file into out, and goes on after a problem in order to report the next. */
void settings_reader_load(struct settings_reader *reader, void *out);

/* Instead of a file: gives out the default of every setting that has one. */
void settings_reader_defaults(struct settings_reader *reader, void *out);

/* Reports a problem with the setting at path (`kylin.nodes[1]`), at its line or, if the file does
 * not have it, at the line of what should contain it. */
void settings_reader_fail(struct settings_reader *reader, const char *path, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Whether the file gives the setting. */
bool settings_reader_has(struct settings_reader *reader, const char *path);

/* Adds the problems to reader->problems, in the order of the file. */
void settings_reader_close(struct settings_reader *reader);
