#include "engine/run/trust.h"

#include <inttypes.h>

#include "engine/base/crc32c.h"
#include "engine/base/file.h"
#include "engine/base/text.h"

bool trust_allows(const char *text, bool granted)
{
    size_t length = strlen(text);
    Buffer stored = {0};
    Error ignored;
    /* The checksum only names the file: its whole text is compared. */
    Path path = path_of_state(text_label("trusted/%08" PRIx32, crc32c(0, text, length)).text);
    bool known = file_read_from(path.text, 0, length + 1, &stored, &ignored) &&
                 text_equal(stored.data, text);
    if (granted && !known && folder_make(path_folder(path.text).text, &ignored))
        file_replace(path.text, text, length, FILE_DURABLE, &ignored);
    buffer_free(&stored);
    return granted || known;
}
