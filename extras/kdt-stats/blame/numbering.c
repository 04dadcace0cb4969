#include "extras/kdt-stats/blame/numbering.h"

#include <string.h>

#include "common/base/map.h"
#include "common/base/status.h"

#define DIGITS "0123456789"
#define RUST_HASH_BYTES 19

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* "closure #1 in closure #2 in Catalog.load()", "(1) await resume partial function for load()" */
static const char *after_wrapper(const char *name)
{
	static const struct {
		const char *mark, *end;
	} wrappers[] = {
		{ "closure #", " in " },
		{ "$defer #", " in " },
		{ " resume partial function ", "for " },
		{ "invocation function for block", " in " },
		{ "partial apply ", "for " },
	};
	for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
		const char *mark = strstr(name, wrappers[i].mark);
		const char *end = mark ? strstr(mark, wrappers[i].end) : NULL;
		if (end && end[strlen(wrappers[i].end)])
			return end + strlen(wrappers[i].end);
	}
	return NULL;
}

struct parent_name numbering_parent(const char *name)
{
	static const char *const suffixes[] = { " (.", " [clone .", ".cold", ".llvm.", ".__uniq." };
	for (const char *inner; strchr(name, ' ') && (inner = after_wrapper(name)) != NULL;)
		name = inner;
	const char *end = starts_with(name, "__") ? strstr(name + 2, "_block_invoke") : NULL;
	/* "__set_up_block_invoke_2", and "__20-[CartStore restore]_block_invoke.7" */
	if (end && end > name + 2 + strspn(name + 2, DIGITS))
		name += 2 + strspn(name + 2, DIGITS);
	else
		end = name + strlen(name);
	for (size_t i = 0; strchr(name, '.') && i < COUNT_OF(suffixes); i++) {
		const char *suffix = strstr(name, suffixes[i]);
		if (suffix && suffix > name && suffix < end)
			end = suffix;
	}
	/* Rust's names end in a hash, which changes with the compiler and the crate's version. */
	if (end - name > RUST_HASH_BYTES && starts_with(end - RUST_HASH_BYTES, "::h") &&
	    strspn(end - RUST_HASH_BYTES + 3, DIGITS "abcdef") == RUST_HASH_BYTES - 3)
		end -= RUST_HASH_BYTES;
	return (struct parent_name){ name, (size_t)(end - name) };
}

/* C++ has $_1, 'lambda1' and {lambda()#1}; mangled Swift has fU1_, fu1_, TY1_ and TQ1_. */
static bool numbers_follow(const char *name, size_t size)
{
	static const char *const marks[] = { "$_", "'lambda", "#", "." };
	static const char *const swift_marks[] = { "fU", "fu", "TY", "TQ" };
	const char *const *all = name[0] == '$' ? swift_marks : marks;
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (size >= strlen(all[i]) && starts_with(name + size - strlen(all[i]), all[i]))
			return true;
	return false;
}

uint64_t numbering_hash(uint64_t hash, struct parent_name name)
{
	for (size_t at = 0; at < name.size;) {
		size_t plain = strcspn(name.text + at, DIGITS);
		if (plain >= name.size - at)
			return hash_bytes(hash, name.text + at, name.size - at);
		size_t digits = strspn(name.text + at + plain, DIGITS);
		bool dropped = numbers_follow(name.text, at + plain);
		hash = hash_bytes(hash, name.text + at, plain + (dropped ? 0 : digits));
		at += plain + digits;
	}
	return hash;
}

bool numbering_is_callers(const char *name)
{
	static const char *const prefixes[] = {
		"OUTLINED_FUNCTION_",   "outlined ",
		"objc_msgSend$",        "thunk for ",
		"reabstraction thunk",  "block_copy_helper",
		"block_destroy_helper", "objectdestroy",
		"__copy_helper_block",  "__destroy_helper_block",
		"DYLD-STUB$$",          "<deduplicated_symbol>",
	};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}
