#include "engine/optim/groups.h"

#include <fnmatch.h>

/* The group of the layers that are in no other group. */
#define REST "net"
#define NO_GROUP SIZE_MAX

Group *groups_find(Groups *groups, const char *name, Error *error)
{
    char names[512] = "";
    for (size_t i = 0; i < groups->count; i++) {
        if (text_equal(groups->items[i].name, name))
            return &groups->items[i];
        text_append(names, sizeof names, "%s%s", i ? ", " : "", groups->items[i].name);
    }
    error_set(error, ERROR_INPUT, "no parameter group is called \"%s\"; the run has %s", name,
              names);
    return NULL;
}

static bool claim(Parameters *parameters, const char *pattern, size_t group, Error *error)
{
    char names[400] = "";
    size_t matched = 0;
    for (Layer *layer = parameters->layers; layer < parameters->layers + parameters->layer_count;
         layer++) {
        text_append(names, sizeof names, "%s%s", *names ? ", " : "", layer->name.text);
        if (fnmatch(pattern, layer->name.text, 0) != 0)
            continue;
        if (layer->group != NO_GROUP && layer->group != group)
            return error_input(error, "\"%s\" is in two groups", layer->name.text);
        layer->group = group;
        matched++;
    }
    return matched ||
           error_input(error, "no layer is called \"%s\"; a group's `layers` may name %s",
                       text_excerpt(pattern).text, names);
}

static bool claim_members(Parameters *parameters, const GroupSettings *given, size_t group,
                          Error *error)
{
    if (!given->layers.count && !text_equal(given->name, REST))
        return claim(parameters, text_equal(given->name, "embed") ? "embeddings" : given->name,
                     group, error);
    for (size_t i = 0; i < given->layers.count; i++)
        if (!claim(parameters, given->layers.items[i], group, error))
            return false;
    return true;
}

static void add_group(Groups *groups, Groups *before, const OptimizerSettings *all,
                      const GroupSettings *given)
{
    const Group *old = groups_find(before, given->name, &(Error){0});
    Group *group = &groups->items[groups->count++];
    *group = old ? *old : (Group){.plateau = 1, .manual = 1};
    group->frozen = given->frozen;
    TEXT_COPY(group->name, given->name);
    group->base_lr = isnan(given->lr) ? all->lr : given->lr;
    group->weight_decay = isnan(given->weight_decay) ? all->weight_decay : given->weight_decay;
}

static bool assign_layers(Parameters *parameters, const RecordList *list, size_t *unclaimed,
                          Error *error)
{
    const GroupSettings *given = list->items;
    if (list->count >= GROUP_LIMIT)
        return error_input(error, "at most %d groups are possible", GROUP_LIMIT - 1);
    for (size_t i = 0; i < parameters->layer_count; i++)
        parameters->layers[i].group = NO_GROUP;
    for (size_t i = 0; i < list->count; i++)
        if (!claim_members(parameters, &given[i], i, error))
            return false;
    for (size_t i = 0; i < parameters->layer_count; i++)
        *unclaimed += parameters->layers[i].group == NO_GROUP;
    return true;
}

static bool freeze(const Groups *groups, Parameters *parameters, Error *error)
{
    bool any_trained = false;
    for (size_t i = 0; parameters->layers && i < parameters->count; i++) {
        Parameter *parameter = parameters->items[i];
        Layer *layer = &parameters->layers[parameter->layer];
        layer->frozen = groups->items[layer->group].frozen;
        parameter->tensor.wants_gradient = parameter->role != ROLE_STATISTIC && !layer->frozen;
        any_trained |= parameter->tensor.wants_gradient;
    }
    return any_trained || error_input(error, "every layer is frozen, so nothing would be trained");
}

bool groups_resolve(Groups *groups, const Recipe *recipe, Parameters *parameters, Error *error)
{
    const RecordList *list = &recipe->optimizer.groups;
    const GroupSettings *given = list->items;
    size_t unclaimed = 0, rest = NO_GROUP;
    if (!assign_layers(parameters, list, &unclaimed, error))
        return recipe_blame(recipe, "optimizer.groups", error);
    for (size_t i = 0; i < list->count; i++)
        rest = text_equal(given[i].name, REST) ? i : rest;

    /* The group "net" comes first, unless the recipe lists it. */
    Groups before = *groups;
    groups->count = 0;
    if (unclaimed && rest == NO_GROUP) {
        add_group(groups, &before, &recipe->optimizer,
                  &(GroupSettings){REST, .lr = NAN, .weight_decay = NAN});
        rest = 0;
    }
    size_t shift = groups->count;
    for (size_t i = 0; i < list->count; i++)
        add_group(groups, &before, &recipe->optimizer, &given[i]);
    /* A click-through model's embeddings form a group, even if the recipe does not list one. */
    Layer *vectors =
        parameters->field_table ? &parameters->layers[parameters->field_table->layer] : NULL;
    if (vectors && vectors->group == NO_GROUP && groups->count < GROUP_LIMIT &&
        !groups_find(groups, "embed", &(Error){0})) {
        vectors->group = list->count;
        add_group(groups, &before, &recipe->optimizer,
                  &(GroupSettings){"embed", .lr = NAN, .weight_decay = NAN});
    }
    for (Layer *layer = parameters->layers; layer < parameters->layers + parameters->layer_count;
         layer++)
        layer->group = layer->group == NO_GROUP ? rest : layer->group + shift;
    return freeze(groups, parameters, error) || recipe_blame(recipe, "optimizer.groups", error);
}

static const JsonField group_fields[] = {JSON_FIELD(Group, manual), JSON_FIELD(Group, plateau),
                                         JSON_FIELD(Group, idle)};

json_t *groups_to_json(const Groups *groups)
{
    json_t *saved = json_object();
    for (const Group *group = groups->items; group < groups->items + groups->count; group++)
        json_object_set_new(saved, group->name,
                            json_from_fields(group, group_fields, COUNT_OF(group_fields)));
    return saved;
}

void groups_from_json(Groups *groups, const json_t *saved)
{
    for (Group *group = groups->items; group < groups->items + groups->count; group++) {
        json_to_fields(json_object_get(saved, group->name), group, group_fields,
                       COUNT_OF(group_fields));
        if (isnan(group->manual + group->plateau + group->idle)) {
            group->manual = group->plateau = 1;
            group->idle = 0;
        }
    }
}
