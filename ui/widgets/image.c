#include "ui/widgets/image.h"

#include <math.h>
#include <nettle/base64.h>

#include "engine/run/batches.h"

/* Of the 256 colours, 216 are a cube with six levels of each primary, and the last 24 are greys. */
enum { CUBE = 16, CUBE_LEVELS = 6, GREYS = 232, GREY_COUNT = 24, PRIMARIES = 3 };
enum { MOST_BYTES = PRIMARIES * BATCH_LONGEST_SIDE * BATCH_LONGEST_SIDE };

typedef struct Pixels {
    int width, height, channels;
    uint8_t bytes[MOST_BYTES + 4];
} Pixels;

typedef struct Colour {
    double of[PRIMARIES];
} Colour;

static int side_at(const json_t *image, const char *key)
{
    double side = json_number_at(image, key);
    return side >= 1 && side <= BATCH_LONGEST_SIDE ? (int)side : 0;
}

static bool decode(Pixels *pixels, const json_t *image)
{
    const char *text = json_text_at(image, "pixels");
    size_t length = 0;
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    pixels->width = side_at(image, "width");
    pixels->height = side_at(image, "height");
    pixels->channels = json_number_at(image, "channels") == PRIMARIES ? PRIMARIES : 1;
    return BASE64_DECODE_LENGTH(strlen(text)) <= sizeof pixels->bytes &&
           base64_decode_update(&decoder, &length, pixels->bytes, strlen(text), text) && length &&
           length == (size_t)pixels->width * (size_t)pixels->height * (size_t)pixels->channels;
}

/* The mean of the pixels that lie in one cell of a grid of `across` by `down`. */
static Colour colour_at(const Pixels *pixels, int x, int y, int across, int down)
{
    int left = x * pixels->width / across, right = MAX(left + 1, (x + 1) * pixels->width / across);
    int top = y * pixels->height / down, bottom = MAX(top + 1, (y + 1) * pixels->height / down);
    Colour mean = {0};
    for (int row = top; row < bottom; row++)
        for (int column = left; column < right; column++)
            for (int i = 0; i < PRIMARIES; i++)
                mean.of[i] += pixels->bytes[(row * pixels->width + column) * pixels->channels +
                                            i % pixels->channels] /
                              (double)((bottom - top) * (right - left));
    return mean;
}

static double brightness(Colour colour)
{
    return 0.299 * colour.of[0] + 0.587 * colour.of[1] + 0.114 * colour.of[2];
}

static uint8_t nearest_of_256(Colour colour)
{
    int in_cube = 0, grey = CLAMP((int)lround((brightness(colour) - 8) / 10), 0, GREY_COUNT - 1);
    double cube_error = 0, grey_error = 0;
    for (int i = 0; i < PRIMARIES; i++) {
        int level = colour.of[i] < 48
                        ? 0
                        : CLAMP((int)lround((colour.of[i] - 55) / 40), 1, CUBE_LEVELS - 1);
        in_cube = CUBE_LEVELS * in_cube + level;
        cube_error += pow(colour.of[i] - (level ? 55 + 40 * level : 0), 2);
        grey_error += pow(colour.of[i] - (8 + 10 * grey), 2);
    }
    return (uint8_t)(cube_error < grey_error ? CUBE + in_cube : GREYS + grey);
}

void image_draw(Area area, const json_t *image)
{
    static const char ramp[] = " .:-=+*#%@";
    const Canvas *canvas = area.canvas;
    bool has_blocks =
        canvas->has_256_colours && canvas->unicode && !text_equal(canvas->glyphs->name, "ascii");
    Pixels pixels;
    if (!decode(&pixels, image)) {
        area_remark(area, "damaged");
        return;
    }
    for (int y = 0; y < area.height; y++) {
        for (int x = 0; x < area.width; x++) {
            Colour upper = colour_at(&pixels, x, 2 * y, area.width, 2 * area.height),
                   lower = colour_at(&pixels, x, 2 * y + 1, area.width, 2 * area.height);
            double level = (brightness(upper) + brightness(lower)) / 512;
            if (has_blocks)
                area_put_pixels(area, x, y, nearest_of_256(upper), nearest_of_256(lower));
            else
                area_put(area, x, y, (char32_t)ramp[(size_t)(level * (double)strlen(ramp))],
                         STYLE_PLAIN);
        }
    }
}
