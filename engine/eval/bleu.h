/* Corpus BLEU-4 against one reference, as sacreBLEU has it (Post 2018). */
#ifndef STOKER_EVAL_BLEU_H
#define STOKER_EVAL_BLEU_H

#include "engine/base/error.h"

enum { BLEU_ORDER = 4 };

/* Words are split at spaces. BLEU_13A, sacreBLEU's default, first splits off punctuation. */
typedef enum BleuTokens { BLEU_AS_GIVEN, BLEU_13A, BLEU_KINDS } BleuTokens;

/* Start from {0}. */
typedef struct Bleu {
    double matched[BLEU_ORDER], hypothesis[BLEU_ORDER], reference_words;
} Bleu;

bool bleu_add(Bleu *bleu, BleuTokens tokens, const char *hypothesis, const char *reference,
              Error *error);
/* From 0 to 100. */
double bleu_score(const Bleu *bleu);

#endif
