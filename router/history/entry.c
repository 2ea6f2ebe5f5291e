#include "router/history/entry.h"

const char *history_engine_name(enum history_engine engine)
{
    static const char *const names[HISTORY_ENGINE_COUNT] = {"none", "starrocks", "kylin", "split"};
    return names[engine];
}

const char *history_kind_name(enum history_kind kind)
{
    static const char *const names[HISTORY_KIND_COUNT] = {"query", "prepare", "execute", "command",
                                                          "login", "cancel",  "policy",  "gap"};
    return names[kind];
}
