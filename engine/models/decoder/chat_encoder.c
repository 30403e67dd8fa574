/* Choosing a chat template, and finding out how it starts and ends a reply. */
#include "engine/models/decoder/chat_encoder.h"

static const char TEMPLATE[] = "chat_template", DEFAULT[] = "default", TOOL_USE[] = "tool_use";

/* A newline precedes each reply, because a space would become part of the reply's first token. */
static const char PLAIN[] =
    "{% for message in messages %}"
    "{{ message.role | capitalize + ':\\n' + (message.content or '') }}"
    "{% if message.tool_calls %}{{ message.tool_calls | tojson }}{% endif %}"
    "{% if message.role == 'assistant' %}{{ eos_token }}{% endif %}"
    "{{ '\\n\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ 'Assistant:\\n' }}{% endif %}";

const ChatTemplate *chat_encoder_template(const ChatEncoder *encoder, bool has_tools)
{
    const ChatTemplate *special = &encoder->for_tools;
    return has_tools && (special->parsed || special->failure.kind) ? special : &encoder->usual;
}

bool chat_encoder_render(const ChatEncoder *encoder, const json_t *conversation, bool as_prompt,
                         Encoded *encoded, Error *error)
{
    const ChatTemplate *template =
        chat_encoder_template(encoder, json_object_get(conversation, "tools"));
    if (template->failure.kind) {
        *error = template->failure;
        encoded->rendering.raised = false;
        return false;
    }
    json_t *variables =
        json_pack("{sn sn sb}", "tools", "documents", "add_generation_prompt", as_prompt);
    json_object_update(variables, encoder->variables);
    json_object_update(variables, (json_t *)conversation);
    Rendering *rendering = &encoded->rendering;
    bool ok =
        template_render(template->parsed, variables, encoder->language.day, rendering, error) ||
        error_within(error, "the %schat template", template == &encoder->usual ? "" : "tool_use ");
    json_decref(variables);
    buffer_truncate(&encoded->ids, 0);
    buffer_truncate(&encoded->spans, 0);
    return ok && pipeline_encode(encoder->language.pipeline, rendering->text, rendering->length,
                                 &encoded->ids, &encoded->spans, error);
}

void encoded_free(Encoded *encoded)
{
    rendering_free(&encoded->rendering);
    buffer_free(&encoded->ids);
    buffer_free(&encoded->spans);
    buffer_free(&encoded->learnt);
}

/*
 * Finds the generation prompt. For a template with none, uses whatever follows the user's message.
 */
static bool find_opening(const ChatEncoder *encoder, Buffer *opening, const json_t *question,
                         Error *error)
{
    Encoded bare = {0}, prompt = {0};
    const Rendering *without = &bare.rendering, *with = &prompt.rendering;
    bool ok = chat_encoder_render(encoder, question, false, &bare, error) &&
              chat_encoder_render(encoder, question, true, &prompt, error);
    if (ok) {
        bool adds = with->length > without->length && text_starts_with(with->text, without->text);
        buffer_truncate(opening, 0);
        buffer_add(opening, with->text + (adds ? without->length : with->messages[0].end));
    }
    encoded_free(&bare);
    encoded_free(&prompt);
    return ok && (!opening->failed || error_memory(error));
}

/*
 * Finds the end token: the special token right after a reply, or else any stop token after it, or
 * else -1.
 */
static bool find_end(Source *source, const json_t *exchange, Error *error)
{
    ChatEncoder *encoder = source->state;
    Encoded encoded = {0};
    bool ok = chat_encoder_render(encoder, exchange, false, &encoded, error) &&
              (encoded.rendering.messages[1].end ||
               error_input(error, "the chat template does not write a reply's content"));
    size_t count = ok ? ids_count(&encoded.ids) : 0;
    size_t first = ok ? encoded_skip_space(
                            &encoded, encoded_token_at(&encoded, encoded.rendering.messages[1].end))
                      : 0;
    encoder->end = -1;
    for (size_t i = first; i < count && encoder->end < 0; i++) {
        int32_t id = *ids_from(&encoded.ids, i);
        if (language_stops_at(source, id) ||
            (i == first && pipeline_is_special(encoder->language.pipeline, id)))
            encoder->end = id;
    }
    encoded_free(&encoded);
    return ok;
}

