#include "engine/template/template.h"

#include <stdlib.h>

#include "engine/template/interpreter.h"

struct Template {
    Arena arena;
    const Node *body;
};

typedef struct Parsing {
    Work work;
    const char *source;
    Template *template;
} Parsing;

static void parse(void *context)
{
    Parsing *parsing = context;
    parsing->template->body = parse_template(&parsing->work, parsing->source);
}

Template *template_parse(const char *source, Error *error)
{
    Template *template = memory_array(1, sizeof *template, error);
    if (!template)
        return NULL;
    Parsing parsing = {{&template->arena, .line = 1, .error = error}, source, template};
    if (work_try(&parsing.work, parse, &parsing))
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

static Value traced_messages(Work *work, const json_t *messages)
{
    Value list = {.type = VALUE_LIST};
    if (json_array_size(messages) > TEMPLATE_MOST_MESSAGES)
        work_fail(work, "there are over %d messages", TEMPLATE_MOST_MESSAGES);
    for (size_t i = 0; i < json_array_size(messages); i++)
        list_add(work, &list, value_from_json(work, json_array_get(messages, i), (Origin)(i + 1)));
    return list;
}

/* A message that comes out again, after another, keeps its first place. */
static TextSpan *find_messages(Work *work, Value page, size_t count)
{
    TextSpan *spans = work_alloc(work, count, sizeof *spans), *open = NULL;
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

static void render(void *context)
{
    Job *job = context;
    Interpreter *in = &job->interpreter;
    const json_t *messages = json_object_get(job->given, "messages");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)job->given, name, value)
        dict_set(&in->work, &job->variables.names, value_string(name),
                 value == messages && json_is_array(value) ? traced_messages(&in->work, value)
                                                           : value_from_json(&in->work, value, 0));
    in->scope = &job->variables;
    interpreter_run(in, job->template->body);
    Value page = writer_string(&in->page);
    Rendering *rendering = job->rendering;
    rendering->messages = find_messages(&in->work, page, json_array_size(messages));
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
    Job job = {{.work = {&rendering->arena, .line = 1, .now = now, .error = error}},
               {.names.type = VALUE_DICT},
               template,
               variables,
               rendering};
    bool ok = work_try(&job.interpreter.work, render, &job);
    rendering->raised = job.interpreter.work.raised;
    return ok;
}

void rendering_free(Rendering *rendering)
{
    arena_free(&rendering->arena);
    *rendering = (Rendering){0};
}
