#include "common/kdebug/loss.h"
