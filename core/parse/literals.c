/* The values of numbers and strings. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "parse/grammar.h"

/* 16 or more if it is no digit. */
static unsigned digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    c |= 'a' - 'A';
    return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10) : 16;
}

static const char *skip_digits(const char *text, unsigned base)
{
    while (digit_value(*text) < base)
        text++;
    return text;
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static HdExpr *report_malformed(HdParser *p, const HdToken *token)
{
    return hd_sema_error(p->sema, token->loc, "'%.60s' is not a valid number", token->text);
}

static HdExpr *read_integer(HdParser *p, const HdToken *token, const char *digits, unsigned base)
{
    uint64_t value = 0;
    bool overflows = false;
    const char *at = digits;
    for (; digit_value(*at) < base; at++)
        overflows |= __builtin_mul_overflow(value, base, &value) ||
                     __builtin_add_overflow(value, digit_value(*at), &value);
    if (at == digits)
        return report_malformed(p, token);

    static const char units[] = "kMG";
    if (is_one_of(*at, units))
        overflows |=
            __builtin_mul_overflow(value, 1 << 10 * (strchr(units, *at++) - units + 1), &value);
    bool is_unsigned = is_one_of(*at, "uU"), is_long = false;
    at += is_unsigned;
    if (is_one_of(*at, "lL")) {
        is_long = at[1] == at[0];
        at += 1 + is_long;
    }
    if (!is_unsigned && is_one_of(*at, "uU")) {
        is_unsigned = true;
        at++;
    }
    if (*at)
        return report_malformed(p, token);
    if (overflows)
        return hd_sema_error(p->sema, token->loc, "'%.60s' does not fit in 64 bits", token->text);

    HdTypeKind kind = is_unsigned || value > INT32_MAX ? HD_TYPE_UINT32 : HD_TYPE_INT32;
    if (is_long || value > UINT32_MAX)
        kind = is_unsigned || value > INT64_MAX ? HD_TYPE_UINT64 : HD_TYPE_INT64;
    return hd_expr_integer(p->sema, token->loc, kind, value);
}

/* Reads a mark such as 'e' and its number; leaves `at` alone if there is none. */
static long read_exponent(const char **at, const char *marks)
{
    if (!is_one_of(**at, marks) || digit_value((*at)[1 + is_one_of((*at)[1], "+-")]) >= 10)
        return 0;
    char *end;
    long exponent = strtol(*at + 1, &end, 10);
    *at = end;
    return HD_MAX(HD_MIN(exponent, INT32_MAX), INT32_MIN);
}

/* Of the two doubles round an inexact number, gives the odd one, which is never a tie between two
 * narrower numbers. */
static double read_for_narrowing(const char *text)
{
    int mode = fegetround();
    fesetround(FE_DOWNWARD);
    HdScalar below = {.real = strtod(text, NULL)};
    fesetround(FE_UPWARD);
    double above = strtod(text, NULL);
    fesetround(mode);
    return below.bits & 1 ? below.real : above;
}

static HdExpr *read_real(HdParser *p, const HdToken *token, const char *whole, unsigned base)
{
    bool is_hex = base == 16;
    const char *point = skip_digits(whole, base);
    const char *fraction = point + (*point == '.');
    const char *mark = skip_digits(fraction, base), *suffix = mark;
    long exponent = read_exponent(&suffix, is_hex ? "pP" : "eEdD");
    bool is_fortran = suffix != mark && is_one_of(*mark, "dD");
    if ((is_hex && suffix == mark) || (point == whole && mark == fraction))
        return report_malformed(p, token);

    HdTypeKind kind;
    if (!*suffix)
        kind = is_fortran ? HD_TYPE_DOUBLE : HD_TYPE_FLOAT;
    else if (is_one_of(*suffix, "dD") && !suffix[1])
        kind = HD_TYPE_DOUBLE;
    else if (!is_fortran && is_one_of(*suffix, "fF") &&
             (!suffix[1] || strcmp(suffix + 1, "16") == 0))
        kind = suffix[1] ? HD_TYPE_FLOAT16 : HD_TYPE_FLOAT;
    else
        return report_malformed(p, token);

    /* Written without a point, the number reads the same under any locale of the host's. */
    const char *text =
        hd_format(p->sema->arena, "%s%.*s%.*s%c%ld", is_hex ? "0x" : "", (int)(point - whole),
                  whole, (int)(mark - fraction), fraction, is_hex ? 'p' : 'e',
                  exponent - (mark - fraction) * (is_hex ? 4 : 1));
    double value = kind == HD_TYPE_DOUBLE ? strtod(text, NULL) : read_for_narrowing(text);
    return hd_expr_real(p->sema, token->loc, kind, value);
}

HdExpr *hd_parse_number(HdParser *p)
{
    const HdToken *token = hd_parser_advance(p);
    const char *text = token->text;
    if (text[0] == '0' && is_one_of(text[1], "bB"))
        return read_integer(p, token, text + 2, 2);
    unsigned base = text[0] == '0' && is_one_of(text[1], "xX") ? 16 : 10;
    const char *digits = base == 16 ? text + 2 : text;
    return is_one_of(*skip_digits(digits, base), ".eEdDfFpP")
               ? read_real(p, token, digits, base)
               : read_integer(p, token, digits, base);
}

/* `at` is just past a backslash. */
static char read_escape(const char **at)
{
    static const char letters[] = "abfnrtv", values[] = "\a\b\f\n\r\t\v";
    char first = **at;
    if (first != 'x' && digit_value(first) >= 8) {
        ++*at;
        return is_one_of(first, letters) ? values[strchr(letters, first) - letters] : first;
    }
    unsigned base = first == 'x' ? 16 : 8, value = 0;
    *at += first == 'x';
    for (int left = base == 16 ? 2 : 3; left && digit_value(**at) < base; left--)
        value = value * base + digit_value(*(*at)++);
    return (char)value;
}

const char *hd_parse_string(HdParser *p)
{
    if (p->kind != HD_TOKEN_STRING)
        hd_parser_expected(p, "a string");
    HdText text = {.arena = p->sema->arena};
    while (p->kind == HD_TOKEN_STRING) {
        const char *at = hd_parser_advance(p)->text + 1;
        while (*at && *at != '"') {
            char c = *at++;
            if (c == '\\' && *at)
                c = read_escape(&at);
            hd_text_append(&text, &c, 1);
        }
    }
    return text.bytes ? text.bytes : "";
}
