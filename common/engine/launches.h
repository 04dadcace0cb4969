#include "common/engine/runs.h"

uint64_t launch_fingerprint(const json_t *launch);
bool launch_is_repeat(struct map *seen, const json_t *launch);
