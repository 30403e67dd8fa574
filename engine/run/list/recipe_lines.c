#include "engine/run/list/recipe_lines.h"

#include "engine/base/memory.h"

bool recipe_lines_next(RecipeCursor *cursor)
{
    while (*cursor->at) {
        const char *line = cursor->at + strspn(cursor->at, " "), *end = strchrnul(line, '\n');
        const char *equals = memmem(line, (size_t)(end - line), " = ", 3);
        cursor->at = end + (*end != '\0');
        if (!equals || *line == '#')
            continue;
        if (end[-1] == '{') {
            cursor->section = text_label("%.*s.", (int)(equals - line), line);
            continue;
        }
        cursor->key = text_label("%s%.*s", cursor->section.text, (int)(equals - line), line);
        cursor->value = equals + 3;
        cursor->length = (int)MAX(end - 1 - cursor->value, 0);
        return true;
    }
    return false;
}
