/* kdt-attrib: give each kdebug record its pid and process. */
#include <getopt.h>
#include <string.h>

#include "common/base/out.h"
#include "common/cli/filter.h"
#include "common/ndjson/field.h"

#define UNKNOWN ",\"pid\":null,\"process\":null}\n"

/* The end of a line, formatted once for all the threads of a process. */
static const struct buf *fields_of(struct owner *owner)
{
	if (owner->fields.size == 0) {
		buf_printf(&owner->fields, ",\"pid\":%d,\"process\":", (int)owner->pid);
		if (owner->name)
			text_quote(&owner->fields, owner->name, owner->name_size);
		buf_add_text(&owner->fields, owner->name ? "}\n" : "null}\n");
	}
	return &owner->fields;
}

static void label_event(void *selection, const struct event_line *line, struct owner *owner)
{
	/* A loss marker stays, as it may be the only sign of its gap. */
	if (!selection_takes(selection, owner) && line->event.id != ID_LOST_EVENTS)
		return;
	if (line->pid != NO_PID) {
		out_join(line->text, line->size, "\n", 1);
	} else if (owner) {
		const struct buf *fields = fields_of(owner);
		out_join(line->text, line->body_size, fields->data, fields->size);
	} else {
		out_join(line->text, line->body_size, UNKNOWN, strlen(UNKNOWN));
	}
}

static void label_record(void *selection, const struct record *record)
{
	if (record->type == RECORD_THREAD) {
		struct owner owner = { .pid = NO_PID, .name = field_text(record->json, "process") };
		field_pid(record->json, "pid", &owner.pid);
		owner.name_size = owner.name ? strlen(owner.name) : 0;
		if (!selection_takes(selection, &owner))
			return;
	}
	record_pass(record);
}

enum {
	KEY_PID = CLI_LONG,
	KEY_PROCESS,
};

static const struct cli cli = {
	"kdt-attrib",
	"[OPTION]... [FILE]...",
	"Add pid and process to each kdebug record.",
	(const struct cli_option[]){
		{ KEY_PID, "pid", "PID", "keep only the kdebug and thread records of this pid" },
		{ KEY_PROCESS, "process", "NAME", "keep only those of this executable" },
		FILTER_HOLD_OPTION,
		FILTER_TIMEBASE_OPTION,
		{ 0 },
	},
};

int main(int argc, char *argv[])
{
	struct selection selection = { .pid = NO_PID };
	struct filter filter = {
		.context = &selection,
		.event = label_event,
		.on_any = label_record,
		.attributes = true,
		.passing = PASS_NOTHING,
	};
	for (int key; (key = filter_option(&filter, &cli, argc, argv)) != -1;) {
		if (key == KEY_PID)
			selection.pid = (int32_t)cli_integer(0, INT32_MAX);
		else
			selection.process = optarg;
	}
	filter_run(&filter, argc - optind, argv + optind);
	return out_finish();
}
