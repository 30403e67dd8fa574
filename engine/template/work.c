/* The bounds on a template, and the way out when it fails. */
#include "engine/template/value.h"

enum { FIRST_ROOM = 4, BYTES_PER_STEP = 64 };

bool work_try(Work *work, void (*task)(void *context), void *context)
{
    if (setjmp(work->escape))
        return false;
    task(context);
    return true;
}

void work_fail(Work *work, const char *format, ...)
{
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(reason, sizeof reason, format, arguments);
    va_end(arguments);
    error_set(work->error, ERROR_INPUT, "line %zu: %s", work->line, reason);
    longjmp(work->escape, 1);
}

void work_spend(Work *work, size_t steps)
{
    if (steps > TEMPLATE_MOST_STEPS - work->steps)
        work_fail(work, "it takes over %d steps", TEMPLATE_MOST_STEPS);
    work->steps += steps;
}

void work_enter(Work *work)
{
    work_spend(work, 1);
    if (++work->depth > TEMPLATE_MOST_DEPTH)
        work_fail(work, "it nests over %d deep", TEMPLATE_MOST_DEPTH);
}

void *work_alloc(Work *work, size_t count, size_t size)
{
    if (count > (TEMPLATE_MOST_MEMORY - work->bytes) / size)
        work_fail(work, "it takes over %d MB of memory", TEMPLATE_MOST_MEMORY >> 20);
    work->bytes += count * size;
    work_spend(work, 1 + count * size / BYTES_PER_STEP);
    void *memory = arena_alloc(work->arena, count, size);
    if (!memory)
        work_fail(work, "out of memory");
    return memory;
}

/* The room doubles, so an array is full just when its count is a power of two. */
void *work_grow(Work *work, void *items, size_t count, size_t size)
{
    if (count && (count < FIRST_ROOM || (count & (count - 1))))
        return items;
    void *larger = work_alloc(work, MAX(2 * count, FIRST_ROOM), size);
    return count ? memcpy(larger, items, count * size) : larger;
}
