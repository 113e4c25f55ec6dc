/* libFuzzer's changes to bytes seldom get past a parser, so most of ours move whole tokens. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "parse/grammar.h"
#include "stdlib/library.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

#define SPELLING(name, spelling) spelling,
static const char *const keywords[] = {HD_KEYWORDS(SPELLING)};
static const char *const punctuators[] = {HD_PUNCTUATORS(SPELLING)};
static const char *const numbers[] = {
    "0",    "1",    "-1",    "3",    "64",         "255",        "65536",
    "1.5f", "2.5d", "1.f16", "1e39", "0x7fffffff", "0x80000000", "0xffffffffffffffffull",
};

typedef struct Span {
    size_t start, end;
} Span;

static bool is_in_word(uint8_t byte)
{
    return isalnum(byte) || byte == '_';
}

static bool is_in_statement(uint8_t byte)
{
    return byte != ';' && byte != '{' && byte != '}';
}

static bool is_in_operand(uint8_t byte)
{
    return is_in_statement(byte) && !strchr("()[],=", byte);
}

/* The run of such bytes at a random place, which may be empty. */
static Span pick(const uint8_t *data, size_t size, bool (*belongs)(uint8_t), unsigned *seed)
{
    size_t start = (size_t)rand_r(seed) % size, end = start;
    while (start && belongs(data[start - 1]))
        start--;
    while (end < size && belongs(data[end]))
        end++;
    return (Span){start, end};
}

static const char *pick_word(unsigned *seed)
{
    size_t index = (size_t)rand_r(seed);
    switch (rand_r(seed) % 5) {
    case 0:
        return punctuators[index % HD_COUNT(punctuators)];
    case 1:
        return numbers[index % HD_COUNT(numbers)];
    case 2:
        return hd_standard_library.entries[index % hd_standard_library.count].name;
    default:
        return keywords[index % HD_COUNT(keywords)];
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    static bool (*const units[])(uint8_t) = {is_in_word, is_in_word, is_in_operand,
                                             is_in_statement};
    if (!size || rand_r(&seed) % 4 == 0)
        return LLVMFuzzerMutate(data, size, most);
    bool (*unit)(uint8_t) = units[(size_t)rand_r(&seed) % HD_COUNT(units)];
    Span old = pick(data, size, unit, &seed), other = pick(data, size, unit, &seed);
    if (rand_r(&seed) % 4 == 0)
        old.end = old.start;

    HdArena arena = {0};
    HdText text = {.arena = &arena};
    hd_text_append(&text, (const char *)data, old.start);
    if (unit == is_in_word && rand_r(&seed) % 2)
        hd_text_printf(&text, "%s", pick_word(&seed));
    else
        hd_text_append(&text, (const char *)data + other.start, other.end - other.start);
    if (old.end == old.start)
        hd_text_append(&text, unit == is_in_statement ? ";" : " ", 1);
    hd_text_append(&text, (const char *)data + old.end, size - old.end);
    size = HD_MIN(text.size, most);
    memcpy(data, text.bytes, size);
    hd_arena_release(&arena);
    return size;
}
