#include "engine/base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/number.h"

enum { ARENA_BLOCK_BYTES = 16384 };

typedef struct ArenaBlock {
    struct ArenaBlock *next;
    size_t used, size;
    alignas(max_align_t) char bytes[];
} ArenaBlock;

void *memory_array(size_t count, size_t size, Error *error)
{
    void *array = calloc(MAX(count, 1), MAX(size, 1));
    if (!array)
        error_set(error, ERROR_FAILED, "out of memory: %s more were needed",
                  number_bytes((double)count * (double)size).text);
    return array;
}

void memory_prefer_huge_pages(void *memory, size_t bytes)
{
    size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
    if (memory && bytes >= skipped + HUGE_PAGE)
        madvise((char *)memory + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

void memory_vacate(void *memory, size_t bytes)
{
    size_t page = (size_t)getpagesize(), head = MIN(-(uintptr_t)memory % page, bytes),
           pages = (bytes - head) / page * page;
    if (madvise((char *)memory + head, pages, MADV_DONTNEED))
        pages = 0;
    memset(memory, 0, head);
    memset((char *)memory + head + pages, 0, bytes - head - pages);
}

bool memory_reserve(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity)
        return true;
    size_t wanted = MAX(MAX(needed, 16), *capacity + *capacity / 2);
    void *items;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, wanted, size);
    if (!items)
        return false;
    memcpy(array, &items, sizeof items);
    *capacity = wanted;
    return true;
}

char *buffer_extend(Buffer *buffer, size_t length)
{
    if (buffer->failed || length >= SIZE_MAX - buffer->length ||
        !RESERVE(buffer->data, buffer->capacity, buffer->length + length + 1)) {
        buffer->failed = true;
        return NULL;
    }
    char *added = buffer->data + buffer->length;
    buffer_truncate(buffer, buffer->length + length);
    return added;
}

void buffer_append(Buffer *buffer, const void *bytes, size_t length)
{
    char *added = buffer_extend(buffer, length);
    if (added && length)
        memcpy(added, bytes, length);
}

void buffer_add(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    char *added = length < 0 ? NULL : buffer_extend(buffer, (size_t)length);
    if (added)
        vsnprintf(added, (size_t)length + 1, format, again);
    va_end(again);
    va_end(arguments);
}

void buffer_truncate(Buffer *buffer, size_t length)
{
    buffer->length = length;
    if (buffer->data)
        buffer->data[length] = '\0';
}

void buffer_free(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){0};
}

void *arena_alloc(Arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    bytes = CEIL_DIV(bytes, alignof(max_align_t)) * alignof(max_align_t);

    ArenaBlock **link = arena->current ? &arena->current : &arena->first;
    while (*link && (*link)->size - (*link)->used < bytes)
        link = &(*link)->next;
    if (!*link) {
        size_t room = MAX(bytes, ARENA_BLOCK_BYTES);
        *link = malloc(sizeof **link + room);
        if (!*link)
            return NULL;
        **link = (ArenaBlock){.size = room};
    }
    ArenaBlock *block = arena->current = *link;
    void *object = memset(block->bytes + block->used, 0, bytes);
    block->used += bytes;
    return object;
}

char *arena_string(Arena *arena, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = arena_alloc(arena, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

void arena_reset(Arena *arena)
{
    for (ArenaBlock *block = arena->first; block; block = block->next)
        block->used = 0;
    arena->current = arena->first;
}

void arena_free(Arena *arena)
{
    for (ArenaBlock *block = arena->first, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (Arena){0};
}
