/* A workbook's text. A cell holds its own, or the number of one of the shared strings. */
#ifndef STOKER_DATA_WORKBOOK_STRINGS_H
#define STOKER_DATA_WORKBOOK_STRINGS_H

#include "engine/data/workbook/xml.h"

/* Start from {0}. */
typedef struct Strings {
    Buffer text;    /* the strings end to end, each with its NUL; then the one being read */
    size_t *starts; /* of the shared ones */
    size_t count, capacity;
    size_t open;     /* where the one being read starts */
    bool in_reading; /* within a note on how to pronounce the text, which is no part of it */
} Strings;

bool strings_read_shared(Strings *strings, Package *package, const char *member, Error *error);
/* These two take the tags within a string, whose text may come in runs of several fonts. */
void strings_start_tag(Strings *strings, const char *name);
void strings_end_tag(Strings *strings, const char *name, const char *text);
/* Adds to the string being read, undoing escapes such as _x000D_. */
void strings_add(Strings *strings, const char *text);
/* Ends the string being read, and gives its offset in the text. */
size_t strings_finish(Strings *strings);
void strings_free(Strings *strings);

#endif
