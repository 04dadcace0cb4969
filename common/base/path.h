/* Paths as text. No I/O. */
#ifndef KDT_PATH_H
#define KDT_PATH_H

#include <string.h>

/* What follows the last slash. NULL gives NULL. */
static inline const char *path_last_part(const char *path)
{
	const char *slash = path ? strrchr(path, '/') : NULL;
	return slash ? slash + 1 : path;
}

/* On a phone /var is a link to /private/var, and one process list spells it both ways. */
static inline const char *path_without_private(const char *path)
{
	return strncmp(path, "/private/", strlen("/private/")) == 0 ? path + strlen("/private")
	                                                            : path;
}

/*
 * Of an image that is part of Apple's system, its path from the system's root: a Simulator, a
 * cryptex and Xcode's DeviceSupport have roots of their own. NULL for any other.
 */
static inline const char *path_in_system(const char *path)
{
	static const char *const folders[] = { "/System/", "/usr/lib/", "/usr/libexec/",
		                               "/Developer/", "/Library/Apple/" };
	static const char *const roots[] = { "/RuntimeRoot/", "/Cryptexes/OS/", "/Symbols/" };
	for (size_t i = 0; i < sizeof roots / sizeof *roots; i++)
		if (strstr(path, roots[i]))
			path = strstr(path, roots[i]) + strlen(roots[i]) - 1;
	/* Users' files lie under /System/Volumes/Data too. */
	if (strncmp(path, "/System/Volumes/", strlen("/System/Volumes/")) == 0)
		return NULL;
	for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
		if (strncmp(path, folders[i], strlen(folders[i])) == 0)
			return path;
	return NULL;
}

#endif
