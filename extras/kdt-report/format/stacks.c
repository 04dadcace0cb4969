/* The two formats that other profilers read. They hold every stack of the input. */
#include "common/base/alloc.h"
#include "extras/kdt-report/content/verdict.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/profile/export.h"
#include "extras/kdt-report/text/phrase.h"

struct stacks {
	struct profile profile;
	json_t *comments; /* verdicts and blame, for which only pprof has a place */
};

static void begin(struct report *report)
{
	struct stacks *stacks = report->state = xcalloc(1, sizeof *stacks);
	stacks->comments = json_array();
	stacks->profile.keeps_frames = report->format == &format_pprof;
}

static void on_result(struct report *report, const struct record *record)
{
	struct stacks *stacks = report->state;
	const json_t *blame = json_object_get(record->json, "blame");
	profile_add(&stacks->profile, record);
	if (record->type != RECORD_COMPARISON)
		return;
	json_array_append_new(stacks->comments, json_string(comparison_headline(record->json)));
	for (size_t i = 0; i < json_array_size(blame); i++)
		json_array_append_new(
			stacks->comments,
			json_string(phrase("blame: %s",
		                           blame_text(record->json, json_array_get(blame, i)))));
}

/* The file has no place for it. */
static void on_notice(struct report *report, json_t *record, const struct notice *notice,
                      size_t count)
{
	(void)report;
	(void)record;
	if (count == 1 && notice->tone != TONE_BAD)
		complain(STATUS_DONE, "%s", notice->kind);
}

static void end(struct report *report)
{
	struct stacks *stacks = report->state;
	struct profile *profile = &stacks->profile;
	if (report->format == &format_folded)
		folded_write(profile, report->by_time);
	else if (profile->stack_count)
		pprof_write(profile, stacks->comments);
	if (profile->overflowed)
		complain(STATUS_DONE, "there are too many different stacks; the later ones lack "
		                      "their outer frames");
	profile_free(profile);
	json_decref(stacks->comments);
	free(stacks);
}

#define STEPS \
	.stacks_only = true, .begin = begin, .result = on_result, .notice = on_notice, .end = end
const struct report_format format_folded = { .name = "folded", STEPS };
const struct report_format format_pprof = { .name = "pprof", .binary = true, STEPS };
