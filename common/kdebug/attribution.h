#include "common/kdebug/threads.h"
