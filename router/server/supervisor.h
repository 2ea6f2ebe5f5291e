/* Tells systemd how the service stands, by the protocol of sd_notify(3). */
#pragma once

#include "common/error.h"

/* Does nothing unless NOTIFY_SOCKET is set. */
void supervisor_notify(const char *format, ...) PRINTF_LIKE(1, 2);
