#include "engine/script/printed/words.h"

#include <ctype.h>
#include <pthread.h>

#include "engine/base/dictionary.h"

enum { LONGEST_WORD = 24, MOST_WORDS = 1024 };

static const struct {
    unsigned kinds;
    const char *words;
} lists[] = {
    {WORD_TRAIN, "train training"},
    {WORD_VALID,
     "val valid validation validate validating dev eval evaluation evaluate evaluating"},
    {WORD_TEST, "test testing"},
    {WORD_ACTIVITY, "validating evaluating testing running"},

    {WORD_METRIC | WORD_RISING,
     "acc accuracy auc auroc auprc f1 bleu rouge rougel precision prec recall reward rew score iou "
     "miou dice map psnr ssim ndcg mrr mcc r2 top1 top5"},
    {WORD_METRIC | WORD_FALLING,
     "loss nll ppl perplexity err merror mse rmse mae mape wer cer bpb bpc kl cost"},
    {WORD_RISING, "return"},
    {WORD_FALLING, "error l1 l2 fid"},
    {WORD_OPTIMIZER, "lr learning_rate grad_norm gradient_norm gnorm"},

    {WORD_EPOCH, "epoch epochs ep epoch_num"},
    {WORD_STEP, "step steps global_step train_step iter iters iter_num iteration iterations itr it "
                "round update updates num_updates episode episodes total_timesteps"},
    {WORD_STEP | WORD_BATCH, "batch batches batch_idx minibatch"},
    {WORD_PLURAL, "epochs steps iters iterations updates episodes batches num_updates"},

    {WORD_IDENTIFIER, "cuda gpu cpu device rank pid line port fold trial seed worker process v_num "
                      "errno code params parameters index idx id size examples samples instances"},
    {WORD_MEMBER, "class client layer task top"},
    {WORD_SETTING, "max min num n use per every total_steps warmup target weight scale coef coeff "
                   "lambda alpha beta gamma factor threshold thresh patience decay interval freq "
                   "type eps smoothing ratio frac fraction"},
    {WORD_SETTINGS, "namespace args arguments trainingarguments config configuration settings "
                    "options hyperparameters hparams"},
    {WORD_DURATION, "time times elapsed eta etc took wall duration runtime remaining dt ms s sec "
                    "secs second seconds mins minutes hours"},
    {WORD_UNIT, "ms sec secs seconds mins minutes hours kb mb gb mib gib"},

    {WORD_FILLER, "the this of is was on at in for after over end set data dataset split subset "
                  "images samples examples network model new now done finished completed result "
                  "results metrics stats summary performance info debug root main __main__ cv_agg"},
    {WORD_OPTIONAL, "avg average averaged mean total overall running current final epoch batch "
                    "minibatch step iter iteration episode"},
    {WORD_LINK, "is was of"},
    {WORD_PREPOSITION, "on at in for after over of the"},
    {WORD_JOINER, "with and but achieved reached got has had info debug warning"},
    {WORD_BEST, "best lowest highest"},
    {WORD_REMARK, "improved improve decreased increased from to by than previous prev old start "
                  "starting using setting expected"},
    {WORD_NONFINITE, "nan inf infinity"},
    {WORD_STATISTIC, "std standard p q max min abs"},
    {WORD_ABBREVIATION, "avg val valid eval train acc err"},
};

/* The vocabulary is filled once, and kept until the process ends. */
static Dictionary vocabulary;
static unsigned kinds_of[MOST_WORDS];

static void fill_vocabulary(void)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t length;
        for (const char *rest = lists[i].words, *word; (word = text_word(&rest, &length));) {
            size_t index = dictionary_add(&vocabulary, text_label("%.*s", (int)length, word).text);
            if (index < MOST_WORDS)
                kinds_of[index] |= lists[i].kinds;
        }
    }
}

static unsigned look_up(const char *word)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_vocabulary);
    size_t index = dictionary_find(&vocabulary, word);
    return index < MOST_WORDS ? kinds_of[index] : 0;
}

unsigned words_kinds(const char *word, size_t length)
{
    char lower[LONGEST_WORD + 1];
    if (!length || length > LONGEST_WORD)
        return 0;
    for (size_t i = 0; i < length; i++)
        lower[i] = (char)tolower((unsigned char)word[i]);
    lower[length] = '\0';
    unsigned kinds = look_up(lower);
    if (kinds)
        return kinds;
    if (strstr(lower, "loss"))
        return WORD_METRIC | WORD_FALLING;
    /* A metric may be numbered, as acc5 and map50 are. */
    size_t letters = length;
    while (letters && isdigit((unsigned char)lower[letters - 1]))
        lower[--letters] = '\0';
    return letters < length ? look_up(lower) & (WORD_METRIC | WORD_DIRECTED) : 0;
}

Meaning words_meaning(const char *name)
{
    size_t whole_length = strlen(name);
    unsigned whole = words_kinds(name, whole_length);
    Meaning meaning = {whole, whole, whole, whole};
    for (const char *part = name; *part; part += *part != '\0') {
        size_t length = strcspn(part, NAME_SEPARATORS);
        if (length == whole_length)
            break;
        meaning.any |= meaning.last = words_kinds(part, length);
        if (part == name)
            meaning.first = meaning.last;
        part += length;
    }
    return meaning;
}

Role words_role(unsigned kinds)
{
    return kinds & WORD_TRAIN   ? ROLE_TRAIN
           : kinds & WORD_VALID ? ROLE_VALID
           : kinds & WORD_TEST  ? ROLE_TEST
                                : ROLE_NONE;
}
