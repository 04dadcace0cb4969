#include "common/engine/fingerprint.h"