/*
 * The template called `name`, or NULL. A model has either one template, called "default", or a list
 * of named ones.
 */
static const char *template_text(const LanguageData *language, const char *name)
{
    const json_t *given = language_setting(language, TEMPLATE), *one;
    size_t i;
    json_array_foreach (given, i, one)
        if (text_equal(json_text_at(one, "name"), name))
            return json_string_value(json_object_get(one, "template"));
    return *json_to_text(given) && text_equal(name, DEFAULT) ? json_to_text(given) : NULL;
}

static void forget_template(ChatTemplate *template)
{
    template_free(template->parsed);
    buffer_free(&template->opening);
    *template = (ChatTemplate){0};
}

static bool parse_chat_template(ChatTemplate *template, const char *text, Error *error)
{
    forget_template(template);
    template->writes_calls = strstr(text, "tool_calls") && !text_ends_with(text, PLAIN);
    template->writes_tools = strstr(text, "tools") != NULL;
    return (template->parsed = template_parse(text, error));
}

/* Transformers takes the template called tool_use for a conversation that has tools. */
static void open_tool_template(ChatEncoder *encoder)
{
    static const char question[] =
        "{\"messages\": [{\"role\": \"user\", \"content\": \"s\"}], \"tools\": [{\"type\": "
        "\"function\", \"function\": {\"name\": \"f\", \"description\": \"d\", \"parameters\": "
        "{\"type\": \"object\", \"properties\": {}, \"required\": []}}}]}";
    ChatTemplate *template = &encoder->for_tools;
    const char *text = template_text(&encoder->language, TOOL_USE);
    Error failure;
    if (!text || !encoder->language.uses_tool_template)
        return;
    json_t *probe = json_loads(question, 0, NULL);
    if (!(parse_chat_template(template, text, &failure) ||
          error_within(&failure, "the tool_use chat template")) ||
        !find_opening(encoder, &template->opening, probe, &failure))
        template->failure = failure;
    json_decref(probe);
}

/* Parses the LanguageData's current template, and tries it on one question and answer. */
static bool try_template(Source *source, Error *error)
{
    ChatEncoder *encoder = source->state;
    const LanguageData *language = &encoder->language;
    const char *key;
    json_t *value;
    json_decref(encoder->variables);
    encoder->variables = json_object();
    json_object_foreach ((json_t *)pipeline_config(language->pipeline), key, value)
        if (text_ends_with(key, "_token") && json_is_string(value))
            json_object_set(encoder->variables, key, value);
    json_object_update(encoder->variables, language->changes);
    json_object_del(encoder->variables, TEMPLATE);
    if (!parse_chat_template(&encoder->usual, template_text(language, DEFAULT), error))
        return error_within(error, "the chat template");
    json_t *probe = json_pack("{s[{ss ss}]}", "messages", "role", "user", "content", "s");
    bool ok = find_opening(encoder, &encoder->usual.opening, probe, error);
    json_array_append_new(json_object_get(probe, "messages"),
                          json_pack("{ss ss}", "role", "assistant", "content", "t"));
    ok = ok && find_end(source, probe, error);
    json_decref(probe);
    return ok;
}

static void change(LanguageData *language, const char *key, const char *value)
{
    json_object_set_new(language->changes, key, json_string(value));
}

/* Replaces the template called `name`, and keeps the model's other templates. */
static void change_template(LanguageData *language, const char *name, const char *text)
{
    json_t *all = json_pack("[{ss ss}]", "name", name, "template", text), *one;
    size_t i;
    json_array_foreach (language_setting(language, TEMPLATE), i, one)
        if (!text_equal(json_text_at(one, "name"), name))
            json_array_append(all, one);
    if (json_array_size(all) > 1)
        json_object_set(language->changes, TEMPLATE, all);
    else
        change(language, TEMPLATE, text);
    json_decref(all);
}

