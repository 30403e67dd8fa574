#include "engine/data/sheet/workbook/xml.h"

#include <expat.h>
#include <stdlib.h>

#include "engine/base/number.h"

enum { FED_BYTES = 1 << 16 };

typedef struct Walk {
    XmlVisitor visitor;
    Buffer text;
    Error *error;
    bool ok;
} Walk;

static const char *unprefixed(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

const char *xml_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (text_equal(unprefixed(*attributes), name))
            return attributes[1];
    return "";
}

static void on_start(void *context, const char *name, const char **attributes)
{
    Walk *walk = context;
    buffer_truncate(&walk->text, 0);
    if (walk->ok && walk->visitor.start)
        walk->ok =
            walk->visitor.start(walk->visitor.context, unprefixed(name), attributes, walk->error);
}

static void on_text(void *context, const char *text, int length)
{
    buffer_append(&((Walk *)context)->text, text, (size_t)length);
}

static void on_end(void *context, const char *name)
{
    Walk *walk = context;
    walk->ok = walk->ok && (!walk->text.failed || error_memory(walk->error));
    if (walk->ok && walk->visitor.end)
        walk->ok = walk->visitor.end(walk->visitor.context, unprefixed(name),
                                     walk->text.length ? walk->text.data : "", walk->error);
    buffer_truncate(&walk->text, 0);
}

static bool parse(const Package *package, const char *member, const char *bytes, size_t size,
                  Walk *walk)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return error_memory(walk->error);
    XML_SetUserData(parser, walk);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    for (size_t at = 0; walk->ok && at <= size; at += FED_BYTES) {
        size_t length = MIN(size - at, FED_BYTES);
        if (XML_Parse(parser, bytes + at, (int)length, length < FED_BYTES) != XML_STATUS_OK &&
            walk->ok)
            walk->ok =
                error_input(walk->error, "%s is damaged: in %s, %s", package->path,
                            text_excerpt(member).text, XML_ErrorString(XML_GetErrorCode(parser)));
    }
    XML_ParserFree(parser);
    return walk->ok;
}

bool xml_walk(Package *package, const char *member, XmlVisitor visitor, Error *error)
{
    uint64_t number, size;
    if (!archive_find(&package->archive, member, &number, &size))
        return error_input(error, "%s is damaged: it lacks %s", package->path,
                           text_excerpt(member).text);
    if (size > package->room)
        return error_input(error, "%s unpacks to %s, too much for the free memory; save it as CSV",
                           package->path, number_bytes((double)size).text);
    Walk walk = {visitor, .error = error, .ok = true};
    char *bytes = memory_array(size, 1, error);
    bool ok = bytes &&
              (archive_read(&package->archive, number, 0, size, bytes, error) ||
               error_input(error, "%s is damaged: %s is cut short or fails its checksum",
                           package->path, text_excerpt(member).text)) &&
              parse(package, member, bytes, size, &walk);
    free(bytes);
    buffer_free(&walk.text);
    return ok;
}
