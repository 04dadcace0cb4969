/* A launch's `why`: each part gives its figures, or the reason that they cannot be known. */
#ifndef KDT_PHASES_EXPLAIN_H
#define KDT_PHASES_EXPLAIN_H

#include "kdt-phases/launch.h"
#include "kdt-phases/why/collect.h"

json_t *why_json(const struct why *why, const struct measured_launch *launch);

#endif
