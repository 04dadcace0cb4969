/*
 * Runs the coordinator on a clock of its own, and prints each action but the waits, with its time.
 * Arguments are NAME=NUMBER, as in `names` below.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kdt-tap/launcher.h"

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
	struct coordinator coordinator;
	double frame_time, death_time;
	bool watched, failed;
};

static void pass_time(struct phone_model *phone)
{
	struct coordinator *coordinator = &phone->coordinator;
	coordinator->now += STEP_SECONDS;
	if (phone->watched) {
		coordinator->now += settings[STILL];
		settings[STILL] = 0;
	}
	coordinator->switches += settings[SWITCHES] > 0 && coordinator->now <= phone->death_time;
	coordinator->complete = coordinator->now >= phone->frame_time;
}

/* False if the phone is busy. */
static bool launch(struct phone_model *phone)
{
	struct coordinator *coordinator = &phone->coordinator;
	printf("run=%u%c ", coordinator_run(coordinator), 'a' + (int)coordinator_app(coordinator));
	if (settings[BUSY]-- > 0) {
		phone->failed = !coordinator_retry(coordinator);
		return false;
	}
	phone->frame_time = coordinator->now + settings[FRAME];
	phone->death_time = coordinator->now + settings[DEATH];
	phone->watched = true;
	coordinator->complete = false;
	return true;
}

static bool perform(void *context, enum action action)
{
	static const char *const actions[] = {
		[ACTION_END_APP] = "end",
		[ACTION_RESTART_TRACE] = "restart",
		[ACTION_LAUNCH] = "launch",
		[ACTION_GIVE_UP] = "fail",
	};
	struct phone_model *phone = context;
	struct coordinator *coordinator = &phone->coordinator;
	if (action == ACTION_WAIT) {
		pass_time(phone);
		return true;
	}
	printf("%s@%g ", action == ACTION_CLOSE ? coordinator->reason : actions[action],
	       coordinator->now);
	if (action == ACTION_RESTART_TRACE && settings[REVIVES] > 0)
		phone->death_time = INFINITY;
	if (action == ACTION_CLOSE)
		coordinator_close(coordinator);
	phone->failed = action == ACTION_GIVE_UP;
	return action == ACTION_LAUNCH ? launch(phone) : !phone->failed;
}

int main(int argc, char *argv[])
{
	for (int i = 1; i < argc; i++)
		if (!take_setting(argv[i]))
			return 2;
	struct plan plan = { .runs = (unsigned)settings[RUNS],
		             .warmups = (unsigned)settings[WARMUPS],
		             .app_count = (unsigned)settings[APPS],
		             .cooldown = 2,
		             .timeout = settings[TIMEOUT] };
	struct phone_model phone = { { plan, .perform = perform, .context = &phone },
		                     .frame_time = INFINITY,
		                     .death_time = INFINITY };
	while (!phone.failed && !coordinator_finished(&phone.coordinator))
		coordinator_launch(&phone.coordinator);
	if (!phone.failed)
		printf("finish@%g ", phone.coordinator.now);
	return 0;
}
