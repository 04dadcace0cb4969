#include "extras/kdt-report/model/profile.h"
