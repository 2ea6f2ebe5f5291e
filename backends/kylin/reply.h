/* Reads the body of a reply to POST /query as it arrives, and judges it. No I/O. */
#pragma once

#include "backends/kylin/client.h"

struct kylin_reply;

/* Copies the request's columns. limit is on the encoded rows. NULL if it has no columns, or too
 * many. */
struct kylin_reply *kylin_reply_new(const struct kylin_request *request, size_t limit);
void kylin_reply_free(struct kylin_reply *reply); /* accepts NULL */

/* False once the reply is known to be bad and the rest is not wanted. */
bool kylin_reply_feed(struct kylin_reply *reply, const char *bytes, size_t len);

/* Call once, after the last byte. The result points into the reply. */
void kylin_reply_finish(struct kylin_reply *reply, struct kylin_result *result);

/* After kylin_reply_finish: the envelope's msg, or an empty string. */
const char *kylin_reply_message(const struct kylin_reply *reply);
