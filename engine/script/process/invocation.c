#include "engine/script/process/invocation.h"

#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/base/secrets.h"
#include "engine/formats/run_files.h"
#include "engine/recipe/value.h"
#include "engine/registry.h"
#include "engine/run/provenance.h"
#include "engine/run/trust.h"

static const char *const script_settings[] = {"name",
                                              "note",
                                              "script",
                                              "train.max_steps",
                                              "train.on_nonfinite",
                                              "train.stuck_seconds",
                                              "eval.monitor",
                                              "eval.mode",
                                              "checkpoint.every",
                                              "checkpoint.keep",
                                              "log.histograms_every"};

bool invocation_make(Invocation *invocation, TextList words, Error *error)
{
    *invocation =
        (Invocation){json_array(), path_absolute("."), json_array(), .kept = json_array()};
    return invocation_set_words(invocation, words, error);
}

bool invocation_set_words(Invocation *invocation, TextList words, Error *error)
{
    json_array_clear(invocation->words);
    for (size_t i = 0; i < words.count; i++)
        if (json_array_append_new(invocation->words, json_string(words.items[i])) != 0)
            return error_input(
                error, "the command's word \"%s\" is not UTF-8; start it from a shell script",
                text_excerpt(secrets_mask_word(i ? words.items[i - 1] : "", words.items[i]).text)
                    .text);
    return true;
}

bool invocation_read(Invocation *invocation, const char *run, Error *error)
{
    Path path = path_join(run, RUN_COMMAND);
    json_t *stored = json_read_file(path.text, error);
    if (!stored)
        return false;
    *invocation = (Invocation){json_incref(json_object_get(stored, "command")),
                               path_format("%s", json_text_at(stored, "folder")),
                               json_incref(json_object_get(stored, "set")),
                               .kept = json_incref(json_object_get(stored, "kept")),
                               .retries = json_integer_value(json_object_get(stored, "retries")),
                               .slurm_task = text_label("%s", json_text_at(stored, "slurm_task"))};
    json_decref(stored);
    if (!*invocation_word(invocation, 0) || !json_is_array(invocation->overrides) ||
        !json_is_array(invocation->kept))
        return error_input(error, "%s is damaged: it lacks the command or its settings", path.text);
    return path_is_folder(invocation->folder.text) ||
           error_input(error, "the script ran in %s, which is gone; \"folder\" in %s names it",
                       invocation->folder.text, path.text);
}

static bool check_settings(const Recipe *recipe, Error *error)
{
    char taken[256] = "";
    for (size_t i = 0; i < COUNT_OF(script_settings); i++)
        text_append(taken, sizeof taken, "%s%s", i ? "|" : "", script_settings[i]);
    for (const Setting *setting = settings; setting < settings + setting_count; setting++)
        if (setting_origin(recipe, setting) && !text_among(setting->name, taken))
            return error_input(error,
                               "--set: %s is for the script itself to set; `stoker run` takes %s",
                               setting->name, taken);
    return true;
}

bool invocation_apply_overrides(Invocation *invocation, TextList overrides, Error *error)
{
    for (size_t i = 0; i < overrides.count; i++)
        json_array_append_new(invocation->overrides, json_from_text(overrides.items[i]));
    bool ok = recipe_init(&invocation->recipe, &registry, error);
    for (size_t i = 0; ok && i < json_array_size(invocation->overrides); i++)
        ok = recipe_override(&invocation->recipe,
                             json_to_text(json_array_get(invocation->overrides, i)), error);
    return ok && check_settings(&invocation->recipe, error);
}

void invocation_free(Invocation *invocation)
{
    json_decref(invocation->words);
    json_decref(invocation->overrides);
    json_decref(invocation->kept);
    recipe_free(&invocation->recipe);
}

/* A script's own setting gives way to one of Stoker's that has the same name. */
static void write_resolved_settings(const char *run, Buffer *text)
{
    json_t *record =
               provenance_read(run, PROVENANCE_SCRIPT, provenance_count(run, PROVENANCE_SCRIPT)),
           *value;
    const char *name;
    json_object_foreach (json_object_get(record, "settings"), name, value) {
        Label key;
        double number;
        text_printable(key.text, sizeof key.text, name);
        bool is_taken = strstr(text->data ? text->data : "", text_label("\n%s = ", key.text).text);
        buffer_printf(text, "%s%s = ", is_taken ? "script." : "", key.text);
        if (number_parse(json_to_text(value), &number) ||
            text_among(json_to_text(value), "true|false"))
            buffer_add(text, json_to_text(value));
        else
            value_write_text(json_to_text(value), text);
        buffer_add(text, ";\n");
    }
    json_decref(record);
}

