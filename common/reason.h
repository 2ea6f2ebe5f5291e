/* Why a statement went where it did. The codes are public: add to them, never rename one. */
#pragma once

#include "common/error.h"

#include <stdbool.h>

/* clang-format off */
#define REASONS(X) \
    X(COVERED, "covered", "an index covers the query") \
    X(SPLIT_RANGE, "split_range", "Kylin has part of the rows, and StarRocks reads the rest") \
    X(SPLIT_FINISH, "split_finish", "an index covers the aggregate, and StarRocks finishes the query") \
    \
    X(NOT_A_QUERY, "not_a_query", "the statement is not a query") \
    X(MULTI_STATEMENT, "multi_statement", "the text holds several statements") \
    X(OVERRIDE, "override", "the client asked for StarRocks") \
    X(LOCAL_COMMAND, "local_command", "turnout answered the command itself") \
    X(CANCELLED, "cancelled", "the query was killed before either engine answered") \
    X(HISTORY_UNAVAILABLE, "history_unavailable", "the history cannot be written, so statements are refused") \
    X(WITHHELD, "withheld", "StarRocks refused the query, so only the history gives the reason") \
    X(KYLIN_NOT_CONFIGURED, "kylin_not_configured", "the settings name no Kylin server") \
    X(CATALOG_UNAVAILABLE, "catalog_unavailable", "Kylin's models have not been loaded yet") \
    X(SESSION_STATE, "session_state", "the connection's state could change the answer") \
    \
    X(NO_MODEL, "no_model", "the query reads no table that a model is built on") \
    X(PARSE_ERROR, "parse_error", "turnout cannot parse the statement") \
    X(TOO_COMPLEX, "too_complex", "the statement is past a limit of the analysis") \
    X(UNRESOLVED_NAME, "unresolved_name", "a name is unknown or ambiguous") \
    X(UNSUPPORTED_SYNTAX, "unsupported_syntax", "a construct has no safe Kylin form") \
    X(UNSUPPORTED_FUNCTION, "unsupported_function", "a function has no provably equal Kylin form") \
    X(UNSUPPORTED_TYPE, "unsupported_type", "the engines could treat a type or conversion differently") \
    \
    X(MODEL_UNUSABLE, "model_unusable", "the model is offline, broken or set aside") \
    X(JOIN_MISMATCH, "join_mismatch", "the joins are not those of a model") \
    X(MODEL_FILTERED, "model_filtered", "the model holds only the rows that pass its filter") \
    X(NOT_AGGREGATED, "not_aggregated", "the query reads single rows and no table index has them") \
    X(NO_AGGREGATE_INDEX, "no_aggregate_index", "the model has only table indexes") \
    X(MISSING_DIMENSION, "missing_dimension", "no index has every column that is grouped or filtered") \
    X(MISSING_MEASURE, "missing_measure", "no index has every aggregate") \
    X(APPROXIMATE_MEASURE, "approximate_measure", "the index would answer with an estimate") \
    X(INDEX_NOT_BUILT, "index_not_built", "the index is not built in every segment needed") \
    X(LOOKUP_NOT_UNIQUE, "lookup_not_unique", "a lookup table's join key repeats") \
    \
    X(RANGE_NOT_BUILT, "range_not_built", "the query can touch rows that no segment holds") \
    X(SOURCE_CHANGED, "source_changed", "the source has changed since the build") \
    X(FRESHNESS_UNKNOWN, "freshness_unknown", "there is no recent freshness check") \
    X(UNVERSIONED, "unversioned", "a table has no versions, and no staleness is allowed for its model") \
    X(QUARANTINED, "quarantined", "the index gave a wrong answer, and has not been rebuilt") \
    X(SELF_CHECK_FAILED, "self_check_failed", "one of the query's operations has not passed the self-check") \
    X(ACCESS_CONTROL, "access_control", "the table is under access control that the probe cannot see") \
    X(BLACKLIST, "blacklist", "StarRocks' SQL blacklist may refuse the statement") \
    X(PROBE_FAILED, "probe_failed", "StarRocks refused the permission and column probe") \
    \
    X(RULE, "rule", "a rule chose StarRocks") \
    X(REFUSED, "refused", "a rule refused the statement") \
    X(GUARD_REFUSED, "guard_refused", "a guard refused the scan") \
    X(QUEUE_FULL, "queue_full", "the statement's queue was full") \
    X(QUEUE_TIMEOUT, "queue_timeout", "the statement waited too long in a queue") \
    X(TIME_LIMIT, "time_limit", "the statement ran past its time limit") \
    X(ROW_LIMIT, "row_limit", "the answer has more rows than its limit") \
    X(ADAPTIVE, "adaptive", "StarRocks has been faster for queries of this shape") \
    X(EXPLORING, "exploring", "StarRocks is being timed on queries of this shape") \
    X(KYLIN_BUSY, "kylin_busy", "Kylin's queue had no place for the query") \
    X(MEMORY_FULL, "memory_full", "the memory budget had no room for the statement, or for Kylin's answer") \
    X(BREAKER_OPEN, "breaker_open", "Kylin has kept failing, and is left alone for a while") \
    \
    X(KYLIN_UNAVAILABLE, "kylin_unavailable", "Kylin could not be reached") \
    X(KYLIN_TIMEOUT, "kylin_timeout", "Kylin did not answer in time") \
    X(KYLIN_ERROR, "kylin_error", "Kylin answered with an error") \
    X(KYLIN_NO_INDEX, "kylin_no_index", "Kylin found no index for the query") \
    X(KYLIN_BAD_REPLY, "kylin_bad_reply", "Kylin's reply was cut short or malformed") \
    X(KYLIN_UNSAFE_INDEX, "kylin_unsafe_index", "Kylin answered from a source that is not proved safe") \
    X(KYLIN_REPLY_TOO_LARGE, "kylin_reply_too_large", "Kylin's reply is past the size limit") \
    X(CELL_MISMATCH, "cell_mismatch", "a value from Kylin does not fit its column") \
    X(SEGMENTS_CHANGED, "segments_changed", "Kylin no longer has just the segments that were checked") \
    X(SPLIT_TOO_LARGE, "split_too_large", "Kylin's part has too many rows to hand to StarRocks") \
    X(SPLIT_FAILED, "split_failed", "StarRocks did not finish the query from Kylin's part") \
    /* end */
/* clang-format on */

enum reason {
#define REASON_ENUM(name, code, summary) REASON_##name,
    REASONS(REASON_ENUM)
#undef REASON_ENUM
    REASON_COUNT
};

const char *reason_code(enum reason reason);
const char *reason_summary(enum reason reason);

/* A reason, and the sentence that says what a person could do about this instance of it. */
struct verdict {
    enum reason reason;
    struct error detail;
};

/* Fills the verdict and returns false, so that a check can end in `return verdict_miss(...)`. */
bool verdict_miss(struct verdict *verdict, enum reason reason, const char *format, ...)
    PRINTF_LIKE(3, 4);
