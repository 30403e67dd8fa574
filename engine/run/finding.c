#include "engine/run/finding.h"

#include <inttypes.h>

#include "engine/base/secrets.h"
#include "engine/run/directory.h"

/* A mistake in a script makes it learn slowly or not at all, whatever its rate and its length. */
#define USUALLY_EXPLAINED "lr-too-low|no-signal|cut-short"
#define LARGEST_COUNT 1e15

Remedy remedy_make(RemedyKind kind, const char *advice, const char *first, const char *second)
{
    Remedy remedy = {.kind = kind};
    TEXT_COPY(remedy.advice, advice);
    TEXT_COPY(remedy.words[0], first ? first : "");
    TEXT_COPY(remedy.words[1], second ? second : "");
    return remedy;
}

bool finding_is_valid_id(const char *id)
{
    size_t length = strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return length && !id[length] && length < sizeof(Finding){0}.id;
}

static int64_t read_count(const json_t *object, const char *key)
{
    double number = json_number_at(object, key);
    return number >= 0 && number < LARGEST_COUNT ? (int64_t)number : 0;
}

/* Tabs and line ends become spaces, and other control codes are spelt out. */
static void read_text(char *out, size_t size, const json_t *object, const char *key)
{
    Path raw = path_format("%s", json_text_at(object, key));
    for (char *at = raw.text; (at = strpbrk(at, "\t\r\n"));)
        *at = ' ';
    for (size_t end = strlen(raw.text); end && raw.text[end - 1] == ' ';)
        raw.text[--end] = '\0';
    text_printable(out, size, raw.text);
}

#define READ_TEXT(array, object, key) read_text(array, sizeof(array), object, key)

static bool read_common(Finding *finding, const json_t *object)
{
    *finding = (Finding){.step = read_count(object, "step")};
    READ_TEXT(finding->id, object, "id");
    READ_TEXT(finding->summary, object, "summary");
    READ_TEXT(finding->evidence, object, "evidence");
    READ_TEXT(finding->remedy.advice, object, "fix");
    return finding_is_valid_id(json_text_at(object, "id")) && *finding->summary;
}

static void read_explained(Finding *finding, const json_t *ids)
{
    if (!json_is_array(ids))
        TEXT_COPY(finding->explains, USUALLY_EXPLAINED);
    size_t i;
    const json_t *id;
    json_array_foreach (ids, i, id)
        if (finding_is_valid_id(json_to_text(id)))
            text_append(finding->explains, sizeof finding->explains, "%s%s",
                        *finding->explains ? "|" : "", json_to_text(id));
}

bool finding_from_agent(Finding *finding, const json_t *message)
{
    if (!read_common(finding, message))
        return false;
    finding->is_from_script = true;
    READ_TEXT(finding->file, message, "file");
    finding->line = *finding->file ? read_count(message, "line") : 0;
    if (finding->line)
        READ_TEXT(finding->source, message, "source");
    /* In code, only a string or a comment can hold a secret: `key=k` names a variable. */
    if (strpbrk(finding->source, "\"'#"))
        secrets_mask_line(finding->source, sizeof finding->source);
    secrets_mask_line(finding->evidence, sizeof finding->evidence);
    read_explained(finding, json_object_get(message, "explains"));
    return true;
}

bool finding_from_json(Finding *finding, const json_t *stored)
{
    if (json_is_true(json_object_get(stored, "from_script")))
        return finding_from_agent(finding, stored);
    if (!read_common(finding, stored))
        return false;
    READ_TEXT(finding->remedy.words[0], stored, "retrain_with");
    finding->remedy.kind = *finding->remedy.words[0] ? REMEDY_RETRAIN : REMEDY_ADVICE;
    return true;
}

static json_t *explained_to_json(const char *ids)
{
    json_t *list = json_array();
    for (size_t length; (length = strcspn(ids, "|")); ids += length + (ids[length] == '|'))
        json_array_append_new(list, json_stringn(ids, length));
    return list;
}

json_t *finding_to_json(const Finding *finding)
{
    const Remedy *remedy = &finding->remedy;
    json_t *stored =
        json_pack("{ss sI so so so}", "id", finding->id, "step", (json_int_t)finding->step,
                  "summary", json_from_text(finding->summary), "evidence",
                  json_from_text(finding->evidence), "fix", json_from_text(remedy->advice));
    if (remedy->kind == REMEDY_RETRAIN)
        json_object_set_new(stored, "retrain_with", json_from_text(remedy->words[0]));
    if (finding->is_from_script)
        json_object_update_new(stored, json_pack("{sb so sI so so}", "from_script", true, "file",
                                                 json_from_text(finding->file), "line",
                                                 (json_int_t)finding->line, "source",
                                                 json_from_text(finding->source), "explains",
                                                 explained_to_json(finding->explains)));
    return stored;
}

bool finding_is_new(const Finding *finding, Dictionary *seen)
{
    size_t known = seen->count;
    Path key = path_format("%s %" PRId64 " %s", finding->id, finding->line, finding->file);
    return dictionary_add(seen, key.text) >= known;
}

Path finding_headline(const Finding *finding)
{
    return path_format("%s%s%s%s", finding->file,
                       finding->line ? text_label(":%" PRId64, finding->line).text : "",
                       *finding->file ? "  " : "", finding->summary);
}

Path finding_fix(const Finding *finding, const char *name, const char *run)
{
    const Remedy *remedy = &finding->remedy;
    Path word = path_quoted(name);
    Path fix =
        remedy->kind == REMEDY_ADVICE   ? path_format("%s", remedy->advice)
        : remedy->kind == REMEDY_RESUME ? path_format("stoker resume %s", word.text)
        : remedy->kind == REMEDY_FORK
            ? path_format("stoker fork %s --from %" PRId64, word.text, remedy->from)
        : remedy->kind == REMEDY_RETRAIN
            ? path_format("stoker train %s", path_quoted(path_join(run, RUN_RECIPE).text).text)
            : (Path){""};
    for (size_t i = 0; i < REMEDY_WORDS && *remedy->words[i]; i++) {
        if (remedy->kind == REMEDY_STEER)
            text_append(fix.text, sizeof fix.text, "%sstoker ctl %s %s", i ? " && " : "", word.text,
                        remedy->words[i]);
        else
            text_append(fix.text, sizeof fix.text, " --set %s", path_quoted(remedy->words[i]).text);
    }
    return fix;
}

/* An agent's fix is a sentence, so it follows the evidence on the same line. */
void finding_describe(const Finding *finding, const char *fix, Buffer *text)
{
    const char *sentence = fix && finding->is_from_script ? fix : "";
    buffer_printf(text, "%s\n", finding_headline(finding).text);
    if (*finding->source)
        buffer_printf(text, "  %" PRId64 " | %s\n", finding->line, finding->source);
    if (*finding->evidence || *sentence)
        buffer_printf(text, "  %s%s%s\n", finding->evidence,
                      *finding->evidence && *sentence ? " " : "", sentence);
    if (fix && !finding->is_from_script)
        buffer_printf(text, "  Try: %s\n", fix);
}
