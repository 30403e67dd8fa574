#include "src/notify/places.h"

#include <libconfig.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/crc32c.h"
#include "engine/base/json.h"
#include "engine/base/text_file.h"

enum { MOST_BYTES = 1 << 16 };

static bool check_url(const char *url, Error *error)
{
    return !*url || text_starts_with(url, "https://") || text_starts_with(url, "http://") ||
           error_input(error, "give an address that starts with https:// or http://");
}

static bool take_setting(Places *places, const config_setting_t *setting, Error *error)
{
    const char *name = config_setting_name(setting), *value = config_setting_get_string(setting);
    bool is_url = text_equal(name, "notify");
    if (!is_url && !text_among(name, "notify_command|notify-command"))
        return error_input(
            error, "%s is not a setting of this file, which takes notify and notify_command", name);
    if (!value)
        return error_input(error, "%s needs text in double quotes", name);
    *(is_url ? &places->url : &places->command) = path_format("%s", value);
    return !is_url || check_url(value, error);
}

static bool read_config(Places *places, Error *error)
{
    Path path = path_of_config("stoker.cfg");
    struct stat facts;
    if (stat(path.text, &facts) != 0 || !facts.st_size)
        return true;
    Buffer text = {0};
    config_t config;
    config_init(&config);
    bool ok = text_file_read(path.text, MOST_BYTES, &text, error) &&
              (config_read_string(&config, text.data ? text.data : "") ||
               error_input(error, "%s:%d: %s", path.text, config_error_line(&config),
                           config_error_text(&config)));
    const config_setting_t *setting;
    for (unsigned i = 0; ok && (setting = config_setting_get_elem(config_root_setting(&config), i));
         i++)
        ok = take_setting(places, setting, error) ||
             error_within(error, "%s:%u", path.text, config_setting_source_line(setting));
    config_destroy(&config);
    buffer_free(&text);
    return ok;
}

bool places_choose(Places *places, const Options *options, Error *error)
{
    *places = (Places){0};
    if (!read_config(places, error))
        return false;
    if (options->notify)
        places->url = path_format("%s", options->notify);
    if (options->notify_command)
        places->command = path_format("%s", options->notify_command);
    return check_url(places->url.text, error) || error_within(error, "--notify");
}

static Path kept_path(const char *run)
{
    Path place = path_absolute(run);
    return path_of_state(
        text_label("notify/%08x.json", crc32c(0, place.text, strlen(place.text))).text);
}

void places_keep(const Places *places, const char *run)
{
    json_t *kept = json_pack("{so so}", "url", json_from_text(places->url.text), "command",
                             json_from_text(places->command.text));
    if (folder_make(path_of_state("notify").text, &(Error){0}))
        json_write_private_file(kept_path(run).text, kept, &(Error){0});
    json_decref(kept);
}

void places_recall(Places *places, const char *run)
{
    json_t *kept = json_read_file(kept_path(run).text, &(Error){0});
    if (kept)
        *places = (Places){path_format("%s", json_text_at(kept, "url")),
                           path_format("%s", json_text_at(kept, "command"))};
    json_decref(kept);
}

void places_forget(const char *run)
{
    unlink(kept_path(run).text);
}
