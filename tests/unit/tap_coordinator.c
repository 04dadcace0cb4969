/*
 * Runs the coordinator on a clock of its own, and prints each order but the waits, with its time.
 * Arguments: runs, warm-ups, and the seconds after each launch at which the first frame comes and
 * at which the trace dies.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kdt-tap/launch/coordinator.h"

#define STEP_SECONDS 0.25

int main(int argc, char *argv[])
{
	static const char *const names[] = {
		[ORDER_END_APP] = "end",   [ORDER_RESTART_TRACE] = "restart",
		[ORDER_LAUNCH] = "launch", [ORDER_GIVE_UP] = "fail",
		[ORDER_FINISH] = "finish",
	};
	if (argc != 5)
		return 2;
	struct coordinator coordinator = { .plan = { (unsigned)strtoul(argv[1], NULL, 10),
		                                     (unsigned)strtoul(argv[2], NULL, 10), 2 } };
	double frame_after = strtod(argv[3], NULL), death_after = strtod(argv[4], NULL);
	double frame_time = INFINITY, death_time = death_after < 0 ? 0 : INFINITY;
	struct sight sight = { 0 };
	for (enum order order = ORDER_WAIT; order != ORDER_FINISH && order != ORDER_GIVE_UP;) {
		order = coordinator_next(&coordinator, sight);
		if (order == ORDER_WAIT) {
			sight.now += STEP_SECONDS;
			sight.records += sight.now <= death_time;
			sight.first_frame = sight.now >= frame_time;
			continue;
		}
		printf("%s@%g ", order == ORDER_CLOSE ? coordinator.reason : names[order],
		       sight.now);
		if (order == ORDER_LAUNCH) {
			printf("run=%u ", coordinator_run(&coordinator));
			frame_time = sight.now + frame_after;
			death_time = sight.now + death_after;
			sight = (struct sight){ .now = sight.now };
		} else if (order == ORDER_RESTART_TRACE && death_after >= 0) {
			death_time = INFINITY;
		} else if (order == ORDER_CLOSE) {
			coordinator_close(&coordinator);
		}
	}
	return 0;
}
