#include "engine/base/secrets.h"

#include <ctype.h>

#include "engine/base/text.h"

#define DIGITS "0123456789"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS ALPHANUMERIC "_-."
#define QUOTE_WITHIN_QUOTES "'\\''"

enum { RANDOM_RUN = 12 }; /* characters: the last group of a UUID has this many */

typedef struct Span {
    const char *start, *end;
} Span;

/* What a name says about its value. */
typedef enum Suspicion {
    NOT_SECRET,
    SECRET_IF_RANDOM,   /* --text_key names a column, but --vendor_key may be an API key */
    SECRET_UNLESS_TEXT, /* --vendor_token, unless the value is a count or a token such as <s> */
    SECRET,
} Suspicion;

/* The words before "token" or "key" that make it a credential. */
static const char services[] = "|access|account|anthropic|api|app|auth|aws|azure|bearer|bot|client|"
                               "comet|db|encryption|gh|github|gitlab|hf|hub|huggingface|kaggle|"
                               "license|mlflow|neptune|openai|private|secret|session|wandb";
/* The words before "token" that make it a tokenizer's token. */
static const char vocabulary[] = "blank|bos|class|cls|delimiter|end|eod|eos|eot|first|image|"
                                 "initializer|instance|last|mask|modifier|new|next|pad|padding|per|"
                                 "placeholder|sep|sos|special|start|stop|trigger|unk|unknown";

/* How well-known services start their tokens, and the least number of characters that follow. */
static const struct {
    const char *start;
    size_t rest;
} shapes[] = {{"hf_", 30},  {"api_org_", 30}, {"sk-", 20},         {"ghp_", 30},     {"gho_", 30},
              {"ghs_", 30}, {"ghu_", 30},     {"github_pat_", 30}, {"glpat-", 20},   {"AKIA", 16},
              {"ASIA", 16}, {"AIza", 30},     {"ya29.", 30},       {"xoxb-", 20},    {"xoxp-", 20},
              {"gsk_", 30}, {"eyJ", 30},      {"dapi", 32},        {"wandb_v1_", 30}};

/* Whoever knows the rest of such an address can post to it. */
static const char *const webhooks[] = {"hooks.slack.com/services/", "discord.com/api/webhooks/",
                                       "discordapp.com/api/webhooks/", "ntfy.sh/"};

static size_t length_of(Span span)
{
    return (size_t)(span.end - span.start);
}

