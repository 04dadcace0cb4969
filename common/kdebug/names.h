#include "common/kdebug/ids.h"
