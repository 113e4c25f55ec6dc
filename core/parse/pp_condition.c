/* Evaluates the expression of an #if, in 64-bit signed and unsigned arithmetic. */
#include "parse/pp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct Value {
    uint64_t bits;
    bool is_unsigned;
} Value;

typedef struct Evaluator {
    HdPp *pp;
    HdToken token; /* the first that is not yet used */
    size_t depth;
    bool is_dead; /* in an operand that &&, || or ?: passes over, so it may divide by zero */
} Evaluator;

enum { COMMA_PRECEDENCE = 1, CHOICE_PRECEDENCE = 2, UNARY_PRECEDENCE = 13 };

static const uint8_t precedences[] = {
    [HD_TOKEN_COMMA] = COMMA_PRECEDENCE,
    [HD_TOKEN_QUESTION] = CHOICE_PRECEDENCE,
    [HD_TOKEN_BAR_BAR] = 3,
    [HD_TOKEN_AND_AND] = 4,
    [HD_TOKEN_BAR] = 5,
    [HD_TOKEN_CARET] = 6,
    [HD_TOKEN_AMPERSAND] = 7,
    [HD_TOKEN_EQUAL_EQUAL] = 8,
    [HD_TOKEN_BANG_EQUAL] = 8,
    [HD_TOKEN_LESS] = 9,
    [HD_TOKEN_GREATER] = 9,
    [HD_TOKEN_LESS_EQUAL] = 9,
    [HD_TOKEN_GREATER_EQUAL] = 9,
    [HD_TOKEN_SHIFT_LEFT] = 10,
    [HD_TOKEN_SHIFT_RIGHT] = 10,
    [HD_TOKEN_PLUS] = 11,
    [HD_TOKEN_MINUS] = 11,
    [HD_TOKEN_STAR] = 12,
    [HD_TOKEN_SLASH] = 12,
    [HD_TOKEN_PERCENT] = 12,
};

static Value evaluate(Evaluator *evaluator, int least_precedence);

static int precedence(HdTokenKind kind)
{
    return (size_t)kind < HD_COUNT(precedences) ? precedences[kind] : 0;
}

static Value truth(bool is_true)
{
    return (Value){is_true, false};
}

static bool is_negative(Value value)
{
    return !value.is_unsigned && (int64_t)value.bits < 0;
}

static void advance(Evaluator *evaluator)
{
    evaluator->token = hd_pp_read(evaluator->pp);
}

static Value number(HdPp *pp, HdToken token)
{
    const char *text = token.text;
    bool is_binary = text[0] == '0' && (text[1] == 'b' || text[1] == 'B') && text[2];
    char *suffix;
    errno = 0;
    uint64_t bits = strtoull(is_binary ? text + 2 : text, &suffix, is_binary ? 2 : 0);
    bool is_too_large = errno == ERANGE;
    bool is_unsigned = *suffix == 'u' || *suffix == 'U';
    suffix += is_unsigned;
    if (*suffix == 'l' || *suffix == 'L')
        suffix += suffix[1] == suffix[0] ? 2 : 1;
    if (!is_unsigned && (*suffix == 'u' || *suffix == 'U')) {
        is_unsigned = true;
        suffix++;
    }
    if (*suffix)
        hd_pp_error(pp, token.loc, "'%s' is not an integer that #if can use", text);
    if (is_too_large)
        hd_pp_error(pp, token.loc, "'%s' does not fit in 64 bits", text);
    return (Value){bits, is_unsigned || bits > INT64_MAX};
}

static Value character(HdPp *pp, HdToken token)
{
    static const char letters[] = "abfnrtv", controls[] = "\a\b\f\n\r\t\v";
    const char *text = token.text + 1;
    char *end = (char *)text + 1;
    long code = (unsigned char)text[0];
    if (text[0] == '\\') {
        const char *letter = strchr(letters, text[1]);
        end++;
        if (text[1] == 'x')
            code = strtol(text + 2, &end, 16);
        else if (text[1] >= '0' && text[1] <= '7')
            code = strtol(text + 1, &end, 8);
        else
            code = (unsigned char)(letter ? controls[letter - letters] : text[1]);
    }
    if (strcmp(end, "'") != 0 || code < 0 || code > UINT8_MAX)
        hd_pp_error(pp, token.loc, "%s is not a single character", token.text);
    return (Value){(uint64_t)(int8_t)code, false};
}

