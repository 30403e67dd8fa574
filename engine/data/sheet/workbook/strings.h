/* A workbook's text. A cell holds either its own text, or the number of a shared string. */
#ifndef STOKER_DATA_SHEET_WORKBOOK_STRINGS_H
#define STOKER_DATA_SHEET_WORKBOOK_STRINGS_H

#include "engine/data/sheet/workbook/xml.h"

/* Start from {0}. */
typedef struct Strings {
    Buffer text;    /* the strings end to end, each with its NUL; then the one being read */
    size_t *starts; /* the offsets of the shared strings */
    size_t count, capacity;
    size_t open;      /* where the one being read starts */
    bool in_phonetic; /* within a note on pronunciation, which is not part of the text */
} Strings;

bool strings_read_shared(Strings *strings, Package *package, const char *member, Error *error);
/* Call these two for each tag within a string, whose text may come in runs of several fonts. */
void strings_start_tag(Strings *strings, const char *name);
void strings_end_tag(Strings *strings, const char *name, const char *text);
/* Adds to the string being read, undoing escapes such as _x000D_. */
void strings_add(Strings *strings, const char *text);
/* Ends the string being read, and gives its offset in the text. */
size_t strings_finish(Strings *strings);
void strings_free(Strings *strings);

#endif
