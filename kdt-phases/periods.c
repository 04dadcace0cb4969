#include "kdt-phases/periods.h"

#include "common/base/alloc.h"
#include "common/ndjson/field.h"

enum {
	MAX_PERIODS = 4096,
};

#define SEAM_SECONDS 1e-6 /* rows that touch may be this far apart, or overlap so far */

struct phase_row {
	enum phase phase;
	struct interval ticks;
	bool has_end;
};

struct process_periods *periods_of(const struct periods *periods, int32_t pid)
{
	for (size_t i = 0; i < periods->count; i++)
		if (periods->processes[i].pid == pid)
			return &periods->processes[i];
	return NULL;
}

static void insert(struct process_periods *process, struct phase_row row)
{
	process->rows = xgrow(process->rows, &process->capacity, process->count + 1, sizeof row);
	size_t at = process->count++;
	for (; at > 0 && process->rows[at - 1].ticks.from > row.ticks.from; at--)
		process->rows[at] = process->rows[at - 1];
	process->rows[at] = row;
}

void periods_add(struct periods *periods, const json_t *record, struct timebase timebase)
{
	enum framework framework = FRAMEWORK_NONE;
	struct phase_row row = { .phase = phase_of_period(field_text(record, "name"), &framework) };
	const char *name = field_text(record, "process");
	double ms = 0;
	int32_t pid;
	row.has_end = field_real(record, "ms", &ms);
	if (row.phase == PHASE_COUNT || !field_pid(record, "pid", &pid) || timebase.numer == 0 ||
	    !field_u64(record, "ticks", &row.ticks.from) || ms < 0)
		return;
	double length = ms * 1e6 * timebase.denom / timebase.numer + 0.5;
	row.has_end &= length < (double)EXACT_LIMIT && row.ticks.from < UINT64_MAX - EXACT_LIMIT;
	row.ticks.to = row.ticks.from + (row.has_end ? (uint64_t)length : 0);
	periods->overflowed |= periods->rows == MAX_PERIODS;
	if (periods->overflowed)
		return;
	struct process_periods *process = periods_of(periods, pid);
	if (process == NULL) {
		periods->processes = xgrow(periods->processes, &periods->capacity,
		                           periods->count + 1, sizeof *process);
		process = &periods->processes[periods->count++];
		*process = (struct process_periods){ .pid = pid };
	}
	if (name && process->name == NULL)
		process->name = xstrdup(name);
	if (framework != FRAMEWORK_NONE && process->framework != FRAMEWORK_UIKIT)
		process->framework = framework;
	periods->rows++;
	periods->seam_ticks = timebase_ticks(timebase, SEAM_SECONDS);
	insert(process, row);
}

static void add_row(struct phase_figure *figure, const struct phase_row *row, uint64_t seam_ticks)
{
	if (figure->reason == LAUNCH_NO_END ||
	    (figure->count && row->ticks.from + seam_ticks < figure->pieces[figure->count - 1].to))
		return;
	figure_add_piece(figure, row->ticks);
	figure->quality = row->has_end ? QUALITY_CANDIDATE : QUALITY_MISSING;
	figure->reason = row->has_end ? LAUNCH_REASON_NONE : LAUNCH_NO_END;
}

static struct phase_figure total_of(const struct launch_figures *result)
{
	const struct phase_figure *first = &result->phases[PHASE_SYSTEM_INTERFACE];
	const struct phase_figure *last = &result->phases[PHASE_INITIAL_FRAME];
	bool has_end = figure_has_value(last);
	if (first->count == 0 || !has_end)
		return (struct phase_figure){ .quality = QUALITY_MISSING,
			                      .reason = first->count ? LAUNCH_NO_END
			                                : has_end    ? LAUNCH_NO_BEGIN
			                                             : LAUNCH_NOT_OBSERVED };
	struct phase_figure total = { .quality = QUALITY_CANDIDATE };
	if (first->reason == LAUNCH_POSSIBLE_LOSS)
		figure_demote(&total, LAUNCH_POSSIBLE_LOSS);
	if (!required_measured(result))
		figure_demote(&total, LAUNCH_REQUIRED_MISSING);
	figure_add_piece(&total, (struct interval){ first->pieces->from, last->pieces->to });
	return total;
}

/* Whether rows fill the time from one phase to another, so that no other row can lie there. */
static bool is_seamless(const struct periods *periods, const struct launch_figures *result,
                        enum phase first, enum phase last)
{
	const struct phase_figure *phases = result->phases;
	if (!figure_has_value(&phases[first]) || !figure_has_value(&phases[last]))
		return false;
	struct interval span = { phases[first].pieces->from, phases[last].pieces->to };
	uint64_t covered = 0, slack = 0, length = span.to - span.from;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		covered += figure_shared(&phases[phase], span);
		slack += phases[phase].count * periods->seam_ticks;
	}
	return (covered > length ? covered - length : length - covered) <= slack;
}

struct launch_figures periods_measure(const struct periods *periods,
                                      const struct process_periods *process, bool lost_rows)
{
	struct launch_figures result = { 0 };
	struct phase_figure *phases = result.phases, *scene = &phases[PHASE_SCENE_CREATION];
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		phases[phase] = (struct phase_figure){ .quality = QUALITY_MISSING,
			                               .reason = LAUNCH_NOT_OBSERVED };
	for (size_t i = 0; process && !periods->overflowed && i < process->count &&
	                   phases[PHASE_INITIAL_FRAME].count == 0;
	     i++)
		add_row(&phases[process->rows[i].phase], &process->rows[i], periods->seam_ticks);
	bool seamless = is_seamless(periods, &result, PHASE_UIKIT_INIT, PHASE_INITIAL_FRAME);
	if (phases[PHASE_INITIAL_FRAME].count == 0)
		figure_demote(scene, LAUNCH_NO_END);
	if (lost_rows && !seamless)
		figure_demote(scene, LAUNCH_POSSIBLE_LOSS);
	/* Where dyld marks twice there is a second row, which begins later. */
	if (lost_rows &&
	    !is_seamless(periods, &result, PHASE_SYSTEM_INTERFACE, PHASE_STATIC_RUNTIME))
		figure_demote(&phases[PHASE_SYSTEM_INTERFACE], LAUNCH_POSSIBLE_LOSS);
	result.total = total_of(&result);
	result.start_known = phases[PHASE_SYSTEM_INTERFACE].quality == QUALITY_CANDIDATE;
	bool is_mac = process && process->framework == FRAMEWORK_APPKIT;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		if (phases[phase].count == 0 && ((seamless && !phase_info[phase].required) ||
		                                 (is_mac && !phase_info[phase].appkit_name)))
			phases[phase].quality = QUALITY_NOT_APPLICABLE;
	return result;
}

void periods_free(struct periods *periods)
{
	for (size_t i = 0; i < periods->count; i++) {
		free(periods->processes[i].name);
		free(periods->processes[i].rows);
	}
	free(periods->processes);
	*periods = (struct periods){ 0 };
}
