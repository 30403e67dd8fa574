/* Parameter groups: sets of layers that share a rate and a decay. */
#ifndef STOKER_OPTIM_GROUPS_H
#define STOKER_OPTIM_GROUPS_H

#include "engine/base/json.h"
#include "engine/nn/parameters.h"
#include "engine/recipe/recipe.h"

enum { GROUP_LIMIT = 16 };

/* Its rate is base_lr x schedule x plateau x manual. */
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

/* Sets every layer's group from the recipe. Groups that were there before keep their factors. */
bool groups_resolve(Groups *groups, const Recipe *recipe, Parameters *parameters, Error *error);
/* NULL, with the names that there are, for an unknown one. */
Group *groups_find(Groups *groups, const char *name, Error *error);

/* What a run changes in its groups, the factors and idle counts, as an object by their names. */
json_t *groups_to_json(const Groups *groups);
void groups_from_json(Groups *groups, const json_t *saved);

#endif
