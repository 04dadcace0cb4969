/* Buffered input that flushes stdout before it blocks, and honours a request to stop. */
#ifndef KDT_READER_H
#define KDT_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader {
	char *at, *end; /* the unread bytes; NULs follow them, as slack for scanners */
	char *data;
	size_t capacity;
	uint64_t total; /* bytes read so far */
	int fd;
	bool regular, piped, ended;
	bool failed;         /* it was an error that ended the input */
	bool stopped;        /* it was a signal that ended the input */
	double give_up_time; /* after a signal; 0 before */
	/* If set, called before each wait and every quarter second of it. For displays only. */
	void (*idle)(void *context);
	void *context; /* of `idle` and `unpack` */
	/* If set, the bytes come from `packed` through this, which returns 0 at their end. */
	size_t (*unpack)(void *context, struct reader *packed, char *to, size_t capacity);
	struct reader *packed;
	uint64_t file_size;                  /* 0 unless it is regular */
	bool shows_progress, progress_shown; /* the share that has been read, on stderr */
};

/* "-" is stdin. Failure is reported. */
bool reader_open(struct reader *reader, const char *path);

/* A reader of what `unpack` makes of another's bytes. Close it before that one. */
void reader_open_packed(struct reader *reader, struct reader *packed,
                        size_t (*unpack)(void *, struct reader *, char *, size_t));
void reader_close(struct reader *reader);

/* Adds some bytes, and may move the unread ones. False at the end of input. */
bool reader_more(struct reader *reader);

static inline size_t reader_size(const struct reader *reader)
{
	return (size_t)(reader->end - reader->at);
}

/* Reads until `size` bytes are unread. False if the input ends first. */
bool reader_need(struct reader *reader, size_t size);

static inline uint64_t reader_offset(const struct reader *reader)
{
	return reader->total - reader_size(reader);
}

#endif
