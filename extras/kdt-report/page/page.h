/* What a report is written on. Its content is worded once; a style gives it a format's look. */
#ifndef KDT_REPORT_PAGE_H
#define KDT_REPORT_PAGE_H

#include <stdbool.h>
#include <stddef.h>

#include "common/base/buf.h"
#include "extras/kdt-report/text/tone.h"

enum {
	MAX_COLUMNS = 12,
	MAX_TICKS = 6,
};

enum shape_kind {
	SHAPE_BAR,
	SHAPE_SOFT_BAR, /* a second kind of time: off the CPU, in the background */
	SHAPE_PARTIAL_BAR,
	SHAPE_LOSS,
	SHAPE_INTERVAL,
	SHAPE_ZERO,
	SHAPE_LIMIT,
	SHAPE_ESTIMATE,
	SHAPE_MEDIAN,
	SHAPE_RUN,
	SHAPE_DOUBTFUL_RUN,
	SHAPE_KIND_COUNT,
};

struct shape {
	enum shape_kind kind;
	double from, to;
};

struct axis {
	double from, to;
};

/* The distance between ticks: 1, 2 or 5 times a power of ten. */
double axis_step(struct axis axis);

struct row {
	enum tone tone;
	bool heading; /* its one cell names the rows below */
	const char *cells[MAX_COLUMNS];
	const char *target; /* what it stands for in the figure of its section, or NULL */
	struct shape *shapes;
	size_t shape_count, shape_capacity;
	struct axis axis; /* the least that holds the shapes */
};

/* The first character of a column's title gives its kind. */
#define COLUMN_LEFT '<'
#define COLUMN_RIGHT '>'
#define COLUMN_FIGURE '#'
#define COLUMN_NOTE '~'

/* Phrases and small figures, before any format is chosen. A column with nothing in it is not shown.
 * Rows share one axis, unless `unit` is NULL. */
struct table {
	const char *titles[MAX_COLUMNS];
	const char *unit;
	struct axis axis; /* grows to hold every shape; starts at 0 unless `floating` */
	bool floating;
	bool rigid;  /* its rows make no sense when folded, so a narrow screen scrolls it */
	bool pinned; /* of a rigid one: its first two columns stay in sight meanwhile */
	struct row *rows;
	size_t count, capacity;
};

/* Adds a row of cells, any of them NULL. A figure has a cell too, which replaces its shapes. */
#define table_row(table, tone, ...) \
	table_add(table, tone, (const char *const[MAX_COLUMNS]){ __VA_ARGS__ })
struct row *table_add(struct table *table, enum tone tone, const char *const cells[MAX_COLUMNS]);
void table_heading(struct table *table, const char *text);

/* Says how many of `count` rows are left out, if any are. */
void table_more(struct table *table, size_t count);

/* Adds a shape to the last row. */
void table_shape(struct table *table, enum shape_kind kind, double from, double to);
void table_point(struct table *table, enum shape_kind kind, double at);

bool table_shows(const struct table *table, size_t column);

/* Where a value lies in a row's figure, from 0 to 1. */
double table_place(const struct table *table, const struct row *row, double value);

/* A history as a chart: a value at each point, and the levels between its changes. */
struct plot_point {
	const char *at;
	double value, level; /* NAN if unknown */
	const char *change;  /* its size, if a new level begins here; else NULL */
	bool worse;          /* of a change */
	const char *version; /* if one begins here; else NULL */
};

/* At least one value is known. The scale spans the values, and need not start at 0. */
struct plot {
	const struct plot_point *points;
	size_t count;
	const char *unit;
	const char *title, *result; /* for page_plots; the second may be NULL */
	enum tone tone;
};

struct axis plot_range(const struct plot *plot);

/* From 0 at the top to 1 at the bottom. */
double plot_depth(struct axis range, double value);

struct page;

/* Every text is a phrase, or a literal. */
struct page_style {
	void (*title)(struct page *page, const char *text);
	/* A section's title, its result in a few words, and details. The last two may be NULL. */
	void (*open)(struct page *page, const char *title, const char *result, enum tone tone,
	             const char *details);
	void (*subheading)(struct page *page, const char *text);
	void (*line)(struct page *page, const char *label, enum tone tone, const char *text);
	void (*table)(struct page *page, const struct table *table);
	void (*plot)(struct page *page, const struct plot *plot);
	const char *close;
};
extern const struct page_style page_text, page_markdown, page_html;

struct page {
	const struct page_style *style;
	struct buf text;
	size_t columns; /* that text should keep within; 0 for no limit */
	bool all;       /* phases that do not apply are shown too */
	bool colour;    /* with a terminal's escape sequences */
	bool unicode;   /* figures may use more than ASCII */
	bool graphic;   /* figures are finer than characters */
	bool folded;    /* a section starts closed, where it can */
	bool scripted;  /* something on it needs the scripts */
};

void page_title(struct page *page, const char *text);
void page_open(struct page *page, const char *title, const char *result, enum tone tone,
               const char *details);
void page_subheading(struct page *page, const char *text);

/* A NULL text gives no line; `label` may be NULL. */
void page_line(struct page *page, const char *label, enum tone tone, const char *text);

/* Writes the table, unless it has no rows, and frees it. */
void page_table(struct page *page, struct table *table);
void page_plot(struct page *page, const struct plot *plot);

/* On a graphic page: a grid of small charts. A plot may lack values. */
void page_plots(struct page *page, const struct plot *plots, size_t count);

/* A phrase of at most `width` characters. Each is the value of its stretch that lies furthest out.
 */
const char *plot_sparkline(const struct plot *plot, size_t width, bool unicode);

/* A section that is one table. Nothing is written if that has no rows. */
void page_table_section(struct page *page, const char *title, const char *result, enum tone tone,
                        struct table *table);
void page_close(struct page *page);

/* Moves what has been written to stdout. */
void page_flush(struct page *page);

/* Text as a web page must have it, in an element or in an attribute. It may be NULL. */
void html_text(struct buf *to, const char *text);

/* A phrase as a JSON string that is safe inside an element; null for NULL. */
void html_json(struct buf *to, const char *text);

/* On a graphic page: between these two comes the JSON that the script of `kind` draws. */
void page_begin_figure(struct page *page, const char *kind);
void page_end_figure(struct page *page);

#endif
