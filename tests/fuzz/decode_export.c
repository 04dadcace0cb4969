/* An export of xctrace, fed in two pieces. */
#include "kdt-decode/format/export_rows.h"
#include "tests/fuzz/fuzz.h"

static void check_table(void *context, uint64_t run, const char *name)
{
	(void)run, (void)name;
	++*(size_t *)context;
}

static void check_row(void *context, const struct export_row *row)
{
	assert(*(size_t *)context > 0);
	if (row->fault)
		return;
	assert(row->time < EXACT_LIMIT && row->length < EXACT_LIMIT);
	fuzz_check_json(json_pack("[oo]", record_text(row->text),
	                          record_text(row->process ? row->process->name : NULL)));
	for (size_t i = 0; row->stack && i < row->stack->count; i++) {
		const struct site *site = &row->stack->frames[i]->site;
		fuzz_check_json(json_pack("[ooo]", record_text(site->function),
		                          record_text(site->image), record_text(site->file)));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	size_t tables = 0, at = 0;
	struct xml_handlers handlers;
	struct export_rows *rows = export_rows_open(
		(struct export_sink){ &tables, check_table, check_row }, &handlers);
	struct xml_stream *stream = xml_open(&handlers);
	while (!xml_is_over(stream)) {
		at += xml_feed(stream, (const char *)bytes + at, at ? size - at : (size + 1) / 2);
		assert(at <= size);
	}
	xml_close(stream);
	export_rows_close(rows);
	return 0;
}
