/*
 * SIGINT, SIGTERM and SIGHUP as a request to stop; a second signal ends the process at once.
 * SIGUSR1 asks too, and counts as neither a first nor a second, so a script can pass it on safely.
 * So does SIGIO, which the kernel sends to kdt's programs when kdt has gone.
 */
#ifndef KDT_STOP_H
#define KDT_STOP_H

#include <stdbool.h>

/* Catches the signals, and returns a descriptor that stays readable from the first one on. */
int stop_watch(void);
bool stop_requested(void);

#endif
