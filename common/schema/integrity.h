/*
 * What is wrong with the input, said once on stderr and then kept in the stream, so that every
 * later stage knows it too: a `rejected` for each damaged line, a `gap` where that was inside a
 * trace, and an `end` for a capture that lacks one.
 */
#ifndef KDT_INTEGRITY_H
#define KDT_INTEGRITY_H

#include "common/schema/event.h"
#include "common/schema/record.h"

/* Where records go. Arguments are borrowed. */
struct sink {
	void *context;
	void (*event)(void *context, const struct event_line *line);
	void (*record)(void *context, const struct record *record);
	const bool *as_text; /* by type, the results that need no `json`; or NULL */
};

enum {
	MAX_UNFINISHED = 8
};

/* With only the first two set, it has seen nothing. */
struct integrity {
	struct sink sink;
	bool decoder; /* raw records are expected, and every capture owes an `end` */

	bool piped;          /* the input is a pipe */
	bool had_capture;    /* later stages hold the state of a capture */
	bool controlled;     /* it is a series of launches */
	bool owes_end;       /* it is open */
	bool may_reconnect;  /* its writer follows a `reconnect` or `restart` with a capture */
	bool ends_damaged;   /* the last line was damaged, and may have been cut */
	bool may_be_cut;     /* the last damaged line is the start of a record */
	bool unreadable;     /* a file could not be opened or read to its end */
	bool in_damage;      /* no record has come since the last damaged line */
	bool quiet;          /* in binary data: damage gets no more messages until a record comes */
	bool told_raw;       /* the missing kdt-decode has been named */
	bool lost_event;     /* the gap for a damaged line is still to be written */
	uint64_t last_ticks; /* of the last event that is not thread 0's */
	uint64_t damaged;    /* lines so far */
	uint64_t cut_lines;  /* those of them that only ended a truncated capture */
	char message[400];   /* about the last damaged line, if it is still to be told */
	struct place message_place;
	struct host_stamp {
		bool known;
		double time, mono;
		uint64_t damaged;
	} stamp;      /* of the open capture's latest record that had both times */
	double began; /* the hostTime of its first line */
	struct unfinished {
		double began, start; /* `start` is by its last record, as the wall clock may step */
	} unfinished[MAX_UNFINISHED]; /* the latest captures that had no `end` */
	size_t unfinished_count;
};

/* Any record but an event. */
void integrity_record(struct integrity *self, const struct record *record);

void integrity_close_gap(struct integrity *self, uint64_t ticks);

static inline void integrity_event(struct integrity *self, const struct event_line *line)
{
	if (line->event.tid) {
		if (self->lost_event)
			integrity_close_gap(self, line->event.ticks);
		self->last_ticks = line->event.ticks;
	}
	self->in_damage = false;
	self->sink.event(self->sink.context, line);
}

/* Text that is no record. */
void integrity_damage(struct integrity *self, const char *why, const char *text, size_t size);

/* A kdebug record whose `field` is not valid. */
void integrity_bad_event(struct integrity *self, json_t *json, const char *field);

/* Gives the `end` that an open capture lacks, or input that stops in mid-record or on a signal. */
void integrity_close_capture(struct integrity *self, bool interrupted);

/* For the end of input: raises the exit status if lines were damaged. */
void integrity_finish(struct integrity *self);

/* What the input was like, whichever stage met the trouble: for results that rest on all of it. */
struct outcome {
	bool damaged; /* some of it could not be read, and was left out */
	bool broken;  /* its last capture failed or is truncated */
	bool stopped; /* a signal ended it early */
};

/* The trouble in one input. A capture that finishes makes up for those before it. { 0 } is none. */
struct trouble {
	enum status status; /* of the failed and truncated captures since the last that finished */
	bool interrupted;
	uint64_t capture;       /* the hash of the id of the latest of those, or 0 */
	uint64_t damaged_lines; /* nothing makes up for these two */
	bool unreadable;
	bool owes_end;           /* later stages have had a bad `end`, and no good one since */
	bool finished_by_signal; /* the last capture was one that Ctrl-C finishes */
};

/*
 * Takes every record. `open` is the `capture` record in force, or NULL. Returns whether later
 * stages need the record, to come to the same outcome.
 */
bool trouble_note(struct trouble *trouble, const struct record *record, const json_t *open);

/* For the end of the input: adds to the outcome, and raises the exit status. */
void trouble_finish(const struct trouble *trouble, bool signalled, struct outcome *outcome);

#endif
