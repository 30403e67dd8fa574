/* Walks through an XML member of a workbook's zip archive, with Expat. */
#ifndef STOKER_DATA_SHEET_WORKBOOK_XML_H
#define STOKER_DATA_SHEET_WORKBOOK_XML_H

#include "engine/base/memory.h"
#include "engine/formats/archive.h"

typedef struct Package {
    const char *path; /* for messages */
    Archive archive;
    size_t room; /* the most bytes that any one thing may take in memory */
} Package;

/* The functions to call for each tag. Names come without their namespace prefix, and `text` is the
 * text since the last tag. Either function may be NULL. The walk stops if one fails. */
typedef struct XmlVisitor {
    bool (*start)(void *context, const char *name, const char **attributes, Error *error);
    bool (*end)(void *context, const char *name, const char *text, Error *error);
    void *context;
} XmlVisitor;

bool xml_walk(Package *package, const char *member, XmlVisitor visitor, Error *error);
/* An attribute's value, or "" if the tag lacks it. */
const char *xml_attribute(const char **attributes, const char *name);

#endif
