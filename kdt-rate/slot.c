#include "kdt-rate/slot.h"

#include <stdio.h>

#include "common/ndjson/field.h"
#include "common/schema/metric.h"
#include "common/schema/record.h"
#include "kdt-rate/count.h"

#define FORMULA "slot-sum-rate"

enum {
	UPDATE_RX_PACKETS,
	UPDATE_RX_BYTES,
	UPDATE_TX_PACKETS,
	UPDATE_TX_BYTES,
	UPDATE_SERIAL = 9,
	UPDATE_SLOT,
	UPDATE_FIELDS,
};

static const struct direction {
	struct metric metric;
	size_t packets, bytes;
} directions[SLOT_DIRECTIONS] = {
	{ { "net.send", NULL, false }, UPDATE_TX_PACKETS, UPDATE_TX_BYTES },
	{ { "net.receive", NULL, false }, UPDATE_RX_PACKETS, UPDATE_RX_BYTES },
};

const char *update_read(const json_t *fields, uint64_t *serial, int64_t *slot)
{
	const json_t *number = json_array_get(fields, UPDATE_SLOT);
	if (json_array_size(fields) != UPDATE_FIELDS)
		return "the update does not have 11 fields";
	for (size_t i = UPDATE_RX_PACKETS; i <= UPDATE_TX_BYTES; i++)
		if (count_read(json_array_get(fields, i)).state == COUNT_WRONG)
			return "a count of the update is not a number";
	if (!json_is_number(number) || !value_i64(number, slot) || *slot < SLOT_HISTORY ||
	    *slot >= (int64_t)EXACT_LIMIT)
		return "the update has no slot";
	if (!value_u64(json_array_get(fields, UPDATE_SERIAL), serial))
		*serial = UINT64_MAX;
	return NULL;
}

static bool add_bytes(int64_t *sum, int64_t bytes)
{
	if (bytes > INT64_MAX - *sum)
		return false;
	*sum += bytes;
	return true;
}

void slot_add(struct slot *slot, size_t interface, json_t *message)
{
	const json_t *fields = json_array_get(message, 1);
	slot->updates[interface]++;
	for (size_t i = 0; i < SLOT_DIRECTIONS; i++) {
		struct slot_sum *sum = &slot->sums[interface][i];
		struct count packets = count_read(json_array_get(fields, directions[i].packets));
		struct count bytes = count_read(json_array_get(fields, directions[i].bytes));
		bool good = packets.state == COUNT_GOOD && bytes.state == COUNT_GOOD &&
		            add_bytes(&sum->bytes, bytes.value);
		if (!good && sum->sentinel == NULL)
			sum->sentinel = json_incref(message);
	}
}

struct total {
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

static struct total add_up(const struct slot *slot, const struct interface *interfaces,
                           size_t direction)
{
	struct total total = { .by_interface = json_object() };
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

static struct reading judge(const struct slot *slot, const struct total *total, bool whole)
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

json_t *slot_metric(const struct slot *slot, const struct interface *interfaces, size_t direction,
                    bool whole)
{
	struct total total = add_up(slot, interfaces, direction);
	json_t *metric = metric_new(&directions[direction].metric, SOURCE_DEVICE_NET, "device",
	                            FORMULA, judge(slot, &total, whole));
	json_object_update_new(metric,
	                       json_pack("{so? si sI sI so so sO*}", "rawDelta",
	                                 total.unknowable ? NULL : count_json(total.bytes),
	                                 "windowSeconds", 1, "slot", (json_int_t)slot->number,
	                                 "skippedSlots", (json_int_t)slot->skipped, "byInterface",
	                                 total.by_interface, "updates", record_u64(total.updates),
	                                 "raw", total.raw));
	if (slot->rejected)
		json_object_set_new(metric, "rejectedMessages", record_u64(slot->rejected));
	return metric;
}

json_t *slot_own_bytes(const struct slot *slot, size_t direction, bool whole)
{
	const struct slot_sum *sum = &slot->sums[INTERFACE_OWN][direction];
	bool known =
		whole && !slot->beside_drop && !slot->updates[INTERFACE_DOUBTFUL] && !sum->sentinel;
	return known ? count_json(sum->bytes) : json_null();
}

json_t *slot_absent(size_t direction)
{
	json_t *metric = metric_new(&directions[direction].metric, SOURCE_DEVICE_NET, "device",
	                            FORMULA, reading_none(METRIC_NO_UPDATE));
	json_object_update_new(metric,
	                       json_pack("{sn sn sn sn sn si}", "rawDelta", "windowSeconds", "slot",
	                                 "skippedSlots", "byInterface", "updates", 0));
	return metric;
}

void slot_clear(struct slot *slot)
{
	for (size_t i = 0; i < INTERFACE_PLACES; i++)
		for (size_t direction = 0; direction < SLOT_DIRECTIONS; direction++)
			json_decref(slot->sums[i][direction].sentinel);
	*slot = (struct slot){ 0 };
}
