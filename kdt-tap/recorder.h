/* The tap's main job: a capture for each connection, through breaks and restarts of the phone. */
#ifndef KDT_TAP_RECORDER_H
#define KDT_TAP_RECORDER_H

#include "kdt-tap/options.h"

/* A failure is reported, and raises the exit status. */
void recorder_run(const struct options *options);

#endif
