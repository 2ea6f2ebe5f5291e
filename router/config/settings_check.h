/* The rules that involve more than one setting. */
#pragma once

#include "router/config/settings.h"
#include "router/config/settings_reader.h"

/* Call once every single value is known to be good. Reports through the reader. */
void settings_check(struct settings_reader *reader, const struct settings *settings);
