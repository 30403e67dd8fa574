/* Host memory: checked arrays, a growing byte buffer, and an arena. */
#ifndef STOKER_BASE_MEMORY_H
#define STOKER_BASE_MEMORY_H

#include <stddef.h>

#include "engine/base/error.h"

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define CLAMP(value, low, high) MAX(low, MIN(value, high))
#define CEIL_DIV(value, by) (((value) + (by)-1) / (by))

/* Returns a zeroed array to free(). On failure it returns NULL, and `error` gives the size. */
void *memory_array(size_t count, size_t size, Error *error);

enum { HUGE_PAGE = 2 << 20 };
/*
 * Asks for huge pages. Small pages cost a page-table walk every 4 kB, which is slow in a virtual
 * machine.
 */
void memory_prefer_huge_pages(void *memory, size_t bytes);

/*
 * Zeroes allocated memory, and gives its whole pages back to the system until they are next
 * written.
 */
void memory_vacate(void *memory, size_t bytes);

/* Makes room for `needed` items in the malloc'ed array whose pointer is at `array`. */
bool memory_reserve(void *array, size_t *capacity, size_t needed, size_t size);
#define RESERVE(array, capacity, needed) \
    memory_reserve(&(array), &(capacity), needed, sizeof *(array))

/*
 * A growing array of bytes, always followed by a NUL. Start from {0}. After a failed allocation
 * every append does nothing, so a caller checks `failed` once, at the end.
 */
typedef struct Buffer {
    char *data;
    size_t length, capacity;
    bool failed;
} Buffer;

/* Lengthens the buffer by `length` bytes, and returns the new, uninitialised part. */
char *buffer_extend(Buffer *buffer, size_t length);
void buffer_append(Buffer *buffer, const void *bytes, size_t length);
void buffer_add(Buffer *buffer, const char *text);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_truncate(Buffer *buffer, size_t length);
void buffer_free(Buffer *buffer);

/* An allocator for many small objects with one lifetime. Start from {0}. */
typedef struct Arena {
    struct ArenaBlock *first, *current;
} Arena;

/* Zeroed and aligned for any type; NULL when memory is out. */
void *arena_alloc(Arena *arena, size_t count, size_t size);
char *arena_string(Arena *arena, const char *text);
/* Drops the objects but keeps the memory, so repeating the same requests does not call malloc. */
void arena_reset(Arena *arena);
void arena_free(Arena *arena);

#endif
