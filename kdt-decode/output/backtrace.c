#include "kdt-decode/output/backtrace.h"

#include <inttypes.h>

#include "common/base/out.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/ndjson/number.h"
#include "common/schema/record.h"

const char *public_path(const char *path)
{
	const char *system = path ? path_in_system(path) : NULL;
	return system ? system : path_last_part(path);
}

/* Instruments names a stripped function by its address. */
static const char *true_name(const char *name)
{
	return name && *name && strncmp(name, "0x", 2) != 0 ? name : NULL;
}

uint32_t site_write(struct writer *writer, const struct site *site)
{
	json_t *load = site->uuid ? json_sprintf("0x%" PRIx64, site->load_address) : NULL;
	record_emit(json_pack("{ss so so sb so so so? so so so?}", "type", record_name(RECORD_SITE),
	                      "id", record_u64(writer->sites), "address",
	                      json_sprintf("0x%" PRIx64, site->address), "return", site->is_return,
	                      "function", record_text(true_name(site->function)), "file",
	                      record_text(path_last_part(site->file)), "line",
	                      site->line ? record_u64(site->line) : NULL, "path",
	                      record_text(public_path(site->image)), "uuid",
	                      record_text(site->uuid), "loadAddress", load));
	return writer->sites++;
}

static void add_count(struct buf *line, const char *before, uint64_t value)
{
	char digits[NUMBER_CAPACITY];
	buf_add_text(line, before);
	buf_add(line, digits, (size_t)(number_count(digits, value) - digits));
}

/* There may be millions, so no tree is built. */
void backtrace_write(const struct backtrace *backtrace)
{
	static struct buf line;
	line.size = 0;
	add_count(&line, "{\"type\":\"backtrace\",\"ticks\":", backtrace->ticks);
	if (backtrace->pid == NO_PID)
		buf_add_text(&line, ",\"pid\":null");
	else
		add_count(&line, ",\"pid\":", (uint64_t)backtrace->pid);
	buf_add_text(&line, ",\"process\":");
	if (backtrace->process)
		text_quote(&line, backtrace->process, strlen(backtrace->process));
	else
		buf_add_text(&line, "null");
	add_count(&line, ",\"tid\":", backtrace->tid);
	buf_add_text(&line, backtrace->main_thread < 0 ? ",\"mainThread\":null"
	                    : backtrace->main_thread   ? ",\"mainThread\":true"
	                                               : ",\"mainThread\":false");
	buf_add_text(&line, backtrace->running ? ",\"running\":true" : ",\"running\":false");
	add_count(&line, backtrace->in_cycles ? ",\"cycles\":" : ",\"ns\":", backtrace->weight);
	buf_add_text(&line, ",\"sites\":[");
	for (size_t i = 0; i < backtrace->count; i++)
		add_count(&line, i ? "," : "", backtrace->sites[i]);
	out_join(line.data, line.size, "]}\n", 3);
}
