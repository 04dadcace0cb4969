/* kdt ab: installs two builds in turn and launches them, until kdt-stats is sure of its verdict. */
#ifndef KDT_AB_H
#define KDT_AB_H

#include "extras/kdt/commands.h"

/* Refuses a wrong -n, --warmup, build or archive. */
void ab_check(const struct job *job);

/*
 * Records into the job's archive, and returns 0 if that went as planned, whatever the verdict. With
 * a `script` it only adds that work to it, as the body of a shell loop, less the tries after a
 * break.
 */
int ab_record(struct job *job, struct buf *script);

#endif
