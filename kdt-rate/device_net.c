/* Network rates of the whole device: each second's traffic by interface, less the capture's own. */
#include <arpa/inet.h>
#include <math.h>
#include <stdio.h>
#include <sys/socket.h>

#include "common/base/alloc.h"
#include "common/base/base64.h"
#include "kdt-rate/rate.h"

/* Where a flow is counted: under the index of its interface, from 1 to 63, or one of these. */
enum {
	INTERFACE_UNKNOWN = 0,
	INTERFACE_COUNT = 64,
	INTERFACE_OWN = INTERFACE_COUNT, /* the capture's own traffic */
	INTERFACE_DOUBTFUL,              /* it may be that, or excluded */
	INTERFACE_PLACES,
};

/* The messages, each [KIND, [fields]]. */
enum {
	KIND_INTERFACE,
	KIND_CONNECTION,
	KIND_UPDATE,
	CONNECTION_LOCAL = 0,
	CONNECTION_REMOTE,
	CONNECTION_INTERFACE,
	CONNECTION_SERIAL = 6,
	CONNECTION_FIELDS = 8,
	UPDATE_RX_PACKETS = 0,
	UPDATE_RX_BYTES,
	UPDATE_TX_PACKETS,
	UPDATE_TX_BYTES,
	UPDATE_SERIAL = 9,
	UPDATE_SLOT,
	UPDATE_FIELDS,
	SLOT_HISTORY = -1,
};

enum {
	DARWIN_INET = 2,
	DARWIN_INET6 = 30,
	UNIQUE_LOCAL = 0xfd, /* the first byte of every tunnel's addresses */
};

/* An IPv4 address is held in its IPv6 form, so that the two spellings are equal. */
struct flow_end {
	bool known;
	uint8_t address[16];
	uint64_t port;
};

static const struct flow_end ipv4 = { true, { [10] = 0xff, 0xff }, 0 };

static struct flow_end from_sockaddr(const json_t *data)
{
	const char *text = field_text(data, "base64");
	struct flow_end end = { 0 };
	AUTO_FREE struct buf bytes = { 0 };
	if (text && base64_decode(&bytes, text, strlen(text))) {
		if (bytes.size >= 8 && bytes.data[1] == DARWIN_INET) {
			end = ipv4;
			memcpy(end.address + 12, bytes.data + 4, 4);
		} else if (bytes.size >= 24 && bytes.data[1] == DARWIN_INET6) {
			end.known = true;
			memcpy(end.address, bytes.data + 8, 16);
		}
	}
	if (end.known)
		end.port = get_be(bytes.data + 2, 2);
	return end;
}

static bool has_address(const struct flow_end *end, const char *text)
{
	struct flow_end given = ipv4;
	return end->known && text &&
	       (inet_pton(AF_INET, text, given.address + 12) == 1 ||
	        inet_pton(AF_INET6, text, given.address) == 1) &&
	       memcmp(end->address, given.address, sizeof given.address) == 0;
}

static bool is_carrier(const json_t *link, const struct flow_end *remote)
{
	const json_t *ports = json_object_get(link, "carrierPorts");
	uint64_t port;
	for (size_t i = 0; i < json_array_size(ports); i++)
		if (value_u64(json_array_get(ports, i), &port) && port == remote->port)
			return has_address(remote, field_text(link, "carrierAddress"));
	return false;
}

/* What the `capture` record says of a link whose traffic the phone counts; or NULL. */
static const json_t *link_of(const json_t *capture)
{
	const json_t *link = json_object_get(capture, "tunnel");
	link = json_is_object(link) ? link : json_object_get(capture, "wifi");
	return json_is_object(link) ? link : NULL;
}

