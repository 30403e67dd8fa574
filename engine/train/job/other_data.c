#include "engine/train/job/other_data.h"

#include "engine/data/borrowed.h"

static bool open_unchanged(Source *source, const Recipe *recipe, const json_t *assets, Error *error)
{
    return source_open(source, recipe, NULL, assets, (PhaseListener){0}, error) &&
           source_check_unchanged(source, assets, error);
}

bool other_data_find(bool *other, json_t *assets, const Recipe *before, const Recipe *after,
                     Error *error)
{
    Source source = {0};
    *other = source_kind(after)->takes_other_data && !open_unchanged(&source, after, assets, error);
    source_close(&source);
    if (!*other)
        return true;
    bool holds_out = !*after->data.valid && after->data.valid_share > 0;
    json_t *hashes = !holds_out ? json_array()
                     : open_unchanged(&source, before, assets, error)
                         ? borrowed_hashes(&source, error)
                         : NULL;
    source_close(&source);
    return json_object_set_new(assets, BORROWED_KEY, hashes) == 0 ||
           error_input(error,
                       "%s has changed since the run read it, so its held-out rows are not known; "
                       "put the original back beside the new file, or give --set data.valid=FILE",
                       before->data.train);
}
