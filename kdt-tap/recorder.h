/* The tap's main job: captures, one for each connection, with their sources and launches. */
#ifndef KDT_TAP_RECORDER_H
#define KDT_TAP_RECORDER_H

#include "kdt-tap/options/options.h"

/* A failure is reported, and raises the exit status. */
void recorder_run(const struct options *options);

#endif
