/* tap_survey PID <TRACE: the commits and the findings that --check would give for that window. */
#include <stdio.h>
#include <stdlib.h>

#include "common/base/out.h"
#include "common/kdebug/boundary.h"
#include "common/ndjson/format.h"
#include "kdt-tap/check/check.h"

int main(int argc, char *argv[])
{
	static uint8_t payload[1 << 20];
	if (argc != 2)
		return 2;
	int32_t pid = (int32_t)strtol(argv[1], NULL, 10);
	struct watch *watch = &(struct watch){ .sees_launches = true };
	struct survey survey = { 0 };
	watch->observer = survey_observer(&survey);
	watch_open(watch, 0);
	watch_feed(watch, payload, fread(payload, 1, sizeof payload, stdin));
	record_emit(json_pack("{sI so}", "commits",
	                      (json_int_t)watch_boundary_count(watch, pid, BOUNDARY_COMMIT),
	                      "findings", survey_findings(&survey, watch, pid, 1)));
	watch_free(watch);
	free(survey.events.items);
	return out_finish();
}