static Label lower_case(Span span)
{
    Label word = text_label("%.*s", (int)MIN(length_of(span), sizeof word.text), span.start);
    for (char *at = word.text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return word;
}

/* Takes the last word off a name such as --hub_token, wandb.api-key or apiKey. */
static Label take_last_word(Span *name)
{
    while (name->end > name->start && !isalpha((unsigned char)name->end[-1]))
        name->end--;
    Span word = {name->end, name->end};
    while (word.start > name->start && isalpha((unsigned char)word.start[-1]) &&
           !(word.start < word.end && isupper((unsigned char)word.start[0]) &&
             islower((unsigned char)word.start[-1])))
        word.start--;
    name->end = word.start;
    return lower_case(word);
}

static Suspicion suspicion_of(Span name)
{
    if (length_of(name) == strlen("KEY") && text_starts_with(name.start, "KEY"))
        return SECRET_IF_RANDOM; /* as in the messages that ask for KEY=VALUE */
    Label last = take_last_word(&name), before = take_last_word(&name);
    if (text_ends_with(last.text, "password") ||
        text_among(last.text, "passwd|passphrase|secret|apikey|accesskey|secretkey|apitoken|"
                              "authtoken|accesstoken|hftoken|webhook|bearer") ||
        (text_equal(before.text, "webhook") && text_equal(last.text, "url")))
        return SECRET;
    if (text_among(last.text, "token|key|pass|pat|auth") && text_among(before.text, services))
        return SECRET;
    if (text_equal(last.text, "token"))
        return text_among(before.text, vocabulary) ? NOT_SECRET : SECRET_UNLESS_TEXT;
    return text_among(last.text, "key|pass|pat|auth|credential|credentials|sig|signature|login")
               ? SECRET_IF_RANDOM
               : NOT_SECRET;
}

/* Whether the text holds a long run of letters and digits that no person would write as a word. */
static bool looks_random(Span text)
{
    size_t run = 0, changes = 0;
    for (const char *at = text.start; at < text.end; at++) {
        unsigned char c = (unsigned char)*at;
        run = isalnum(c) ? run + 1 : 0;
        if (run < 2)
            changes = 0;
        else
            changes += !isdigit(c) != !isdigit((unsigned char)at[-1]) ||
                       (isupper(c) && islower((unsigned char)at[-1]));
        if (run >= RANDOM_RUN && changes >= 3)
            return true;
    }
    return false;
}

/* Booleans, null and references to shell variables are never secret, whatever `name` is. */
static bool is_secret(Span name, Span value)
{
    Label plain = lower_case(value);
    bool variable =
        *value.start == '$' && (strchr("{(", value.start[1]) ||
                                (isupper((unsigned char)value.start[1]) && !looks_random(value)));
    if (variable || text_among(plain.text, "|true|false|none|null"))
        return false;
    Suspicion suspicion = suspicion_of(name);
    if (suspicion == SECRET_UNLESS_TEXT)
        return !strchr("<[", *value.start) && plain.text[strspn(plain.text, DIGITS)];
    return suspicion == SECRET || (suspicion == SECRET_IF_RANDOM && looks_random(value));
}

/*
 * Whether `next` is the value of `name`, when only a space separates them. A name with no dash
 * before it is usually a word of a sentence, as in "set HF_TOKEN to".
 */
static bool is_given_to(Span name, Span next)
{
    if (*next.start == '-' || text_among(lower_case(next).text, "and|is|must|needs|or|to"))
        return false;
    return *name.start == '-' || looks_random(next) ||
           (length_of(name) == strlen("Bearer") && text_starts_with(name.start, "Bearer")) ||
           (memchr(name.start, '.', length_of(name)) && isupper((unsigned char)*name.start));
}

/* The quote that starts at `at`, as a shell or JSON writes it; "" if there is none. */
static const char *quote_at(const char *at)
{
    static const char *const quotes[] = {QUOTE_WITHIN_QUOTES, "\\\"", "\"", "'"};
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (text_starts_with(at, quotes[i]))
            return quotes[i];
    return "";
}

static const char *closing_quote(const char *at, const char *quote)
{
    while (*at && !text_equal(quote_at(at), quote))
        at += MAX(strlen(quote_at(at)), 1);
    return at;
}

/* The value at `at`, without its quotes. */
static Span value_at(const char *at)
{
    const char *quote = quote_at(at);
    if (*quote)
        return (Span){at + strlen(quote), closing_quote(at + strlen(quote), quote)};
    Span value = {at, at};
    while (!strchr(" \t\n;&|)}", *value.end) && !*quote_at(value.end))
        value.end += *value.end == '\\' && value.end[1] ? 2 : 1;
    return value;
}

/* Whether a shell runs the word after this one as a command, as after -c or -lc. */
static bool precedes_command(Span flag)
{
    return length_of(flag) >= 2 && flag.start[0] == '-' && flag.start[1] != '-' &&
           flag.end[-1] == 'c';
}

/* The value that `line` gives to `name`, or an empty span. `previous` is the word before `name`. */
static Span value_of(const char *line, Span previous, Span name)
{
    const char *at = name.end;
    if (*at == '=' && name.start > line && name.start[-1] == '\'' && !*quote_at(at + 1) &&
        !precedes_command(previous))
        return (Span){at + 1, closing_quote(at + 1, "'")};
    if (*at == '=')
        return value_at(at + 1);
    /* An assignment in code: token = "x", or environ["TOKEN"] = "x". */
    const char *sign = at + strspn(at, "\"'] "), *assigned = sign + strspn(sign, "= ");
    if (*sign == '=' && *quote_at(assigned))
        return value_at(assigned);
    /* After a colon, a value is quoted as in JSON, or follows a header such as X-Api-Key. */
    const char *colon = at + strlen(quote_at(at));
    if (*colon == ':') {
        const char *next = colon + 1 + strspn(colon + 1, " ");
        bool is_header =
            isupper((unsigned char)*name.start) && memchr(name.start, '-', length_of(name));
        Span value = value_at(next);
        return *quote_at(next) || is_header || looks_random(value) ? value : (Span){at, at};
    }
    Span value = value_at(at + strspn(at, " \t"));
    return isblank((unsigned char)*at) && is_given_to(name, value) ? value : (Span){at, at};
}

/* The password in "://user:password@host", a token that stands alone before an HTTP host, or the
 * path of a webhook. */
static Span url_secret(Span scheme)
{
    Span none = {scheme.end, scheme.end};
    if (!text_starts_with(scheme.end, "://"))
        return none;
    const char *user = scheme.end + strlen("://");
    for (size_t i = 0; i < COUNT_OF(webhooks); i++)
        if (text_starts_with(user, webhooks[i]))
            return value_at(user + strlen(webhooks[i]));
    const char *end = memrchr(user, '@', strcspn(user, "/ \t\n'\""));
    if (!end)
        return none;
    const char *colon = memchr(user, ':', (size_t)(end - user));
    if (colon && colon + 1 < end && !looks_random((Span){user, colon}))
        return (Span){colon + 1, end};
    return colon || text_among(lower_case(scheme).text, "http|https") ? (Span){user, end} : none;
}

static bool has_token_shape(Span word)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        size_t length = strlen(shapes[i].start);
        if (text_starts_with(word.start, shapes[i].start) &&
            length_of(word) >= length + shapes[i].rest)
            return looks_random((Span){word.start + length, word.end}) ||
                   strspn(word.start + length, ALPHANUMERIC) >= shapes[i].rest;
    }
    return false;
}

