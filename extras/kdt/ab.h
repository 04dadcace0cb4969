/* kdt ab: installs two builds in turn and launches them, until kdt-stats is sure of its verdict. */
#ifndef KDT_AB_H
#define KDT_AB_H

#include "extras/kdt/options.h"

/* One block of launches and the report, which serve to check the options. */
void plan_ab(struct job *job);

/* Refuses a wrong count, build or archive. */
void ab_check(struct job *job);

/* Adds the work as a shell loop, less its waits and time limits, and plans the report. */
void ab_describe(struct job *job, struct buf *script);

int run_ab(struct job *job);

#endif
