/* Failures with an outside cause: a kind, and a one-line message that callers can extend. */
#ifndef STOKER_BASE_ERROR_H
#define STOKER_BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* Marks a function that GPU kernels call too. */
#ifdef __CUDACC__
#define ANY_DEVICE __host__ __device__
#else
#define ANY_DEVICE
#endif
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/*
 * The values are the program's exit statuses. `stoker run` passes on the script's own status, up to
 * 255.
 */
typedef enum ErrorKind {
    ERROR_NONE = 0,
    ERROR_FAILED = 1,       /* the work itself went wrong: memory, disk, a diverged model */
    ERROR_INPUT = 2,        /* bad usage, recipe or data */
    ERROR_CANNOT_RUN = 126, /* 126 and 127 mean what they do in a shell */
    ERROR_NOT_FOUND = 127,
    ERROR_HIGHEST = 255,
} ErrorKind;

typedef struct Error {
    ErrorKind kind;
    char message[1024]; /* one line of UTF-8 with no control codes, and secrets masked */
} Error;

void error_set(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "context: " before the message. */
void error_add_context(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool error_false(void)
{
    return false;
}

/*
 * These record a failure and evaluate to false, so that a function can end in
 * `return error_input(...)`. They are macros so that the compiler and the analyzer see the value.
 */
#define error_input(error, ...) (error_set(error, ERROR_INPUT, __VA_ARGS__), error_false())
#define error_failed(error, ...) (error_set(error, ERROR_FAILED, __VA_ARGS__), error_false())
#define error_memory(error) error_failed(error, "out of memory")
#define error_within(error, ...) (error_add_context(error, __VA_ARGS__), error_false())

#endif
