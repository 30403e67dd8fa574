/* Distinct strings, numbered from 0 in the order that they were first added. */
#ifndef STOKER_BASE_DICTIONARY_H
#define STOKER_BASE_DICTIONARY_H

#include <stdint.h>

#include "engine/base/memory.h"

#define DICTIONARY_ABSENT SIZE_MAX

/* Start from {0}. The dictionary owns its copies of the words. */
typedef struct Dictionary {
    const char **words;
    size_t count, capacity;
    uint32_t *slots; /* open addressing: a word's index plus one, or 0 if empty */
    size_t slot_count;
    Arena arena;
} Dictionary;

/* Returns the index of `word`, or DICTIONARY_ABSENT. */
size_t dictionary_find(const Dictionary *dictionary, const char *word);
/* Returns the index of `word`, adding it if it is new; DICTIONARY_ABSENT when out of memory. */
size_t dictionary_add(Dictionary *dictionary, const char *word);
void dictionary_free(Dictionary *dictionary);

#endif
