/* The pipeline of each command. A plan adds its stages to the job's. */
#ifndef KDT_PLANS_H
#define KDT_PLANS_H

#include "extras/kdt/options.h"

/* How long a recording waits for a phone that has gone. */
#define BREAK_SECONDS 60u

/*
 * Adds the words of `format` to the last stage. A | begins a new stage, and a * stands for the
 * user's options for that stage. %s and %u are filled in, and what they give is never split.
 */
void plan(struct job *job, const char *format, ...) PRINTF_LIKE(2, 3);

void plan_list(struct job *job);
void plan_apps(struct job *job);
void plan_check(struct job *job);
void plan_launch(struct job *job);
void plan_profile(struct job *job);
void plan_watch(struct job *job);
void plan_show(struct job *job);
void plan_compare(struct job *job);
void plan_trend(struct job *job);

/* Runs what plan_trend has planned, or gets the same result with less work. */
int run_trend(struct job *job);

/* For kdt ab. The first ends the stage of kdt-tap, keeps what it writes and decodes that. */
void plan_recording(struct job *job);
void plan_ab_look(struct job *job);
void plan_ab_report(struct job *job, const char *first,
                    const char *second); /* either may be NULL */
void refuse_stack_formats(const struct job *job, const char *remedy);

/* Whether the job's archive is absent, or holds only a start and an error. */
bool phone_was_never_reached(struct job *job);

#endif
