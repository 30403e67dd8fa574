/* Starting other programs. */
#ifndef STOKER_BASE_PROCESS_H
#define STOKER_BASE_PROCESS_H

#include <sys/types.h>

#include "engine/base/memory.h"

/*
 * Starts a program in a new session, so that Ctrl-C in the terminal does not reach it. It has no
 * input and the default signal handling, and its stdout and stderr go to `output`. A name with no
 * slash is looked up on the PATH. Returns 0, or an errno value.
 */
int process_start(pid_t *pid, const char *program, const char *const *words,
                  char *const *environment, int output);
/* The same, with the descriptor `input` as its standard input. */
int process_start_reading(pid_t *pid, const char *program, const char *const *words,
                          char *const *environment, int input, int output);
/* Returns a descriptor from which `text` can be read, or -1. Close it afterwards. */
int process_input(const char *text);
/*
 * Like process_start, but the child inherits the descriptors that this process was started with, as
 * a shell's child would, and also `descriptors`. The child starts in this process group with every
 * signal blocked, and must leave the group itself.
 */
int process_start_sharing(pid_t *pid, const char *program, const char *const *words,
                          char *const *environment, const int *descriptors, size_t count);

/* Runs a program as process_start does, and appends all that it prints to `output`. A status other
 * than 0 is a failure. `environment` is NULL if there was no memory for it. */
bool process_output(const char *const *words, char *const *environment, Buffer *output,
                    Error *error);

/*
 * Returns this process's environment with `values` added or overriding. `values` holds
 * NUL-terminated NAME=VALUE strings, end to end. The result is an array to free() that borrows the
 * strings, or NULL.
 */
char **process_environment(const Buffer *values);

#endif
