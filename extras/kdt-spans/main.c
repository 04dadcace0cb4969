/* kdt-spans: system calls, faults, disk I/O and time on a core, each with its length. */
#include <getopt.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "extras/kdt-spans/spans.h"

enum {
	KEY_KIND = CLI_LONG,
	KEY_PID,
	KEY_PROCESS,
};

static const struct cli cli = {
	"kdt-spans",
	"[OPTION]... [FILE]...",
	"Pair kdebug records into system calls, faults, disk I/O and time on a core.",
	(const struct cli_option[]){
		{ KEY_KIND, "kind", "LIST",
	          "only these of bsd, mach, fault, disk, cpu, signpost and other" },
		{ KEY_PID, "pid", "PID", "only spans of this pid" },
		{ KEY_PROCESS, "process", "NAME", "only spans of this executable" },
		FILTER_OPTIONAL_OPTION,
		FILTER_PASS_OPTION,
		FILTER_HOLD_OPTION,
		FILTER_TIMEBASE_OPTION,
		{ 0 },
	},
};

static unsigned kind_bit(const char *word, size_t size)
{
	for (enum span_kind kind = 0; kind < SPAN_KIND_COUNT; kind++)
		if (strlen(span_kind_names[kind]) == size &&
		    !memcmp(word, span_kind_names[kind], size))
			return 1u << kind;
	cli_wrong("--kind %s: give some of bsd, mach, fault, disk, cpu, signpost and other, with "
	          "commas",
	          optarg);
}

static unsigned kind_bits(const char *list)
{
	unsigned bits = 0;
	do {
		size_t size = strcspn(list, ",");
		bits |= kind_bit(list, size);
		list += size;
	} while (*list++ == ',');
	return bits;
}

int main(int argc, char *argv[])
{
	struct spans spans = { .selection.pid = NO_PID };
	struct filter filter = {
		.context = &spans,
		.on[RECORD_GAP] = spans_loss,
		.on[RECORD_DROP] = spans_loss,
		.on[RECORD_TICK] = spans_tick,
		.on[RECORD_SIGNPOST] = spans_signpost,
		.event = spans_event,
		.finish = spans_finish,
		.attributes = true,
	};
	for (int key; (key = filter_option(&filter, &cli, argc, argv)) != -1;) {
		if (key == KEY_KIND)
			spans.kinds |= kind_bits(optarg);
		else if (key == KEY_PID)
			spans.selection.pid = (int32_t)cli_integer(0, INT32_MAX);
		else
			spans.selection.process = optarg;
	}
	spans.kinds = spans.kinds ? spans.kinds : ~0u;
	spans_start(&spans, &filter.capture, &filter.attribution.threads);
	filter_run(&filter, argc - optind, argv + optind);
	return out_finish();
}
