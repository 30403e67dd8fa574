/* Plain text cut into documents, sentences and tokens. */
#ifndef STOKER_MODELS_BERT_DOCUMENTS_H
#define STOKER_MODELS_BERT_DOCUMENTS_H

#include "engine/models/bert/pretrained.h"

/* Start from {0}. The tokens are the tokenized's. */
typedef struct Documents {
    size_t *sentences; /* where each starts; the next one, or the tokenized's end, ends it */
    size_t sentence_count, sentence_capacity;
    size_t *starts; /* the first sentence of each document */
    size_t count, capacity;
    bool failed;
} Documents;

/* Adds text, which it spoils. Titles such as " = Title = " start documents; in a text with none,
 * blank lines do; in one with neither, every line is a document. Returns which it was. A sentence
 * of more than `longest` tokens is cut into several. */
const char *documents_add(Documents *documents, TokenizedText *tokenized, char *text,
                          size_t longest);
void documents_free(Documents *documents);

#endif
