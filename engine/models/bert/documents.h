/* Splits plain text into documents, sentences and tokens. */
#ifndef STOKER_MODELS_BERT_DOCUMENTS_H
#define STOKER_MODELS_BERT_DOCUMENTS_H

#include "engine/models/bert/pretrained.h"

/* Start from {0}. The tokens themselves are in a TokenizedText. */
typedef struct Documents {
    size_t *sentences; /* the first token of each; it runs to the next one's, or to the end */
    size_t sentence_count, sentence_capacity;
    size_t *starts; /* the first sentence of each document */
    size_t count, capacity;
    bool failed;
} Documents;

/* Adds a text, and overwrites its line ends. Titles such as " = Title = " start documents. In a
 * text with no titles, blank lines do; with neither, every line is a document. A sentence of more
 * than `longest` tokens is split into several. Returns a phrase that says how the documents were
 * divided, or NULL on failure. */
const char *documents_add(Documents *documents, TokenizedText *tokenized, char *text,
                          size_t longest, Error *error);
void documents_free(Documents *documents);

#endif
