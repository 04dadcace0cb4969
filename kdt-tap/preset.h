/* What the phone is asked to trace: the configuration of the CoreProfile tap. No I/O. */
#ifndef KDT_TAP_PRESET_H
#define KDT_TAP_PRESET_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define PRESET_ALL_CLASSES UINT32_MAX

struct preset {
	const char *name;
	/* Samples of threads also make the phone record its scheduler. */
	enum {
		SAMPLE_NOTHING,
		SAMPLE_THREADS,
		SAMPLE_STACKS
	} sampling;
	bool deferred, timer;
	uint32_t filter[20]; /* ends with 0 */
};

/* Any member may be NULL or 0. */
struct trace_choice {
	const struct preset *preset;
	json_t *classes; /* an array of filter values, beside the preset's own */
	json_t *config;  /* in place of both */
	json_int_t buffer_bytes;
	double interval_ms;
	bool stacks;              /* timer samples of one app, for a preset that has none */
	bool launches, signposts; /* these must be recorded, whatever the preset */
};

/* NULL if there is none. */
const struct preset *preset_named(const char *name);

/* The filter value for a class (8 bits) or a subclass (16 bits). A larger number is itself. */
uint32_t preset_filter(uint32_t number);

/* A new dictionary. With `stacks`, only that process is sampled, or with 0 every one. */
json_t *preset_config(const struct trace_choice *choice, int32_t pid);

#endif
