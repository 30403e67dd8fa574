#include "ui/menu_list.h"

#include <stdlib.h>

#include "engine/base/machine.h"
#include "engine/run/directory.h"

#define REFRESH_SECONDS 1.0
#define REST_PER_READ 50 /* a long list is read less often */
enum { FEW_RUNS = 100 };

void menu_arrange(Menu *menu, const char *filter)
{
    enum { MOST_WORDS = DIALOG_INPUT_BYTES / 2 };
    if (menu->is_arranged && text_equal(filter, menu->arranged_for))
        return;
    char copy[DIALOG_INPUT_BYTES];
    const char *conditions[MOST_WORDS], *words[MOST_WORDS];
    RunQuery query = {
        {conditions, 0}, .words = {words, 0}, .sort = *menu->sort.text ? menu->sort.text : NULL};
    TEXT_COPY(copy, filter);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        if (strpbrk(word, "=<>"))
            conditions[query.conditions.count++] = word;
        else if (*word)
            words[query.words.count++] = word;
    run_list_arrange(&menu->list, &query);
    TEXT_COPY(menu->arranged_for, filter);
    menu->is_arranged = true;
}

void menu_sort_by_next(Menu *menu)
{
    const char *keys[4 + MENU_SETTINGS] = {"", "run", "state", "score"};
    size_t count = 4, present = 0;
    for (size_t i = 0; i < MIN(menu->list.differing.count, MENU_SETTINGS); i++)
        keys[count++] = menu->list.differing.words[i];
    while (present + 1 < count && !text_equal(keys[present], menu->sort.text))
        present++;
    menu->sort = text_label("%s", keys[(present + 1) % count]);
    menu->is_arranged = false;
}

bool menu_is_marked(const Menu *menu, const char *path)
{
    return dictionary_find(&menu->marked, path) != DICTIONARY_ABSENT;
}

void menu_toggle_mark(Menu *menu, const char *path)
{
    Dictionary marked = {0};
    for (size_t i = 0; i < menu->marked.count; i++)
        if (!text_equal(menu->marked.words[i], path))
            dictionary_add(&marked, menu->marked.words[i]);
    if (!menu_is_marked(menu, path))
        dictionary_add(&marked, path);
    dictionary_free(&menu->marked);
    menu->marked = marked;
}

static void find_recipes(Dictionary *recipes)
{
    static const char *const folders[] = {".", "recipes", "etc"};
    dictionary_free(recipes);
    dictionary_add(recipes, "demo");
    for (size_t f = 0; f < COUNT_OF(folders); f++) {
        Listing listing = folder_list(folders[f]);
        for (size_t i = 0; i < listing.count; i++)
            if (text_ends_with(listing_name(&listing, i), ".cfg") &&
                !text_equal(listing_name(&listing, i), "setup.cfg"))
                dictionary_add(recipes, path_join(folders[f], listing_name(&listing, i)).text);
        listing_free(&listing);
    }
}

void menu_poll(App *app)
{
    Menu *menu = &app->menu;
    ViewState *state = &app->states[VIEW_MENU];
    double started = machine_clock();
    bool is_stale = started >= menu->stale_at;
    if (!is_stale && (menu->is_described || !menu->is_drawn))
        return;
    /* The selection stays on its run when others come and go. */
    const CatalogEntry *selected = run_list_entry(&menu->list, state->selected);
    Path path = path_format("%s", selected ? selected->path : "");
    if (is_stale) {
        catalog_read(&menu->list.catalog);
        find_recipes(&menu->recipes);
    }
    if ((menu->is_described = menu->is_drawn || menu->list.catalog.count <= FEW_RUNS))
        run_list_describe(&menu->list);
    menu->is_arranged = false;
    menu_arrange(menu, state->filter);
    for (size_t row = 0; row < menu->list.shown; row++)
        if (text_equal(run_list_entry(&menu->list, row)->path, path.text))
            state->selected = row;
    menu->stale_at =
        machine_clock() + fmax(REFRESH_SECONDS, REST_PER_READ * (machine_clock() - started));
}

void menu_free(Menu *menu)
{
    run_list_free(&menu->list);
    dictionary_free(&menu->marked);
    dictionary_free(&menu->recipes);
}

const RunStatus *menu_selected_status(const App *app)
{
    const ViewState *state = &app->states[VIEW_MENU];
    const CatalogEntry *entry = run_list_entry(&app->menu.list, state->selected);
    return entry && state->pane == MENU_RUNS ? &entry->status : NULL;
}

bool menu_has_live_mark(const Menu *menu)
{
    const Catalog *catalog = &menu->list.catalog;
    for (size_t i = 0; i < catalog->count; i++)
        if (state_is_live(catalog->entries[i].status.state) &&
            menu_is_marked(menu, catalog->entries[i].path))
            return true;
    return false;
}
