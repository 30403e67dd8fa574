#include "engine/recipe/migration.h"

#include "engine/base/text.h"
#include "engine/recipe/settings.h"

/*
 * The first matching row for a setting applies. `kinds` are values of data.kind; NULL matches any.
 */
static const struct {
    const char *setting, *kinds, *value;
} earlier_values[] = {
    {"data.hold_out", "chat", "last"}, {"data.hold_out", NULL, "rows"},
    {"data.fold_use", NULL, "valid"},  {"data.conventions", NULL, ""},
    {"data.trim", NULL, "true"},
};

bool recipe_migrate(Recipe *recipe, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(earlier_values); i++) {
        const char *name = earlier_values[i].setting, *kinds = earlier_values[i].kinds;
        if (!recipe_given(recipe, name) && setting_applies(setting_find(name), recipe) &&
            (!kinds || text_among(recipe->data.kind, kinds)) &&
            !recipe_set(recipe, name, earlier_values[i].value, "the stored recipe", error))
            return false;
    }
    return true;
}
