#include "extras/kdt-report/model/parts.h"