/* The first secret at or after `at`; empty if there is none. */
static Span next_secret(const char *line, const char *at)
{
    Span name = {at, at};
    while (*(at += strcspn(at, NAME_CHARACTERS))) {
        Span previous = name;
        name = (Span){at, at + strspn(at, NAME_CHARACTERS)};
        if (has_token_shape(name))
            return name;
        Span value = url_secret(name);
        if (length_of(value))
            return value;
        if (suspicion_of(name) != NOT_SECRET &&
            is_secret(name, value = value_of(line, previous, name)))
            return value;
        at = name.end;
    }
    return (Span){at, at};
}

void secrets_mask_line(char *line, size_t size)
{
    for (Span secret = next_secret(line, line); length_of(secret);) {
        size_t offset = (size_t)(secret.start - line), mask = strlen(SECRET_MASK);
        size_t room = size - 1 - offset;
        size_t rest = room > mask ? MIN(strlen(secret.end), room - mask) : 0;
        mask = MIN(mask, room);
        memmove(line + offset + mask, secret.end, rest);
        memset(line + offset, *SECRET_MASK, mask);
        line[offset + mask + rest] = '\0';
        secret = next_secret(line, line + offset + mask);
    }
}

void secrets_mask_text(Buffer *text)
{
    Buffer masked = {0};
    int length;
    for (const char *rest = text->data, *line; (line = text_line(&rest, &length));) {
        /* The line gets room to double, since a mask may be longer than its secret. */
        size_t start = masked.length, size = 2 * (size_t)length + 1;
        char *copy = buffer_extend(&masked, size);
        if (!copy)
            break;
        text_format(copy, size, "%.*s", length, line);
        secrets_mask_line(copy, size);
        buffer_truncate(&masked, start + strlen(copy));
        buffer_add(&masked, line[length] ? "\n" : "");
    }
    buffer_free(text);
    *text = masked;
}

Path secrets_mask_word(const char *previous, const char *word)
{
    Span flag = {previous, previous + strlen(previous)}, whole = {word, word + strlen(word)};
    if (!previous[strspn(previous, NAME_CHARACTERS)] && is_given_to(flag, whole) &&
        is_secret(flag, whole))
        return path_format(SECRET_MASK);
    Span name = {word, word + strspn(word, NAME_CHARACTERS "+")};
    if (*name.end == '=' && !precedes_command(flag) &&
        is_secret(name, (Span){name.end + 1, whole.end}))
        return path_format("%.*s=" SECRET_MASK, (int)length_of(name), word);
    Path masked = path_format("%s", word);
    secrets_mask_line(masked.text, sizeof masked.text);
    return masked;
}
