#include "common/reason.h"

static const struct {
    const char *code, *summary;
} reasons[] = {
#define REASON_ROW(name, code, summary) {code, summary},
    REASONS(REASON_ROW)
#undef REASON_ROW
};

const char *reason_code(enum reason reason)
{
    return reasons[reason].code;
}

const char *reason_summary(enum reason reason)
{
    return reasons[reason].summary;
}

bool verdict_miss(struct verdict *verdict, enum reason reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    verdict->reason = reason;
    error_vset(&verdict->detail, format, args);
    va_end(args);
    return false;
}
