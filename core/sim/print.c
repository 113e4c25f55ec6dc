/* The two calls by which a kernel speaks: vprintf and __assertfail. */
#include <stdio.h>
#include <string.h>

#include "sim/grid.h"

enum { MOST_ARGUMENTS = 32 }; /* CUDA's limit */

/* Reads what the thread could read itself. */
static const char *checked(const HdSimSite *site, uint64_t address, unsigned size)
{
    HdSimSite read = *site;
    read.operation = HD_SIM_READS | HD_SIM_JOINED;
    read.alignment = size;
    hd_sim_access(&read, (uint64_t[]){address, size});
    return hd_sim_pointer(address);
}

/* The arguments lie one after another, each aligned to its size. */
static uint64_t next_argument(const HdSimSite *site, uint64_t *address, unsigned size)
{
    uint64_t bits = 0;
    *address += -*address % size;
    memcpy(&bits, checked(site, *address, size), size);
    *address += size;
    return bits;
}

/* `flags` is all that stands between the '%' and the size. */
static void convert(const HdSimSite *site, HdText *text, const char *flags, const char *size,
                    char conversion, uint64_t *arguments)
{
    bool is_real = strchr("aAeEfFgG", conversion) != NULL;
    bool is_wide = is_real || *size == 'l' || conversion == 's' || conversion == 'p';
    uint64_t bits = next_argument(site, arguments, is_wide ? sizeof(uint64_t) : sizeof(uint32_t));
    bool is_integer = strchr("diouxX", conversion) != NULL;
    const char *format =
        hd_format(text->arena, "%%%s%s%c", flags, is_integer ? size : "", conversion);
    double real;
    memcpy(&real, &bits, sizeof real);
    if (is_real)
        hd_text_printf(text, format, real);
    else if (conversion == 's')
        hd_text_printf(text, format, bits ? checked(site, bits, 1) : "(null)");
    else if (is_wide)
        hd_text_printf(text, format, bits);
    else
        hd_text_printf(text, format, (unsigned)bits);
}

uint64_t hd_sim_vprintf(const HdSimSite *site, const uint64_t *operands)
{
    HdArena *arena = &site->simulation->launch.arena;
    HdText text = {.arena = arena};
    uint64_t arguments = operands[1];
    unsigned count = 0;
    for (const char *at = checked(site, operands[0], 1); *at; at++) {
        bool is_conversion = *at == '%';
        at += is_conversion;
        if (!is_conversion || *at == '%') {
            hd_text_append(&text, at, 1);
            continue;
        }
        size_t flags = strspn(at, "#0- +");
        size_t width = strspn(at + flags, "0123456789"), precision = 0;
        flags += width;
        if (at[flags] == '.')
            flags += 1 + (precision = strspn(at + flags + 1, "0123456789"));
        size_t size = at[flags] == 'h' ? 1 : HD_MIN(strspn(at + flags, "l"), 2);
        char conversion = at[flags + size];
        if (!conversion || !strchr("cdiouxXpaAeEfFgGs", conversion) || HD_MAX(width, precision) > 4)
            hd_sim_fail(site, "vprintf cannot convert '%%%.*s'", (int)(flags + size + 1), at);
        if (++count > MOST_ARGUMENTS)
            hd_sim_fail(site, "vprintf takes at most %d arguments", MOST_ARGUMENTS);
        convert(site, &text, hd_arena_copy(arena, at, flags),
                hd_arena_copy(arena, at + flags, size), conversion, &arguments);
        at += flags + size;
    }
    if (text.size)
        fwrite(text.bytes, 1, text.size, stdout);
    fflush(stdout);
    return count;
}

/* (message, file, line, function, size of a character) */
uint64_t hd_sim_assert_fail(const HdSimSite *site, const uint64_t *operands)
{
    HdSimSite place = *site;
    place.loc = (HdLoc){checked(site, operands[1], 1), 0, 0};
    place.loc.file =
        hd_format(&site->simulation->launch.arena, "%s:%u", place.loc.file, (unsigned)operands[2]);
    hd_sim_fail(&place, "assertion failed: %s", checked(site, operands[0], 1));
}
