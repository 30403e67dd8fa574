/* Walking through an XML member of a workbook's zip archive, with Expat. */
#ifndef STOKER_DATA_WORKBOOK_XML_H
#define STOKER_DATA_WORKBOOK_XML_H

#include "engine/base/memory.h"
#include "engine/formats/archive.h"

typedef struct Package {
    const char *path; /* for messages */
    Archive archive;
    size_t room; /* the most bytes that any one thing may take in memory */
} Package;

/* Names have no prefix. `text` is what stood since the last tag. Either function may be NULL, and
 * stops the walk by failing. */
typedef struct XmlVisitor {
    bool (*start)(void *context, const char *name, const char **attributes, Error *error);
    bool (*end)(void *context, const char *name, const char *text, Error *error);
    void *context;
} XmlVisitor;

bool xml_walk(Package *package, const char *member, XmlVisitor visitor, Error *error);
/* "" if there is none. */
const char *xml_attribute(const char **attributes, const char *name);

#endif
