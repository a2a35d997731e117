/* A profile to and from the key "profile" of a report. */
#pragma once

#include "client/profile/profile.h"

json_t *profile_to_json(const struct profile *profile);

/* The JSON is not trusted, and all its numbers are real ones. NULL if it is not a whole profile. */
struct profile *profile_from_json(const json_t *json);
