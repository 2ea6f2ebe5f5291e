/* Keeps other web sites from using a browser against the listener. Each check answers the call when
 * it fails. */
#pragma once

#include "router/admin/api.h"

/* Against DNS rebinding: the name in the Host header must be one that is known to be ours. */
bool origin_check_host(struct api_call *call);

/* Against cross-site requests: a request that may change something must come from our own page. */
bool origin_check_change(struct api_call *call);
