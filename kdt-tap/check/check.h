/* --check: each step from usbmuxd to the sources, with what was found or how to mend it. */
#ifndef KDT_TAP_CHECK_H
#define KDT_TAP_CHECK_H

#include "kdt-tap/options.h"

/* A step that fails raises the exit status. */
void check_run(const struct options *options);

#endif
