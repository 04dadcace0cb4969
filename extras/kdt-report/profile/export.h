/* A profile on stdout, in the two formats that other profilers read. */
#ifndef KDT_REPORT_EXPORT_H
#define KDT_REPORT_EXPORT_H

#include "extras/kdt-report/profile/profile.h"

/* "process;phase;thread;outer;inner weight". The weight is samples, or `by_time` microseconds. */
void folded_write(const struct profile *profile, bool by_time);

/* profile.proto, gzipped. The profile must have kept its frames. */
void pprof_write(const struct profile *profile, const json_t *comments);

#endif
