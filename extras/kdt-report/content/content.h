/* The sections of a report, worded for people. A part of this header for each file. */
#ifndef KDT_REPORT_CONTENT_H
#define KDT_REPORT_CONTENT_H

#include "common/schema/capture.h"
#include "common/schema/verdict.h"
#include "extras/kdt-report/model/model.h"
#include "extras/kdt-report/page/page.h"

/* launch.c */

/* The stretches of time, in ms, that are known to belong to a part. They live as phrases do. */
struct launch_pieces {
	struct launch_piece {
		double start_ms, ms;
	} * items;
	size_t count;
};
struct launch_pieces launch_pieces(const json_t *launch, size_t part);

/* The app and the run. */
const char *launch_title(const json_t *launch);

/* Its total, or why it has none. */
const char *launch_result(const json_t *launch, enum tone *tone);

/* What is known of lost records; *tone says how much that matters. */
const char *launch_source_quality(const json_t *launch, enum tone *tone);

/* `remark` follows its title, unless it is NULL. */
void launch_show(struct page *page, const json_t *launch, const char *remark);

/* summary.c */

/* A member that is an array of two numbers. Both ends are NaN if it is none. */
struct axis interval_of(const json_t *object, const char *key);

/* Of the row of a phase, a total or a mark. */
enum tone part_tone(const json_t *part, bool in_doubt, bool is_total);

/* A row of dots for each member of an object of distributions of a figure, all on one axis. */
void runs_show(struct page *page, const char *figure, const char *unit, json_t *named);
void warnings_show(struct page *page, const json_t *record);
void summary_show(struct page *page, const json_t *summary);

/* Its median total, for ranking: infinite if it has none. */
double summary_total(const json_t *summary);

/* Of an array of summaries: apps by phases, and each app's rounds; and all their runs as dots. */
void matrix_show(struct page *page, const json_t *ranked);
void matrix_show_runs(struct page *page, const json_t *summaries);

/* For the `series` records that kdt-stats made of one capture: a section for each scene. */
void series_table_show(struct page *page, const json_t *all);

/* NULL unless the metric should stay level. */
const char *slope_cell(const struct metric_info *info, double slope);

/* verdict.c. A check is a `comparison`, a `trend` or a `budget` record. */

/* These take any object with a `verdict`. */
enum tone verdict_tone(const json_t *object);
enum tone verdict_row_tone(const json_t *object); /* a pass is plain */
const char *verdict_word(const json_t *object);
const char *verdict_reason(const json_t *object);   /* in words; or NULL */
const char *verdict_sentence(const json_t *object); /* its message and reason; or NULL */
void verdict_show_next(struct page *page, const json_t *object);

/* Of a budget, a trend or an entry of `on`. Its `unit` is the readings', even for a slope. */
const char *verdict_unit(const json_t *object);
const char *judged_name(const json_t *object); /* "NAME:STAT" */

/* An object's `shiftPercent` with its sign, or NO_VALUE. */
const char *shift_percent(const json_t *object);

/* One entry of the `blame` or `credit` of a record. */
const char *blame_text(const json_t *record, const json_t *blame);

/* NULL for a budget on the whole device, in no scene. */
const char *budget_subject(const json_t *budget);

/* Its `value` or its `limit`; and the limit with its bound. */
const char *budget_amount(const json_t *budget, const char *key);
const char *budget_limit(const json_t *budget);
const char *budget_sentence(const json_t *budget);

/* Of a part of a comparison: true if it applies to neither side, unless all are asked for. */
bool comparison_hides(const json_t *difference, bool all);

/* In one line: the group, the verdict, the shift that it rests on, and its reason. */
const char *comparison_headline(const json_t *comparison);

const char *trend_name(const json_t *trend);

/* It lives as long as a phrase. NULL if no point has a value. */
struct plot *trend_plot(const json_t *trend);

/* Whom a check is about, what it holds them to, and its verdict in a few words. */
const char *check_subject(const json_t *check);
const char *check_name(const json_t *check);
const char *check_result(const json_t *check);

