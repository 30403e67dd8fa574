#include "engine/run/read/hyperparameters.h"

#include <stdlib.h>
#include <yaml.h>

#include "engine/base/number.h"
#include "engine/base/text_file.h"
#include "engine/run/event.pb-c.h"

/* YAML's aliases can make a short file endless. */
enum { LARGEST_YAML = 1 << 20, DEEPEST = 6, MOST_VISITS = 100000 };

/* A value is spelt one way whoever wrote it, so that equal values compare as equal. */
static void add(Hyperparameters *found, const char *name, const char *value)
{
    Label key;
    double number;
    text_printable(key.text, sizeof key.text, name);
    size_t index = dictionary_find(&found->names, key.text);
    if (index == DICTIONARY_ABSENT && found->names.count < MOST_HYPERPARAMETERS &&
        RESERVE(found->values, found->capacity, found->names.count + 1))
        index = dictionary_add(&found->names, key.text);
    if (index == DICTIONARY_ABSENT)
        return;
    if (strpbrk(value, ".eE") && number_parse(value, &number))
        found->values[index] = number_exact(number);
    else
        text_printable(found->values[index].text, sizeof(Label), value);
    found->revision++;
}

static Label within(const char *outer, const char *inner)
{
    return text_label("%s%s%s", outer, *outer ? "." : "", inner);
}

void hyperparameters_add_json(Hyperparameters *found, const char *name, json_t *value)
{
    const char *key;
    json_t *inner;
    json_object_foreach (value, key, inner)
        hyperparameters_add_json(found, within(name, key).text, inner);
    if (!value || !*name || json_is_object(value) || json_is_null(value))
        return;
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    add(found, name, json_is_string(value) || !text ? json_to_text(value) : text);
    free(text);
}

void hyperparameters_add_summary(Hyperparameters *found, const uint8_t *content, size_t length)
{
    Tb__Hparams *summary = tb__hparams__unpack(NULL, length, content);
    const Tb__SessionStart *start = summary ? summary->session_start_info : NULL;
    for (size_t i = 0; start && i < start->n_hparams; i++) {
        const Tb__Hparam *entry = start->hparams[i];
        const Tb__HparamValue *value = entry->value;
        if (entry->key && value)
            add(found, entry->key,
                value->string_value       ? value->string_value
                : value->has_number_value ? number_exact(value->number_value).text
                : value->has_bool_value   ? value->bool_value ? "true" : "false"
                                          : "null");
    }
    tb__hparams__free_unpacked(summary, NULL);
}

typedef struct Walk {
    Hyperparameters *found;
    yaml_document_t document;
    size_t visits;
} Walk;

/* Appends a scalar, or a list as [1, 2]. */
static void spell(Walk *walk, int index, int depth, Label *text)
{
    const yaml_node_t *node = yaml_document_get_node(&walk->document, index);
    if (node->type != YAML_SEQUENCE_NODE || depth > DEEPEST) {
        text_append(text->text, sizeof text->text, "%s",
                    node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "...");
        return;
    }
    const yaml_node_item_t *first = node->data.sequence.items.start;
    text_append(text->text, sizeof text->text, "[");
    for (const yaml_node_item_t *item = first;
         item < node->data.sequence.items.top && ++walk->visits < MOST_VISITS; item++) {
        text_append(text->text, sizeof text->text, "%s", item > first ? ", " : "");
        spell(walk, *item, depth + 1, text);
    }
    text_append(text->text, sizeof text->text, "]");
}

static void add_node(Walk *walk, const char *name, int index, int depth)
{
    const yaml_node_t *node = yaml_document_get_node(&walk->document, index);
    if (node->type != YAML_MAPPING_NODE || depth > DEEPEST) {
        Label value = {""};
        spell(walk, index, depth, &value);
        /* A class is written as a tag with no value: !!python/name:torch.optim.Adam '' */
        const char *tag = node->tag ? strstr((const char *)node->tag, "python/name:") : NULL;
        add(walk->found, name, tag ? strchr(tag, ':') + 1 : value.text);
        return;
    }
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top && ++walk->visits < MOST_VISITS; pair++) {
        Label key = {""};
        spell(walk, pair->key, DEEPEST, &key);
        add_node(walk, within(name, key.text).text, pair->value, depth + 1);
    }
}

bool hyperparameters_add_yaml(Hyperparameters *found, const char *path, Error *error)
{
    Buffer text = {0};
    yaml_parser_t parser;
    Walk walk = {.found = found};
    if (!yaml_parser_initialize(&parser))
        return error_memory(error);
    bool ok = text_file_read(path, LARGEST_YAML, &text, error);
    if (ok) {
        yaml_parser_set_input_string(&parser, (const unsigned char *)text.data, text.length);
        ok = yaml_parser_load(&parser, &walk.document) ||
             error_input(error, "%s:%zu: %s", path, parser.problem_mark.line + 1,
                         parser.problem ? parser.problem : "out of memory");
    }
    if (ok) {
        const yaml_node_t *root = yaml_document_get_root_node(&walk.document);
        if (root && root->type == YAML_MAPPING_NODE)
            add_node(&walk, "", 1, 0);
        else if (root)
            ok = error_input(error, "%s holds no names with values", path);
        yaml_document_delete(&walk.document);
    }
    yaml_parser_delete(&parser);
    buffer_free(&text);
    return ok;
}

void hyperparameters_free(Hyperparameters *found)
{
    dictionary_free(&found->names);
    free(found->values);
    *found = (Hyperparameters){.revision = found->revision + 1};
}
