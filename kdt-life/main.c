/* kdt-life: turn process lists into lifecycle events. */
#include <unistd.h>

#include "common/cli.h"
#include "common/filter.h"
#include "common/out.h"
#include "kdt-life/life.h"

static const struct cli_option options[] = {
	{ 'a', "app", "BUNDLE", "follow this bundle id, or bundle path; repeatable" },
	FILTER_PASS_OPTION,
	{ 0 },
};
static const struct cli cli = {
	"kdt-life",
	"[-p] [-a BUNDLE]... [FILE...]",
	"Turn the process lists from kdt-decode into lifecycle events of apps.",
	options,
};

int main(int argc, char *argv[])
{
	struct life life = { 0 };
	struct filter filter = { .context = &life, .record = life_record, .finish = life_finish };
	life.capture = &filter.capture;
	for (int key; (key = cli_next(&cli, argc, argv)) != -1;) {
		if (key == 'p')
			filter.pass = true;
		else if (*optarg)
			follow_choose(&life.follow, optarg);
		else
			cli_wrong("--app needs a bundle id or a bundle's path");
	}
	filter_run(&filter, argc - optind, argv + optind);
	json_decref(life.follow.chosen);
	return out_finish();
}