/* The object with the check's `shiftPercent`, and the one with its `blame`; or NULL. */
const json_t *check_change(const json_t *check);
const json_t *check_explanation(const json_t *check);
void check_show(struct page *page, const json_t *check);

/* gate.c */

/* A new `budget` record for the --max-ms of a summary; NULL if it has none. */
json_t *gate_budget_of(const json_t *summary);

/* A new array of the checks, the worst first. */
json_t *checks_ranked(const json_t *checks);

/* As phrase_places. */
const char **checks_places(const json_t *checks);

/* Whether there are so many comparisons and trends that a table stands for their sections. */
bool checks_are_many(const json_t *checks);

/* All the checks of a report. `doubt` is NULL, or why their verdicts may not be the whole. */
void gate_show(struct page *page, const json_t *checks, const char *doubt);

/* overview.c */

/* The latest record's quality, with its reason or its doubt. */
const char *overview_quality(const struct series *series);

/* Whether it has frames, hangs, CPU or memory, and not only what is recorded beside launches. */
bool overview_is_watch(const struct activity *activity);

/* A section with hangs, charts, scenes and statistics, and if asked the list of events. */
void overview_show(struct page *page, const struct activity *activity, bool events);

/* A section that counts the trouble, if there was any. */
void overview_show_trouble(struct page *page, const struct activity *activity);

/* charts.c */

/* Gives the series of frames, hangs, CPU and memory, in that order, and returns their count. */
size_t chart_main_series(const struct activity *activity, const struct series *main[MAX_SERIES]);

/* Whether it is one of those, and worth a chart: hangs and counts are marked on the axis. */
bool chart_is_main(const struct series *series);

/* For a graphic page: every chart, on one axis. Their size has a bound, however long it is. */
void chart_show(struct page *page, const struct activity *activity);

/* Phrases of at most `width` characters, each for the most unusual value in its stretch. */
const char *chart_sparkline(const struct series *series, struct axis time, size_t width,
                            series_walk *walk);
const char *plot_sparkline(const struct plot *plot, size_t width);

/* functions.c */

/* `images` is an array of `image` records. Where the report `compares`, profiles are detail. */
void functions_show(struct page *page, const struct profile *profile, const json_t *images,
                    bool compares);

/* The differential flame graph. Shows nothing unless the input had the stacks of both sides. */
void functions_show_growth(struct page *page, struct profile *profile, const json_t *comparison);

/* calls.c */

/* The `span` records of the whole input, added up by call and by file. { 0 } has none. */
struct spans {
	size_t count, untimed, signposts;
	size_t unlisted; /* their call or file was past the limit */
	size_t on_core;
	double on_core_ms;
	struct map calls, files;
	json_t *slowest; /* an array, the slowest first */
};

void spans_add(struct spans *spans, json_t *span);
void spans_free(struct spans *spans);

/* The kind and the name of a span. */
const char *span_name(const json_t *span);

/* Shows nothing if there were no spans. */
void calls_show(struct page *page, const struct spans *spans);

/* inventory.c */

/* What a recording or a trace file is and holds. { 0 } has seen nothing. */
struct inventory {
	json_t *runs; /* for each capture: what its records say of it */
	json_t *run;  /* the last of those, while it goes on */
	json_t *rows; /* the `period` records that are no phase */
	size_t row_count, files, taps;
	double counts[RECORD_TYPE_COUNT], samples, signposts;
	uint64_t events, first_ticks, last_ticks; /* of `run` */
	bool in_copy;                             /* of a file that was read before */
};

/* Takes any record but a repeat. */
void inventory_add(struct inventory *inventory, const struct record *record);
void inventory_add_event(struct inventory *inventory, uint64_t ticks);

/* For the end of each capture. */
void inventory_close(struct inventory *inventory, const struct capture *capture);
void inventory_free(struct inventory *inventory);

/* "Instruments recording of NAME". */
const char *inventory_title(const struct inventory *inventory);
void inventory_show(struct page *page, const struct inventory *inventory);

/* For an array of the `check`, `app` and `device` records of kdt-tap. */
void inventory_show_listed(struct page *page, const json_t *listed);

#endif
