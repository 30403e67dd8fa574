/*
 * The part of Jinja that chat templates use, in the environment that Transformers gives them.
 *
 * A template comes with a model, so it is not trusted: it reaches nothing but its variables, and
 * its size, depth, memory and steps are bounded. Anything that is not implemented is refused by
 * name: a tag at parse time, and a filter, test or method when rendering reaches it.
 */
#ifndef STOKER_TEMPLATE_TEMPLATE_H
#define STOKER_TEMPLATE_TEMPLATE_H

#include "engine/base/json.h"

enum {
    TEMPLATE_MOST_BYTES = 256 << 10, /* of its source */
    TEMPLATE_MOST_DEPTH = 200,       /* of tags, expressions, macro calls and values together */
    TEMPLATE_MOST_MESSAGES = 65535,
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    TEMPLATE_MOST_STEPS = 100000,
    TEMPLATE_MOST_MEMORY = 8 << 20,
#else
    TEMPLATE_MOST_STEPS = 20000000, /* this limit and the next are per rendering */
    TEMPLATE_MOST_MEMORY = 256 << 20,
#endif
};

typedef struct Template Template;

typedef struct TextSpan {
    size_t start, end; /* in bytes */
} TextSpan;

/* Start from {0}. A Rendering can be reused. Free it even after a failure. */
typedef struct Rendering {
    const char *text; /* with a NUL after it */
    size_t length;
    /*
     * For each item of the variable `messages`: the span of `text` that its strings went into, even
     * if they were trimmed, cut or joined. The role does not count. {0} if nothing of the message
     * was output.
     */
    TextSpan *messages;
    TextSpan *generated; /* what each {% generation %} block wrote */
    size_t generated_count;
    bool raised; /* the failure was the template's own raise_exception */
    Arena arena;
} Rendering;

/* Returns NULL on failure. The message starts with the line number. */
Template *template_parse(const char *source, Error *error);
void template_free(Template *template); /* accepts NULL */

/*
 * `variables` is a JSON object. `now` is for strftime_now: the local time, as seconds since 1970.
 * Several threads may render at once, each with its own Rendering.
 */
bool template_render(const Template *template, const json_t *variables, int64_t now,
                     Rendering *rendering, Error *error);
void rendering_free(Rendering *rendering);

#endif
