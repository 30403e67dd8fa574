#include "ui/base/glyphs.h"

#include "engine/base/text.h"

static char32_t braille_dots(unsigned bits)
{
    static const uint8_t dots[] = {0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80};
    char32_t cell = 0x2800;
    for (size_t i = 0; i < COUNT_OF(dots); i++)
        cell |= bits >> i & 1 ? dots[i] : 0;
    return cell;
}

static char32_t block_dots(unsigned bits)
{
    return U" ▀▄█"[bits];
}

static char32_t ascii_dots(unsigned bits)
{
    return U" '-*.|:|"[bits];
}

static const Glyphs sets[] = {
    {"braille", 2, 4, braille_dots, U"▁▂▃▄▅▆▇█", U"░▒▓█", U"─│┌┐└┘", U'━', U'╸', U'─', U'•', U'▲',
     U'…'},
    {"block", 1, 2, block_dots, U"▁▂▃▄▅▆▇█", U"░▒▓█", U"─│┌┐└┘", U'█', U'▌', U'░', U'•', U'▲',
     U'…'},
    {"ascii", 1, 3, ascii_dots, U"_.,-=+*#", U".:*#", U"-|++++", '#', '>', '.', 'o', '^', '~'},
};

const Glyphs *glyphs_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(sets); i++)
        if (text_equal(sets[i].name, name))
            return &sets[i];
    return NULL;
}