static bool replace_in_template(LanguageData *language, const char *name, const char *old,
                                const char *new, Error *error)
{
    const char *rest = template_text(language, name);
    if (!rest)
        return true;
    Buffer text = {0};
    for (const char *found; *old && (found = strstr(rest, old)); rest = found + strlen(old))
        buffer_printf(&text, "%.*s%s", (int)(found - rest), rest, new);
    buffer_add(&text, rest);
    bool ok = !text.failed || error_memory(error);
    if (ok)
        change_template(language, name, text.data);
    buffer_free(&text);
    return ok;
}

/*
 * The tokenizer's end token, unless the configs list only other stop tokens; -1 if there is none.
 */
static int32_t known_end(const Source *source)
{
    int32_t own = pipeline_role(((const LanguageData *)source->state)->pipeline, "eos_token");
    return !source->stop_count || language_stops_at(source, own) ? own : source->stops[0];
}

static bool use_plain(Source *source, Error *error)
{
    LanguageData *language = source->state;
    PostProcessor processor = pipeline_post_processor(language->pipeline);
    bool starts = processor.before_count &&
                  processor.before[0] == pipeline_role(language->pipeline, "bos_token");
    if (known_end(source) < 0)
        return error_input(error, "it has no token to end a reply; name one as eos_token in its "
                                  "tokenizer_config.json");
    change(language, "eos_token", pipeline_token(language->pipeline, known_end(source)));
    change_template(language, DEFAULT,
                    path_format("%s%s", starts ? "{{ bos_token }}" : "", PLAIN).text);
    language_put_stop(source, known_end(source));
    source_note(source, "a plain chat template is used, and will be exported with the model");
    return try_template(source, error);
}

/*
 * A base model may ship its chat model's template, whose end token it was never trained on.
 * Adapters cannot teach it that token. The base model's configs then name a different end token, so
 * this puts that one into the template itself, and training, sampling and export all agree.
 */
static bool use_known_end(Source *source, Error *error)
{
    ChatEncoder *encoder = source->state;
    LanguageData *language = &encoder->language;
    int32_t known = known_end(source);
    const char *old = pipeline_token(language->pipeline, encoder->end),
               *new = pipeline_token(language->pipeline, known);
    source_warn(source, "end-token-replaced",
                "the chat template ends a reply with %s, which the model's configs do not name as "
                "an end, so it may never have been trained; %s takes its place. If the model does "
                "know it, add %d to eos_token_id in its generation_config.json",
                text_excerpt(old).text, text_excerpt(new).text, encoder->end);
    change(language, "eos_token", new);
    return replace_in_template(language, TOOL_USE, old, new, error) &&
           replace_in_template(language, DEFAULT, old, new, error) &&
           ((try_template(source, error) && encoder->end == known) || use_plain(source, error));
}

bool chat_encoder_open(Source *source, Error *error)
{
    ChatEncoder *encoder = source->state;
    if (!(template_text(&encoder->language, DEFAULT) ? try_template : use_plain)(source, error))
        return false;
    if (encoder->end >= 0 && source->stop_count && !language_stops_at(source, encoder->end) &&
        !use_known_end(source, error))
        return false;
    if ((encoder->adds_end = encoder->end < 0)) {
        if ((encoder->end = known_end(source)) < 0)
            return error_input(error, "neither its chat template nor its tokenizer has a token "
                                      "to end a reply");
        source_note(source, "the chat template writes no end token, so %s is added to each reply",
                    text_excerpt(pipeline_token(encoder->language.pipeline, encoder->end)).text);
    }
    language_put_stop(source, encoder->end);
    open_tool_template(encoder);
    return true;
}

void chat_encoder_close(Source *source)
{
    ChatEncoder *encoder = source->state;
    language_close(source);
    forget_template(&encoder->usual);
    forget_template(&encoder->for_tools);
    json_decref(encoder->variables);
}
