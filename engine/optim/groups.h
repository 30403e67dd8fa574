/* Parameter groups: sets of layers that share a learning rate and a weight decay. */
#ifndef STOKER_OPTIM_GROUPS_H
#define STOKER_OPTIM_GROUPS_H

#include "engine/base/json.h"
#include "engine/nn/parameters.h"
#include "engine/recipe/recipe.h"

enum { GROUP_LIMIT = 16 };

/* A group's learning rate is base_lr * schedule * plateau * manual. */
typedef struct Group {
    char name[48];
    double base_lr, weight_decay;
    double plateau, manual;
    bool frozen;
    double idle; /* updates during which it was frozen, which Adam must not count */
} Group;

/* Start from {0}. */
typedef struct Groups {
    Group items[GROUP_LIMIT];
    size_t count;
} Groups;

/* Assigns every layer to a group, as the recipe says. Existing groups keep their factors. */
bool groups_resolve(Groups *groups, const Recipe *recipe, Parameters *parameters, Error *error);
/*
 * Returns the group called `name`. If there is none, returns NULL and lists the groups in `error`.
 */
Group *groups_find(Groups *groups, const char *name, Error *error);

/*
 * Save and restore what changes during a run: each group's factors and idle count, keyed by name.
 */
json_t *groups_to_json(const Groups *groups);
void groups_from_json(Groups *groups, const json_t *saved);

#endif