bool invocation_write(const Invocation *invocation, const char *run, Error *error)
{
    json_t *stored =
        json_pack("{sO so sO sO sI so}", "command", invocation->words, "folder",
                  json_from_text(invocation->folder.text), "set", invocation->overrides, "kept",
                  invocation->kept, "retries", (json_int_t)invocation->retries, "slurm_task",
                  json_from_text(invocation->slurm_task.text));
    Buffer text = {0};
    buffer_add(&text, "# The settings of this run. Editing them changes nothing.\ncommand = ");
    value_write_text(invocation_line(invocation).text, &text);
    buffer_add(&text, ";\nfolder = ");
    value_write_text(invocation->folder.text, &text);
    buffer_add(&text, ";\n");
    for (size_t i = 0; i < COUNT_OF(script_settings); i++) {
        if (!recipe_given(&invocation->recipe, script_settings[i]))
            continue;
        buffer_printf(&text, "%s = ", script_settings[i]);
        value_write(&invocation->recipe, setting_find(script_settings[i]), &text);
        buffer_add(&text, ";\n");
    }
    write_resolved_settings(run, &text);
    bool ok =
        ((stored && !text.failed) || error_memory(error)) &&
        json_write_private_file(path_join(run, RUN_COMMAND).text, stored, error) &&
        file_replace(path_join(run, RUN_RECIPE).text, text.data, text.length, FILE_DURABLE, error);
    buffer_free(&text);
    json_decref(stored);
    return ok;
}

bool invocation_check_trust(const Invocation *invocation, bool granted, Error *error)
{
    json_t *both = json_pack("[O o]", invocation->words, json_from_text(invocation->folder.text));
    char *text = json_dumps(both, JSON_COMPACT);
    Path line = invocation_line(invocation);
    /* In someone else's command, a masked secret could be code, so the user is sent to the file. */
    const char *hidden = strstr(line.text, SECRET_MASK) ? "read in its " RUN_COMMAND
                                                          " what " SECRET_MASK " hides, then "
                                                        : "";
    bool ok = (text || error_memory(error)) &&
              (trust_allows(text, granted) ||
               error_input(error,
                           "the run has a command that you have not run before; %sadd --trust to "
                           "run it in %s: %s",
                           hidden, invocation->folder.text, line.text));
    free(text);
    json_decref(both);
    return ok;
}

/* A word is not quoted only because it has a mask in it. */
static Path shown_word(const char *previous, const char *word)
{
    Path masked = secrets_mask_word(previous, word), unstarred = masked;
    for (char *star = unstarred.text; (star = strstr(star, SECRET_MASK));)
        memset(star, 'x', strlen(SECRET_MASK));
    bool is_plain = text_equal(path_quoted(unstarred.text).text, unstarred.text);
    return is_plain ? masked : path_quoted(masked.text);
}

Path invocation_line(const Invocation *invocation)
{
    Path line = {""};
    for (size_t i = 0; i < json_array_size(invocation->words); i++)
        text_append(
            line.text, sizeof line.text, "%s%s", i ? " " : "",
            shown_word(i ? invocation_word(invocation, i - 1) : "", invocation_word(invocation, i))
                .text);
    return line;
}

Label invocation_name(const Invocation *invocation)
{
    if (*invocation->recipe.name)
        return text_label("%s", invocation->recipe.name);
    Path stem = path_stem(secrets_mask_word("", invocation_word(invocation, 0)).text);
    Path file = {""};
    for (size_t i = json_array_size(invocation->words); i-- > 1;) {
        const char *word = invocation_word(invocation, i);
        if (text_equal(invocation_word(invocation, i - 1), "-m")) {
            stem = path_format("%s", word);
            file.text[0] = '\0';
        } else if (!strchr(word, ' ') &&
                   (text_ends_with(word, ".py") || text_ends_with(word, ".sh"))) {
            stem = path_stem(word);
            file = path_absolute(path_join(invocation->folder.text, word).text);
        }
    }
    Path folder = path_name(path_folder(file.text).text);
    if (*file.text && text_among(stem.text, "main|__main__") && !strchr("./", *folder.text))
        stem = folder;
    Label name;
    text_printable(name.text, sizeof name.text / 2, stem.text);
    return name;
}

const char *invocation_agent_blocker(const Invocation *invocation)
{
    bool in_python_flags = false;
    for (size_t i = 0; i < json_array_size(invocation->words); i++) {
        const char *word = invocation_word(invocation, i);
        Path name = path_name(word);
        if (i == 0 && text_among(name.text, "docker|podman|singularity|apptainer|enroot|ssh"))
            return word;
        if (in_python_flags && *word == '-' && word[1] != '-' &&
            strcspn(word, "IES") < strcspn(word, "cmWX"))
            return word;
        in_python_flags = text_starts_with(name.text, "python") ||
                          (in_python_flags && *word == '-' && !strpbrk(word, "cm"));
    }
    return NULL;
}
