/* The rows that describe turnout.yaml. settings_table.c has one for each member of settings.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum setting_type {
    SETTING_GROUP,    /* a struct, described by rows */
    SETTING_LIST,     /* a pointer and a count; rows[0] describes an item */
    SETTING_SECRET,   /* const char *, from {env: NAME} or {file: PATH} */
    SETTING_TEXT,     /* const char * */
    SETTING_PATH,     /* const char *, made absolute */
    SETTING_FILE,     /* likewise, and it must be readable */
    SETTING_URL,      /* const char * */
    SETTING_ZONE,     /* const char * */
    SETTING_BOOL,     /* bool */
    SETTING_CHOICE,   /* an enum whose values index choices */
    SETTING_COUNT,    /* int64_t */
    SETTING_DURATION, /* int64_t */
    SETTING_SIZE,     /* int64_t */
    SETTING_ADDRESS,  /* struct address */
    SETTING_LISTENER, /* struct address */
    SETTING_NETWORK,  /* struct network */
    SETTING_TABLE,    /* struct monitor_vouched */
};

struct setting {
    const char *name; /* NULL ends a group's rows */
    size_t offset;    /* in the enclosing struct */
    enum setting_type type;
    bool required;
    bool shorthand;        /* a plain value may stand for this group, and sets its first row */
    const char *fallback;  /* the default, spelled as in the file */
    const char *min, *max; /* of a count, duration or size, spelled likewise */
    int port;              /* of an address that names none */
    const char *const *choices;

    const struct setting *rows;
    size_t count_offset, item_size, max_items;
};

extern const struct setting settings_root;
