/*
 * Runs the coordinator on a clock of its own, and prints each action but the waits, with its time.
 * Arguments are NAME=NUMBER, as in `names` below.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kdt-tap/launch/coordinator.h"

#define STEP_SECONDS 0.25

enum {
	RUNS,
	WARMUPS,
	APPS,
	TIMEOUT,
	FRAME,
	DEATH,
	REVIVES,
	SWITCHES,
	BUSY,
	STILL,
	SETTING_COUNT
};

static const char *const names[SETTING_COUNT] = {
	"runs=",     "warmups=", "apps=",
	"timeout=",  "frame=", /* seconds from each launch to its first frame */
	"death=",              /* and to the death of the trace */
	"revives=",            /* whether a restart helps */
	"switches=",           /* whether the trace has any */
	"busy=",               /* how many launches in a row are refused */
	"still=",              /* seconds for which the host stands still after the first */
};

static double settings[SETTING_COUNT] = { 1, 0, 1, 15, 0.5, INFINITY, 1, 1, 0, 0 };

static bool take_setting(const char *word)
{
	for (size_t i = 0; i < SETTING_COUNT; i++)
		if (strncmp(word, names[i], strlen(names[i])) == 0) {
			settings[i] = strtod(word + strlen(names[i]), NULL);
			return true;
		}
	return false;
}

struct phone_model {
	struct launch_status observation;
	double frame_time, death_time;
};

/* False if the phone stays busy. */
static bool launch(struct coordinator *coordinator, struct phone_model *phone)
{
	printf("run=%u%c ", coordinator_run(coordinator), 'a' + (int)coordinator_app(coordinator));
	if (settings[BUSY]-- > 0)
		return coordinator_retry(coordinator);
	phone->frame_time = phone->observation.now + settings[FRAME];
	phone->death_time = phone->observation.now + settings[DEATH];
	phone->observation.complete = false;
	return true;
}

static void run(struct coordinator *coordinator)
{
	static const char *const actions[] = {
		[ACTION_END_APP] = "end",   [ACTION_RESTART_TRACE] = "restart",
		[ACTION_LAUNCH] = "launch", [ACTION_GIVE_UP] = "fail",
		[ACTION_FINISH] = "finish",
	};
	struct phone_model phone = { .frame_time = INFINITY, .death_time = INFINITY };
	struct launch_status *seen = &phone.observation;
	for (enum action action = ACTION_WAIT;
	     action != ACTION_FINISH && action != ACTION_GIVE_UP;) {
		action = coordinator_next(coordinator, *seen);
		if (action == ACTION_WAIT) {
			seen->now += STEP_SECONDS;
			if (coordinator->stage == STAGE_WATCHING) {
				seen->now += settings[STILL];
				settings[STILL] = 0;
			}
			seen->switches += settings[SWITCHES] > 0 && seen->now <= phone.death_time;
			seen->complete = seen->now >= phone.frame_time;
			continue;
		}
		printf("%s@%g ", action == ACTION_CLOSE ? coordinator->reason : actions[action],
		       seen->now);
		if (action == ACTION_LAUNCH && !launch(coordinator, &phone))
			return;
		if (action == ACTION_RESTART_TRACE && settings[REVIVES] > 0)
			phone.death_time = INFINITY;
		if (action == ACTION_CLOSE)
			coordinator_close(coordinator);
	}
}

int main(int argc, char *argv[])
{
	for (int i = 1; i < argc; i++)
		if (!take_setting(argv[i]))
			return 2;
	run(&(struct coordinator){ .plan = { .runs = (unsigned)settings[RUNS],
	                                     .warmups = (unsigned)settings[WARMUPS],
	                                     .app_count = (unsigned)settings[APPS],
	                                     .cooldown = 2,
	                                     .timeout = settings[TIMEOUT] } });
	return 0;
}
