/* A set of strings, each with a number. It finds the longest string that a text starts with. */
#ifndef STOKER_TOKENIZE_PIPELINE_TRIE_H
#define STOKER_TOKENIZE_PIPELINE_TRIE_H

#include <stdint.h>

#include "engine/base/memory.h"

#define TRIE_ROOT 0U
#define TRIE_NOWHERE UINT32_MAX

/* Start from {0}. */
typedef struct Trie {
    struct TrieEdge *edges; /* open addressing, by parent and byte */
    size_t count, slot_count;
    bool starts[256]; /* whether any string begins with that byte */
} Trie;

typedef struct TrieMatch {
    size_t length; /* 0 when there is none */
    int32_t value;
} TrieMatch;

/* Adds a string, or replaces its value. `value` must not be negative. The empty string is ignored.
 * Returns false if memory is out. */
bool trie_add(Trie *trie, const char *word, int32_t value);
void trie_free(Trie *trie);

/* The node below which lie the strings that start with `prefix`, or TRIE_NOWHERE. */
uint32_t trie_node(const Trie *trie, const char *prefix);
/* Walks down from `node`, and finds the longest start of the text that completes a string. */
TrieMatch trie_longest(const Trie *trie, uint32_t node, const char *start, const char *end);

#endif
