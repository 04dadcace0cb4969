#include "kdt-tap/link/stream.h"

bool stream_read_all(struct stream *stream, void *to, size_t size, struct deadline deadline,
                     struct fault *fault)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = stream->read(stream, (char *)to + done, size - done, deadline, fault);
		if (n <= 0)
			return n == 0 && deadline_fault(deadline, fault);
		done += (size_t)n;
	}
	return true;
}

bool stream_lost(const char *why, struct fault *fault)
{
	return fault_set(fault, FAULT_DISCONNECTED,
	                 "the connection was lost (%s); check the cable and the phone",
	                 why ? why : "closed by the other side");
}

void stream_close(struct stream *stream)
{
	if (stream)
		stream->close(stream);
}