static uint8_t place_of_connection(const json_t *capture, const json_t *fields)
{
	const json_t *link = link_of(capture);
	const char *device = field_text(link, "deviceAddress");
	struct flow_end near = from_sockaddr(json_array_get(fields, CONNECTION_LOCAL));
	struct flow_end far = from_sockaddr(json_array_get(fields, CONNECTION_REMOTE));
	uint64_t index = INTERFACE_UNKNOWN;
	if (has_address(&near, device) || has_address(&far, device) || is_carrier(link, &far))
		return INTERFACE_OWN;
	if (link && !near.known && !far.known)
		return INTERFACE_DOUBTFUL;
	/* The record that would have named the tunnel is lost. */
	if (link == NULL && field_text(capture, "captureId") == NULL &&
	    near.address[0] == UNIQUE_LOCAL && far.address[0] == UNIQUE_LOCAL)
		return INTERFACE_DOUBTFUL;
	value_u64(json_array_get(fields, CONNECTION_INTERFACE), &index);
	return index < INTERFACE_COUNT ? (uint8_t)index : INTERFACE_UNKNOWN;
}

static const struct slot_direction {
	struct metric metric;
	size_t packets, bytes;
} directions[] = {
	{ { "net.send", NULL, false }, UPDATE_TX_PACKETS, UPDATE_TX_BYTES },
	{ { "net.receive", NULL, false }, UPDATE_RX_PACKETS, UPDATE_RX_BYTES },
};

struct interface {
	char *name; /* NULL until the device gives it */
	bool excluded;
};

struct slot_sum {
	int64_t bytes;
	json_t *sentinel; /* the first update whose count was none */
};

struct slot {
	int64_t number, skipped;
	bool beside_drop;
	uint64_t rejected; /* messages of unknown shape while it was open */
	uint64_t updates[INTERFACE_PLACES];
	struct slot_sum sums[INTERFACE_PLACES][COUNT_OF(directions)];
};

#define FORMULA "slot-sum-rate"

static bool add_bytes(int64_t *sum, int64_t bytes)
{
	if (bytes > INT64_MAX - *sum)
		return false;
	*sum += bytes;
	return true;
}

/* Adds an update message, [2, [fields]]. */
static void slot_add(struct slot *slot, size_t interface, json_t *message)
{
	const json_t *fields = json_array_get(message, 1);
	slot->updates[interface]++;
	for (size_t i = 0; i < COUNT_OF(directions); i++) {
		struct slot_sum *sum = &slot->sums[interface][i];
		int64_t packets = count_read(json_array_get(fields, directions[i].packets));
		int64_t bytes = count_read(json_array_get(fields, directions[i].bytes));
		bool good = packets >= 0 && bytes >= 0 && add_bytes(&sum->bytes, bytes);
		if (!good && sum->sentinel == NULL)
			sum->sentinel = json_incref(message);
	}
}

struct slot_total {
	int64_t bytes;
	uint64_t updates;
	bool unknowable;
	json_t *raw, *by_interface;
};

/* Two indexes may have had one name, and are then one interface. */
static void add_share(json_t *shares, const struct interface *interfaces, size_t index,
                      const struct slot_sum *sum)
{
	char number[16];
	snprintf(number, sizeof number, "#%zu", index);
	const char *name = interfaces[index].name       ? interfaces[index].name
	                   : index == INTERFACE_UNKNOWN ? "unknown"
	                                                : number;
	const json_t *earlier = json_object_get(shares, name);
	int64_t bytes = 0;
	bool known = !sum->sentinel && (!earlier || value_i64(earlier, &bytes)) &&
	             add_bytes(&bytes, sum->bytes);
	json_object_set_new(shares, name, known ? count_json(bytes) : json_null());
}

static struct slot_total add_up(const struct slot *slot, const struct interface *interfaces,
                                size_t direction)
{
	struct slot_total total = { .by_interface = json_object() };
	for (size_t i = 0; i < INTERFACE_COUNT; i++) {
		const struct slot_sum *sum = &slot->sums[i][direction];
		if (slot->updates[i] == 0 || interfaces[i].excluded)
			continue;
		total.updates += slot->updates[i];
		total.unknowable |= sum->sentinel || !add_bytes(&total.bytes, sum->bytes);
		total.raw = total.raw ? total.raw : sum->sentinel;
		add_share(total.by_interface, interfaces, i, sum);
	}
	return total;
}

