#include "engine/train/callbacks/trust.h"

#include <inttypes.h>

#include "engine/base/crc32c.h"
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/recipe/value.h"

bool trust_check(const Recipe *recipe, bool granted, Error *error)
{
    if (!recipe->callbacks.count)
        return true;
    Buffer text = {0}, stored = {0};
    value_write(recipe, setting_find("callbacks"), &text);
    if (text.failed)
        return error_memory(error);
    /* The checksum only names the file: its whole text is compared. */
    Path path =
        path_of_state(text_label("trusted/%08" PRIx32, crc32c(0, text.data, text.length)).text);
    bool known = file_read_from(path.text, 0, text.length + 1, &stored, error) &&
                 text_equal(stored.data, text.data);
    if (granted && !known && folder_make(path_folder(path.text).text, error))
        file_replace(path.text, text.data, text.length, FILE_DURABLE, error);
    if (!granted && !known)
        error_set(error, ERROR_INPUT,
                  "the run has callbacks that you have not run before; add --trust to run them, or "
                  "--set callbacks= to drop them: %s",
                  text.data);
    buffer_free(&text);
    buffer_free(&stored);
    return granted || known;
}