static Value defined(HdPp *pp)
{
    HdToken name = hd_pp_read_unexpanded(pp);
    bool has_parentheses = name.kind == HD_TOKEN_LEFT_PAREN;
    if (has_parentheses)
        name = hd_pp_read_unexpanded(pp);
    hd_pp_expect(pp, name, HD_TOKEN_NAME, "a macro's name after 'defined'");
    if (has_parentheses)
        hd_pp_expect(pp, hd_pp_read_unexpanded(pp), HD_TOKEN_RIGHT_PAREN, "')'");
    return truth(hd_map_get(&pp->macros, name.text) != NULL);
}

static Value has_include(HdPp *pp)
{
    hd_pp_expect(pp, hd_pp_read(pp), HD_TOKEN_LEFT_PAREN, "'(' after '__has_include'");
    HdToken header = hd_pp_header_name(pp);
    hd_pp_expect(pp, hd_pp_read(pp), HD_TOKEN_RIGHT_PAREN, "')'");
    return truth(hd_pp_has_include(pp, header));
}

static Value primary(Evaluator *evaluator)
{
    HdPp *pp = evaluator->pp;
    HdToken token = evaluator->token;
    Value value = truth(false); /* what a name that is no macro stands for */
    if (token.kind == HD_TOKEN_LEFT_PAREN) {
        advance(evaluator);
        value = evaluate(evaluator, COMMA_PRECEDENCE);
        hd_pp_expect(pp, evaluator->token, HD_TOKEN_RIGHT_PAREN, "')'");
    } else if (token.kind == HD_TOKEN_NUMBER) {
        value = number(pp, token);
    } else if (token.kind == HD_TOKEN_CHARACTER) {
        value = character(pp, token);
    } else if (strcmp(token.text, "defined") == 0) {
        value = defined(pp);
    } else if (strcmp(token.text, "__has_include") == 0) {
        value = has_include(pp);
    } else if (hd_pp_expect(pp, token, HD_TOKEN_NAME, "a value")) {
        advance(evaluator);
        if (evaluator->token.kind == HD_TOKEN_LEFT_PAREN)
            hd_pp_error(pp, token.loc, "'%s' is not a macro that takes arguments", token.text);
        /* The C library's headers test wide characters, such as L'\0'. */
        bool is_prefix =
            evaluator->token.kind == HD_TOKEN_CHARACTER && strcmp(token.text, "L") == 0;
        return is_prefix ? primary(evaluator) : value;
    }
    advance(evaluator);
    return value;
}

static Value unary(Evaluator *evaluator)
{
    HdTokenKind op = evaluator->token.kind;
    if (op != HD_TOKEN_PLUS && op != HD_TOKEN_MINUS && op != HD_TOKEN_TILDE && op != HD_TOKEN_BANG)
        return primary(evaluator);
    advance(evaluator);
    Value value = evaluate(evaluator, UNARY_PRECEDENCE);
    if (op == HD_TOKEN_BANG)
        return truth(!value.bits);
    if (op != HD_TOKEN_PLUS)
        value.bits = op == HD_TOKEN_MINUS ? -value.bits : ~value.bits;
    return value;
}

/* A negative count shifts the other way, and a large one shifts every bit out. */
static Value shift(Value value, Value count, bool goes_left)
{
    uint64_t distance = is_negative(count) ? -count.bits : count.bits;
    uint64_t fill = is_negative(value) ? UINT64_MAX : 0;
    if (goes_left != is_negative(count))
        value.bits = distance < 64 ? value.bits << distance : 0;
    else
        value.bits = distance < 64 ? ((value.bits ^ fill) >> distance) ^ fill : fill;
    return value;
}

/* Works on magnitudes, so that the most negative value over -1 wraps and does not trap. */
static uint64_t divide(Evaluator *evaluator, HdToken op, Value a, Value b)
{
    if (!b.bits) {
        if (!evaluator->is_dead)
            hd_pp_error(evaluator->pp, op.loc, "division by zero in #if");
        return 0;
    }
    uint64_t top = is_negative(a) ? -a.bits : a.bits, bottom = is_negative(b) ? -b.bits : b.bits;
    if (op.kind == HD_TOKEN_PERCENT)
        return is_negative(a) ? -(top % bottom) : top % bottom;
    return is_negative(a) != is_negative(b) ? -(top / bottom) : top / bottom;
}