static struct reading judge(const struct slot *slot, const struct slot_total *total, bool whole)
{
	if (slot->number == SLOT_HISTORY)
		return reading_none(METRIC_HISTORY);
	if (slot->beside_drop)
		return reading_none(METRIC_DROP);
	if (!whole)
		return reading_none(METRIC_UNFINISHED_SLOT);
	if (slot->updates[INTERFACE_DOUBTFUL])
		return reading_none(METRIC_UNKNOWN_FLOW);
	if (total->unknowable)
		return reading_none(METRIC_BAD_COUNT);
	return reading_of((double)total->bytes);
}

/* The metric of one direction. A slot that is not `whole` may have had more to come. */
static json_t *slot_metric(const struct slot *slot, const struct interface *interfaces,
                           size_t direction, bool whole)
{
	struct slot_total total = add_up(slot, interfaces, direction);
	json_t *metric = metric_new(&directions[direction].metric, SOURCE_DEVICE_NET, "device",
	                            FORMULA, judge(slot, &total, whole));
	record_add(metric, "{so? si sI sI so so sO*}", "rawDelta",
	           total.unknowable ? NULL : count_json(total.bytes), "windowSeconds", 1, "slot",
	           (json_int_t)slot->number, "skippedSlots", (json_int_t)slot->skipped,
	           "byInterface", total.by_interface, "updates", record_u64(total.updates), "raw",
	           total.raw);
	if (slot->rejected)
		json_object_set_new(metric, "rejectedMessages", record_u64(slot->rejected));
	return metric;
}

struct device_net {
	struct rate *rate;

	struct interface interfaces[INTERFACE_PLACES];
	struct recent flows; /* serial to a byte: its index in `interfaces` */
	enum {
		DEVICE_QUIET,
		DEVICE_ANNOUNCED, /* flows have been described, and no slot is open */
		DEVICE_COUNTING,
	} state;
	json_t *first, *last; /* the samples that began and last added to this state */
	json_t *scene;        /* in force at `first` */
	bool has_timer, has_tick;
	double timer_start, last_tick;
	struct slot slot;
	bool had_loss;     /* so a flow may have been described unseen */
	bool started;      /* the source's start was seen, so slots count from the first */
	bool has_number;   /* a slot has been opened since */
	int64_t number;    /* the highest of them */
	bool follows_drop; /* and no update has come since */
};

#define TIMER_SECONDS 1.5
/* Ticks come twice a second. A longer silence means that the host itself stood still. */
#define MAX_TICK_SECONDS 1.25

static void publish(struct device_net *net, const char *closed_by, bool whole)
{
	struct capture *capture = net->rate->capture;
	struct slot *slot = &net->slot;
	bool counting = net->state == DEVICE_COUNTING;
	bool sound = counting && whole && !slot->beside_drop && !slot->updates[INTERFACE_DOUBTFUL];
	if (net->state == DEVICE_QUIET)
		return;
	for (size_t i = 0; i < COUNT_OF(directions); i++) {
		const struct slot_sum *own = &slot->sums[INTERFACE_OWN][i];
		json_t *metric =
			counting ? slot_metric(slot, net->interfaces, i, whole)
				 : metric_new(&directions[i].metric, SOURCE_DEVICE_NET, "device",
		                              FORMULA, reading_none(METRIC_NO_UPDATE));
		if (!counting)
			record_add(metric, "{sn sn sn sn sn si}", "rawDelta", "windowSeconds",
			           "slot", "skippedSlots", "byInterface", "updates", 0);
		record_add(metric, "{ss so so}", "closedBy", closed_by, "closedAtMono",
		           record_real(capture->has_host_mono ? capture->host_mono : NAN),
		           "lastSeq", field_ref(net->last, "seq"));
		if (link_of(capture->record))
			record_add(metric, "{so?}", "ownBytes",
			           sound && !own->sentinel ? count_json(own->bytes) : NULL);
		metric_emit_in(capture, net->scene, sample_stamp(net->first, metric));
		for (size_t place = 0; place < INTERFACE_PLACES; place++)
			json_decref(slot->sums[place][i].sentinel);
	}
	*slot = (struct slot){ 0 };
	net->state = DEVICE_QUIET;
}

