#include "engine/template/template.h"

#include <stdlib.h>

#include "engine/template/interpreter.h"

struct Template {
    Arena arena;
    const Node *body;
};

typedef struct Parsing {
    Context context;
    const char *source;
    Template *template;
} Parsing;

static void parse(void *argument)
{
    Parsing *parsing = argument;
    parsing->template->body = parse_template(&parsing->context, parsing->source);
}

Template *template_parse(const char *source, Error *error)
{
    Template *template = memory_array(1, sizeof *template, error);
    if (!template)
        return NULL;
    Parsing parsing = {{&template->arena, .line = 1, .error = error}, source, template};
    if (context_try(&parsing.context, parse, &parsing))
        return template;
    template_free(template);
    return NULL;
}

void template_free(Template *template)
{
    if (template)
        arena_free(&template->arena);
    free(template);
}

typedef struct Job {
    Interpreter interpreter;
    Scope variables;
    const Template *template;
    const json_t *given;
    Rendering *rendering;
} Job;

static Value traced_messages(Context *context, const json_t *messages)
{
    Value list = {.type = VALUE_LIST};
    if (json_array_size(messages) > TEMPLATE_MOST_MESSAGES)
        context_fail(context, "there are over %d messages", TEMPLATE_MOST_MESSAGES);
    for (size_t i = 0; i < json_array_size(messages); i++)
        list_add(context, &list,
                 value_from_json(context, json_array_get(messages, i), (Origin)(i + 1)));
    return list;
}

/*
 * Finds each message's span in the output. A message that appears again after another keeps its
 * first span.
 */
static TextSpan *find_messages(Context *context, Value page, size_t count)
{
    TextSpan *spans = context_alloc(context, count, sizeof *spans), *open = NULL;
    Origin last = 0;
    for (size_t at = 0; at < page.length; at++) {
        Origin origin = string_origin(page, at);
        if (origin && origin != last) {
            last = origin;
            open = spans[origin - 1].end ? NULL : &spans[origin - 1];
            if (open)
                open->start = at;
        }
        if (origin && open)
            open->end = at + 1;
    }
    return spans;
}

static void render(void *argument)
{
    Job *job = argument;
    Interpreter *in = &job->interpreter;
    const json_t *messages = json_object_get(job->given, "messages");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)job->given, name, value)
        dict_set(&in->context, &job->variables.names, value_string(name),
                 value == messages && json_is_array(value)
                     ? traced_messages(&in->context, value)
                     : value_from_json(&in->context, value, 0));
    in->scope = &job->variables;
    interpreter_run(in, job->template->body);
    Value page = writer_string(&in->page);
    Rendering *rendering = job->rendering;
    rendering->messages = find_messages(&in->context, page, json_array_size(messages));
    rendering->text = page.text;
    rendering->length = page.length;
    rendering->generated = in->generated;
    rendering->generated_count = in->generated_count;
}

bool template_render(const Template *template, const json_t *variables, int64_t now,
                     Rendering *rendering, Error *error)
{
    rendering_free(rendering);
    rendering->text = "";
    Job job = {{.context = {&rendering->arena, .line = 1, .now = now, .error = error}},
               {.names.type = VALUE_DICT},
               template,
               variables,
               rendering};
    bool ok = context_try(&job.interpreter.context, render, &job);
    rendering->raised = job.interpreter.context.raised;
    return ok;
}

void rendering_free(Rendering *rendering)
{
    arena_free(&rendering->arena);
    *rendering = (Rendering){0};
}
