#include "common/engine/runs.h"