static void keep(json_t **place, json_t *sample)
{
	json_decref(*place);
	*place = json_incref(sample);
}

static void begin(struct device_net *net, json_t *sample)
{
	keep(&net->first, sample);
	keep(&net->scene, capture_scene(net->rate->capture, sample));
	net->has_timer = field_real(sample, "hostMono", &net->timer_start);
	/* After a time that was too high, the timer would have run out before it began. */
	net->timer_start = fmax(net->timer_start, net->rate->capture->host_mono);
}

static void announce(struct device_net *net, json_t *sample)
{
	if (net->state == DEVICE_COUNTING)
		return;
	if (net->state == DEVICE_QUIET)
		begin(net, sample);
	keep(&net->last, sample);
	net->state = DEVICE_ANNOUNCED;
}

static const char *take_interface(struct device_net *net, json_t *sample, const json_t *fields)
{
	const char *name = json_string_value(json_array_get(fields, 1));
	uint64_t index;
	if (json_array_size(fields) != 2 || !value_u64(json_array_get(fields, 0), &index))
		return "the interface message is not an index and a name";
	if (name && index != INTERFACE_UNKNOWN && index < INTERFACE_COUNT) {
		free(net->interfaces[index].name);
		net->interfaces[index] =
			(struct interface){ xstrdup(name),
			                    json_object_get(net->rate->excluded, name) };
	}
	announce(net, sample);
	return NULL;
}

static const char *take_connection(struct device_net *net, json_t *sample, const json_t *fields)
{
	uint64_t serial;
	if (json_array_size(fields) != CONNECTION_FIELDS ||
	    !value_u64(json_array_get(fields, CONNECTION_SERIAL), &serial))
		return "the connection message does not have 8 fields with a serial";
	*(uint8_t *)recent_obtain(&net->flows, serial, 1) =
		place_of_connection(net->rate->capture->record, fields);
	announce(net, sample);
	return NULL;
}

static void open_slot(struct device_net *net, json_t *sample, int64_t number)
{
	if (net->state == DEVICE_COUNTING)
		publish(net, "watermark", true);
	net->slot.number = number;
	if (net->has_number)
		net->slot.skipped = number - net->number - 1;
	else if (net->started && number > 0)
		net->slot.skipped = number;
	net->has_number = true;
	net->number = number;
	net->state = DEVICE_COUNTING;
	begin(net, sample);
}

/* After a loss, a flow of which too little is known may be one that must be left out. */
static size_t place_of(struct device_net *net, const json_t *sample, uint64_t serial)
{
	const uint8_t *interface = recent_get(&net->flows, serial);
	size_t place = interface ? *interface : INTERFACE_UNKNOWN;
	const json_t *capture = net->rate->capture->record;
	/* A capture with previousSeq would have named its tunnel, in a record that may be lost. */
	bool may_be_own = interface == NULL &&
	                  (link_of(capture) || (field_text(capture, "captureId") == NULL &&
	                                        json_object_get(sample, "previousSeq")));
	bool may_be_excluded = json_object_size(net->rate->excluded) && place < INTERFACE_COUNT &&
	                       net->interfaces[place].name == NULL;
	return net->had_loss && (may_be_own || may_be_excluded) ? INTERFACE_DOUBTFUL : place;
}

