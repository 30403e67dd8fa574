#include "engine/tokenize/pipeline/trie.h"

#include <stdlib.h>

typedef struct TrieEdge {
    uint32_t parent, child; /* the root is no one's child, so 0 marks an empty slot */
    int32_t value;          /* of the string that ends at the child, or -1 */
    char byte;
} TrieEdge;

/* The slot that holds the edge, or the empty one where it belongs. */
static TrieEdge *slot_for(const Trie *trie, uint32_t parent, char byte)
{
    uint64_t key = (uint64_t)parent << 8 | (unsigned char)byte;
    for (size_t at = key * 0x9E3779B97F4A7C15U >> 32;; at++) {
        TrieEdge *edge = &trie->edges[at & (trie->slot_count - 1)];
        if (!edge->child || (edge->parent == parent && edge->byte == byte))
            return edge;
    }
}

static bool double_slots(Trie *trie)
{
    Trie larger = *trie;
    larger.slot_count = MAX(64, 2 * trie->slot_count);
    if (larger.slot_count > UINT32_MAX ||
        !(larger.edges = calloc(larger.slot_count, sizeof *larger.edges)))
        return false;
    for (size_t i = 0; i < trie->slot_count; i++)
        if (trie->edges[i].child)
            *slot_for(&larger, trie->edges[i].parent, trie->edges[i].byte) = trie->edges[i];
    free(trie->edges);
    *trie = larger;
    return true;
}

bool trie_add(Trie *trie, const char *word, int32_t value)
{
    uint32_t node = TRIE_ROOT;
    for (const char *at = word; *at; at++) {
        if (2 * trie->count >= trie->slot_count && !double_slots(trie))
            return false;
        TrieEdge *edge = slot_for(trie, node, *at);
        if (!edge->child)
            *edge = (TrieEdge){node, (uint32_t)++trie->count, -1, *at};
        if (!at[1])
            edge->value = value;
        node = edge->child;
    }
    trie->starts[(unsigned char)*word] = *word != '\0';
    return true;
}

void trie_free(Trie *trie)
{
    free(trie->edges);
    *trie = (Trie){0};
}

uint32_t trie_node(const Trie *trie, const char *prefix)
{
    uint32_t node = TRIE_ROOT;
    for (; *prefix; prefix++)
        if (!trie->count || !(node = slot_for(trie, node, *prefix)->child))
            return TRIE_NOWHERE;
    return node;
}

TrieMatch trie_longest(const Trie *trie, uint32_t node, const char *start, const char *end)
{
    TrieMatch match = {0};
    for (const char *at = start; trie->count && at < end; at++) {
        const TrieEdge *edge = slot_for(trie, node, *at);
        if (!edge->child)
            break;
        if (edge->value >= 0)
            match = (TrieMatch){(size_t)(at + 1 - start), edge->value};
        node = edge->child;
    }
    return match;
}
