/* Integers in wire order, at any alignment. */
#ifndef KDT_BYTES_H
#define KDT_BYTES_H

#include <stddef.h>
#include <stdint.h>

static inline uint16_t le16(const void *at)
{
	const uint8_t *p = at;
	return (uint16_t)(p[0] | p[1] << 8);
}

static inline uint32_t le32(const void *at)
{
	const uint8_t *p = at;
	return (uint32_t)p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
}

static inline uint64_t le64(const void *at)
{
	return le32(at) | (uint64_t)le32((const uint8_t *)at + 4) << 32;
}

/* `size` is 1 to 8 bytes in these three. */
static inline uint64_t get_be(const void *at, size_t size)
{
	uint64_t value = 0;
	for (size_t i = 0; i < size; i++)
		value = value << 8 | ((const uint8_t *)at)[i];
	return value;
}

static inline void put_be(void *at, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)at)[size - 1 - i] = (uint8_t)(value >> (8 * i));
}

static inline void put_le(void *at, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)at)[i] = (uint8_t)(value >> (8 * i));
}

#endif