static bool is_less(Value a, Value b)
{
    return a.is_unsigned ? a.bits < b.bits : (int64_t)a.bits < (int64_t)b.bits;
}

static Value binary(Evaluator *evaluator, HdToken op, Value a, Value b)
{
    if (op.kind == HD_TOKEN_COMMA)
        return b;
    if (op.kind == HD_TOKEN_SHIFT_LEFT || op.kind == HD_TOKEN_SHIFT_RIGHT)
        return shift(a, b, op.kind == HD_TOKEN_SHIFT_LEFT);
    bool is_unsigned = a.is_unsigned || b.is_unsigned;
    a.is_unsigned = b.is_unsigned = is_unsigned;
    switch (op.kind) {
    case HD_TOKEN_BAR_BAR:
        return truth(a.bits || b.bits);
    case HD_TOKEN_AND_AND:
        return truth(a.bits && b.bits);
    case HD_TOKEN_EQUAL_EQUAL:
        return truth(a.bits == b.bits);
    case HD_TOKEN_BANG_EQUAL:
        return truth(a.bits != b.bits);
    case HD_TOKEN_LESS:
        return truth(is_less(a, b));
    case HD_TOKEN_GREATER:
        return truth(is_less(b, a));
    case HD_TOKEN_LESS_EQUAL:
        return truth(!is_less(b, a));
    case HD_TOKEN_GREATER_EQUAL:
        return truth(!is_less(a, b));
    case HD_TOKEN_BAR:
        return (Value){a.bits | b.bits, is_unsigned};
    case HD_TOKEN_CARET:
        return (Value){a.bits ^ b.bits, is_unsigned};
    case HD_TOKEN_AMPERSAND:
        return (Value){a.bits & b.bits, is_unsigned};
    case HD_TOKEN_PLUS:
        return (Value){a.bits + b.bits, is_unsigned};
    case HD_TOKEN_MINUS:
        return (Value){a.bits - b.bits, is_unsigned};
    case HD_TOKEN_STAR:
        return (Value){a.bits * b.bits, is_unsigned};
    default:
        return (Value){divide(evaluator, op, a, b), is_unsigned};
    }
}

static Value operand(Evaluator *evaluator, int least_precedence, bool is_dead)
{
    bool was_dead = evaluator->is_dead;
    evaluator->is_dead |= is_dead;
    advance(evaluator);
    Value value = evaluate(evaluator, least_precedence);
    evaluator->is_dead = was_dead;
    return value;
}

static Value choose(Evaluator *evaluator, bool is_true)
{
    Value a = operand(evaluator, COMMA_PRECEDENCE, !is_true);
    hd_pp_expect(evaluator->pp, evaluator->token, HD_TOKEN_COLON, "':'");
    Value b = operand(evaluator, CHOICE_PRECEDENCE, is_true);
    return (Value){is_true ? a.bits : b.bits, a.is_unsigned || b.is_unsigned};
}

static Value evaluate(Evaluator *evaluator, int least_precedence)
{
    if (evaluator->depth > HD_PP_MAX_NESTING) {
        hd_pp_error(evaluator->pp, evaluator->token.loc,
                    "this condition is nested more than %d deep", HD_PP_MAX_NESTING);
        return truth(false);
    }
    evaluator->depth++;
    Value value = unary(evaluator);
    while (precedence(evaluator->token.kind) >= least_precedence) {
        HdToken op = evaluator->token;
        bool is_decided = op.kind == (value.bits ? HD_TOKEN_BAR_BAR : HD_TOKEN_AND_AND);
        if (op.kind == HD_TOKEN_QUESTION)
            value = choose(evaluator, value.bits);
        else
            value = binary(evaluator, op, value,
                           operand(evaluator, precedence(op.kind) + 1, is_decided));
    }
    evaluator->depth--;
    return value;
}

bool hd_pp_condition(HdPp *pp)
{
    Evaluator evaluator = {.pp = pp};
    Value value = operand(&evaluator, COMMA_PRECEDENCE, false);
    hd_pp_expect(pp, evaluator.token, HD_TOKEN_END, "an operator");
    return value.bits != 0;
}
