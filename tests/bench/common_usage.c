/*
 * common_usage FILE COMMAND...: appends the command's CPU seconds and peak KiB to FILE. A child
 * inherits its parent's peak, so the parent has to be as small as this.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char *argv[])
{
	struct rusage usage;
	int status;
	pid_t child = argc > 2 ? fork() : -1;
	if (child == 0) {
		execvp(argv[2], argv + 2);
		perror(argv[2]);
		_exit(127);
	}
	if (child < 0 || wait4(child, &status, 0, &usage) < 0)
		return 127;
#ifdef __APPLE__
	usage.ru_maxrss /= 1024;
#endif
	FILE *file = fopen(argv[1], "a");
	if (file == NULL)
		return 127;
	fprintf(file, "%f %ld\n",
	        (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	                (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
	        usage.ru_maxrss);
	return fclose(file) == 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 127;
}
