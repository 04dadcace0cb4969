#include "extras/kdt-report/model/activity.h"