static const char *take_update(struct device_net *net, json_t *sample, json_t *message)
{
	const json_t *fields = json_array_get(message, 1);
	const json_t *slot = json_array_get(fields, UPDATE_SLOT);
	uint64_t serial = UINT64_MAX;
	int64_t number;
	if (json_array_size(fields) != UPDATE_FIELDS)
		return "the update does not have 11 fields";
	for (size_t i = UPDATE_RX_PACKETS; i <= UPDATE_TX_BYTES; i++)
		if (count_read(json_array_get(fields, i)) == COUNT_WRONG)
			return "a count of the update is not a number";
	if (!json_is_number(slot) || !value_i64(slot, &number) || number < SLOT_HISTORY ||
	    number >= (int64_t)EXACT_LIMIT)
		return "the update has no slot";
	value_u64(json_array_get(fields, UPDATE_SERIAL), &serial);
	if (!net->has_number || number > net->number)
		open_slot(net, sample, number);
	else if (number < net->number || net->state != DEVICE_COUNTING)
		return "late update: its slot is already closed";
	slot_add(&net->slot, place_of(net, sample, serial), message);
	net->slot.beside_drop |= net->follows_drop;
	net->follows_drop = false;
	keep(&net->last, sample);
	return NULL;
}

static void take_sample(struct device_net *net, json_t *sample, json_t *message)
{
	json_t *fields = json_array_get(message, 1);
	const char *wrong = "this is not an interface, connection or update message";
	int64_t kind = -1;
	if (json_array_size(message) == 2 && json_is_array(fields))
		value_i64(json_array_get(message, 0), &kind);
	if (kind == KIND_INTERFACE)
		wrong = take_interface(net, sample, fields);
	else if (kind == KIND_CONNECTION)
		wrong = take_connection(net, sample, fields);
	else if (kind == KIND_UPDATE)
		wrong = take_update(net, sample, message);
	if (wrong)
		sample_reject(net->rate->capture, sample, wrong, message);
	net->had_loss |= wrong && (kind == KIND_INTERFACE || kind == KIND_CONNECTION);
	net->slot.rejected += wrong && net->state == DEVICE_COUNTING;
}

/* Stops, and forgets all, since slots and serials begin again with each start. */
static void device_net_reset(struct device_net *net, bool started)
{
	publish(net, "end", false);
	for (size_t i = 0; i < INTERFACE_COUNT; i++)
		free(net->interfaces[i].name);
	recent_clear(&net->flows);
	json_decref(net->first);
	json_decref(net->last);
	json_decref(net->scene);
	*net = (struct device_net){ .rate = net->rate,
		                    .has_tick = started && net->has_tick,
		                    .last_tick = net->last_tick,
		                    .started = started };
}

/* What the phone sent while the host stood still is yet to be read, so the timer begins again. */
static void run_timer(struct device_net *net, const struct record *record)
{
	double now = net->rate->capture->host_mono;
	if (net->has_tick && now - net->last_tick > MAX_TICK_SECONDS)
		net->timer_start = now;
	if (record->type == RECORD_TICK) {
		net->has_tick = net->rate->capture->has_host_mono;
		net->last_tick = now;
	}
	if (!net->has_timer || sample_window(net->timer_start, now) < TIMER_SECONDS)
		return;
	net->slot.beside_drop |=
		net->state == DEVICE_COUNTING && net->rate->sequences[SOURCE_DEVICE_NET].in_doubt;
	publish(net, "timer", true);
}

static void device_net_step(void *state, enum sequence_step step, const struct record *record)
{
	struct device_net *net = state;
	if (step == SEQUENCE_LOSS || step == SEQUENCE_AFTER_LOSS) {
		net->slot.beside_drop = net->state == DEVICE_COUNTING;
		net->follows_drop = net->had_loss = true;
	}
	run_timer(net, record);
	if (step == SEQUENCE_START)
		device_net_reset(net, true);
	if (step == SEQUENCE_STOP)
		publish(net, "end", false);
	json_auto_t *message = sequence_has_sample(step) ? sample_value(record) : NULL;
	if (message)
		take_sample(net, record->json, message);
}

static void finish(void *state)
{
	device_net_reset(state, false);
}

const struct rate_reader reader_DEVICE_NET = { sizeof(struct device_net), .has_timer = true,
	                                       .step = device_net_step, .finish = finish };
