/* The MySQL error codes that turnout sends in its own name, on which drivers act, and those of
 * StarRocks that it acts on itself. */
#pragma once

#include <stdbool.h>

enum client_error {
    ERROR_TOO_MANY_CONNECTIONS = 1040,
    ERROR_OUT_OF_MEMORY = 1041,
    ERROR_BAD_HANDSHAKE = 1043,
    ERROR_ACCESS_DENIED = 1045,
    ERROR_UNKNOWN_COMMAND = 1047,
    ERROR_SHUTDOWN = 1053,
    ERROR_UNKNOWN_CONNECTION = 1094,
    ERROR_KILL_DENIED = 1095,
    ERROR_ROW_LIMIT = 1104,
    ERROR_REFUSED = 1105,
    ERROR_PACKET_TOO_LARGE = 1153,
    ERROR_OUT_OF_ORDER = 1156,
    ERROR_CONNECTION_LOST = 1158,
    ERROR_TIMEOUT = 1159,
    ERROR_BAD_ARGUMENTS = 1210,
    ERROR_QUEUE = 1226,
    ERROR_BAD_VALUE = 1231,
    ERROR_UNKNOWN_STATEMENT = 1243,
    ERROR_POLICY = 1290,
    ERROR_INTERRUPTED = 1317,
    ERROR_TOO_MANY_STATEMENTS = 1461,
    ERROR_TIME_LIMIT = 3024,
    ERROR_TLS_REQUIRED = 3159,
};

/* StarRocks' code for a missing privilege, or the one that it uses under Ranger. */
static inline bool error_code_is_no_privilege(unsigned code)
{
    return code == 5203 || code == 5204;
}
