#include "extras/kdt-stacks/trace/recording.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/ndjson/field.h"

enum {
	MAX_SITES = 2000000
};

static struct location *location_of(const json_t *record, struct name_table *names)
{
	const char *function = field_text(record, "function"), *file = field_text(record, "file");
	uint64_t line = 0;
	if (function == NULL)
		return NULL;
	field_u64(record, "line", &line);
	struct location *location = xcalloc(1, sizeof *location);
	location->sites = &location->own;
	location->count = 1;
	location->sites[0].function = names_function(names, function);
	location->sites[0].file = file ? names_file(names, file) : NULL;
	location->sites[0].line = (uint32_t)line;
	return location;
}

/* Held samples refer to a site, so it is never replaced. */
void recording_site(struct recorded_samples *recording, const json_t *record,
                    struct name_table *names)
{
	uint64_t number, address;
	if (!field_u64(record, "id", &number) || !field_hex(record, "address", &address) ||
	    map_get(&recording->sites, number) || recording->sites.count == MAX_SITES)
		return;
	struct recorded_site *site = xcalloc(1, sizeof *site);
	site->address = address;
	site->is_return = field_true(record, "return");
	site->location = location_of(record, names);
	image_from_record(&site->image, record, "loadAddress");
	map_put(&recording->sites, number, site);
}

/*
 * With a frame lost, the others would call the wrong ones: there are none. Some callers are marks
 * of Instruments: 0 ends a stack, 1 ends one that was too deep, and all ones is a seam within it.
 */
static void read_sites(const struct recorded_samples *recording, const json_t *list,
                       uint64_t numbers[STACK_MAX_FRAMES], struct sampled_stack *stack)
{
	stack->truncated = json_array_size(list) > STACK_MAX_FRAMES;
	for (size_t i = 0; i < json_array_size(list) && i < STACK_MAX_FRAMES; i++) {
		uint64_t *number = &numbers[stack->count];
		const struct recorded_site *site = value_u64(json_array_get(list, i), number)
		                                           ? map_get(&recording->sites, *number)
		                                           : NULL;
		if (site == NULL) {
			stack->count = 0;
			return;
		}
		stack->truncated |= i && site->address == 1;
		stack->count += i == 0 || (site->address > 1 && site->address != UINT64_MAX);
	}
}

void recording_backtrace(const struct recorded_samples *recording, const json_t *record,
                         sample_handler *handler, void *context)
{
	uint64_t numbers[STACK_MAX_FRAMES];
	const json_t *sites = json_object_get(record, "sites"),
		     *is_main = json_object_get(record, "mainThread");
	const char *name = field_text(record, "process");
	struct sample_request request = { 0 };
	struct sample sample = {
		.words = numbers, .requests = &request, .request_count = 1, .recording = recording
	};
	if (!field_u64(record, "ticks", &request.ticks) ||
	    !field_pid(record, "pid", &sample.process.pid) ||
	    !field_u64(record, "tid", &sample.tid))
		return;
	field_u64(record, "ns", &request.period);
	request.cause = !field_true(record, "running")      ? CAUSE_WAITING
	                : json_object_get(record, "cycles") ? CAUSE_CYCLES
	                                                    : CAUSE_TIMER;
	sample.main_thread = json_is_true(is_main)    ? MAIN_YES
	                     : json_is_false(is_main) ? MAIN_NO
	                                              : MAIN_UNKNOWN;
	sample.stack = (struct sampled_stack){ request.ticks, request.ticks, .count = 0 };
	read_sites(recording, sites, numbers, &sample.stack);
	if (name)
		memcpy(sample.process.name, name,
		       text_whole(name, strnlen(name, sizeof sample.process.name - 1)));
	handler(context, &sample);
}

static void free_site(void *context)
{
	struct recorded_site *site = context;
	free(site->image.path);
	free(site->location);
	free(site);
}

void recording_clear(struct recorded_samples *recording)
{
	map_clear(&recording->sites, free_site);
}
