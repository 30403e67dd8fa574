/* Enforces a template's limits, and unwinds when the template fails. */
#include "engine/template/value.h"

enum { FIRST_ROOM = 4, BYTES_PER_STEP = 64 };

bool context_try(Context *context, void (*task)(void *argument), void *argument)
{
    if (setjmp(context->escape))
        return false;
    task(argument);
    return true;
}

void context_fail(Context *context, const char *format, ...)
{
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(reason, sizeof reason, format, arguments);
    va_end(arguments);
    error_set(context->error, ERROR_INPUT, "line %zu: %s", context->line, reason);
    longjmp(context->escape, 1);
}

void context_spend(Context *context, size_t steps)
{
    if (steps > TEMPLATE_MOST_STEPS - context->steps)
        context_fail(context, "it takes over %d steps", TEMPLATE_MOST_STEPS);
    context->steps += steps;
}

void context_enter(Context *context)
{
    context_spend(context, 1);
    if (++context->depth > TEMPLATE_MOST_DEPTH)
        context_fail(context, "it nests over %d deep", TEMPLATE_MOST_DEPTH);
}

void *context_alloc(Context *context, size_t count, size_t size)
{
    if (count > (TEMPLATE_MOST_MEMORY - context->bytes) / size)
        context_fail(context, "it takes over %d MB of memory", TEMPLATE_MOST_MEMORY >> 20);
    context->bytes += count * size;
    context_spend(context, 1 + count * size / BYTES_PER_STEP);
    void *memory = arena_alloc(context->arena, count, size);
    if (!memory)
        context_fail(context, "out of memory");
    return memory;
}

/* The capacity doubles, so an array is full exactly when its count is a power of two. */
void *context_grow(Context *context, void *items, size_t count, size_t size)
{
    if (count && (count < FIRST_ROOM || (count & (count - 1))))
        return items;
    void *larger = context_alloc(context, MAX(2 * count, FIRST_ROOM), size);
    return count ? memcpy(larger, items, count * size) : larger;
}
