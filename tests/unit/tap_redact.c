/* tap_redact HOST TEXT...: prints each text as --check would. */
#include <stdio.h>

#include "kdt-tap/check/check.h"

int main(int argc, char *argv[])
{
	char line[256];
	for (int i = 2; i < argc; i++) {
		redact(line, sizeof line, argv[i], &(struct private_name){ argv[1], "<address>" },
		       1);
		puts(line);
	}
	return argc > 2 ? 0 : 2;
}
