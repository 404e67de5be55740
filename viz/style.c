#include "viz/style.h"

#include <math.h>

#define LINE_INK "#4a5260"
#define BOLD_INK "#d1242f"
#define OPEN_INK "#c26a00"

static const ArrowStyle ARROWS[LINE_STYLES] = {
    [LINE_SOLID] = {LINE_INK, "solid", "0.9", "normal", "───►"},
    [LINE_DASHED] = {LINE_INK, "dashed", "0.9", "empty", "╌╌╌▻"},
    [LINE_BOLD] = {BOLD_INK, "solid", "2", "normal", "━━━►"},
    [LINE_BOLD_DASHED] = {BOLD_INK, "dashed", "2", "empty", "╍╍╍▻"},
    [LINE_OPEN_DASHED] = {OPEN_INK, "dashed", "2", "vee", "╍╍╍>"},
};

static const GroupColours PALETTE[] = {
    {"#d6e8fa", "#3f7cb8"}, {"#ffe3bd", "#c47d1a"}, {"#d3efd0", "#4a9445"}, {"#e8dbf7", "#8660b8"},
    {"#fff7b3", "#a39410"}, {"#fbd7e3", "#c2557c"}, {"#c5efec", "#2b948d"}, {"#e6d8c8", "#8c6d4a"},
};

const ArrowStyle *style_of_arrow(LineStyle style)
{
    return &ARROWS[style];
}

static void write_colour(char colour[8], double hue, double lightness, double strength)
{
    guint8 channels[3];
    for (int i = 0; i < 3; i++)
        channels[i] = (guint8)(lightness + strength * cos(hue - i * 2 * G_PI / 3));
    g_snprintf(colour, 8, "#%02x%02x%02x", channels[0], channels[1], channels[2]);
}

GroupColours style_of_group(int group)
{
    if (group == NO_GROUP)
        return (GroupColours){"#f4f5f7", "#7d8590"};
    if (group < (int)G_N_ELEMENTS(PALETTE))
        return PALETTE[group];

    /* Steps of the golden angle never repeat a hue, and keep neighbours far apart. */
    double hue = group * G_PI * (3 - sqrt(5));
    GroupColours colours;
    write_colour(colours.fill, hue, 212, 36);
    write_colour(colours.border, hue, 115, 60);
    return colours;
}

GroupColours style_of_heat(double heat)
{
    static const int DEEPEST[2][3] = {{0x9c, 0xc6, 0xf2}, {0xff, 0xb8, 0x6b}};
    const int *deepest = DEEPEST[heat > 0];
    const double depth = 0.15 + 0.85 * sqrt(fabs(heat));
    guint8 channels[3];
    for (int i = 0; i < 3; i++)
        channels[i] = (guint8)(255 - depth * (255 - deepest[i]));
    GroupColours colours = PALETTE[heat > 0];
    g_snprintf(colours.fill, sizeof colours.fill, "#%02x%02x%02x", channels[0], channels[1],
               channels[2]);
    return colours;
}

const char *style_of_lock(int lock)
{
    static const char *const INKS[] = {"#0b5cad", "#b35900", "#1a7f37", "#8250df",
                                       "#0a7a85", "#b0287d", "#7a6200", "#6e4630"};
    return lock < 0 ? FAINT_INK : INKS[(size_t)lock % G_N_ELEMENTS(INKS)];
}

const char *style_of_state(const char *name)
{
    static const struct {
        const char *name, *ink;
    } STATES[] = {{"running", "#1a7f37"}, {"lock", "#b3261e"},     {"queued", "#8a6d00"},
                  {"transit", "#0a7a85"}, {"waiting", "#0b5cad"},  {"sleep", "#8250df"},
                  {"disk", "#b35900"},    {"preempted", "#a8327d"}};
    for (size_t i = 0; i < G_N_ELEMENTS(STATES); i++)
        if (g_str_equal(name, STATES[i].name))
            return STATES[i].ink;
    return FAINT_INK;
}
