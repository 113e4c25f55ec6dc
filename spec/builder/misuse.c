/* Mistakes, chosen by number, and calls made at random. */
#include <stdio.h>
#include <string.h>

#include "heddle/steps.h"
#include "host.h"

static void keep_node(HdBuilder *b, void *kept)
{
    *(HdNode *)kept = I(1);
}

static HdNode node_of_another_build(void)
{
    HdNode kept = {0};
    HdOptions options = {.build = keep_node, .build_user = &kept};
    hd_report_destroy(hd_translate(&options, HD_OUTPUT_HEADER));
    return kept;
}

static void make_mistake(HdBuilder *b, int number, HdNode inner, HdNode outer)
{
    HdNode list = BRACES(I(1));
    switch (number) {
    case 1:
        SET(N("n"), =, N("programIndex"));
        break;
    case 2:
        OP(inner, +, I(1));
        break;
    case 3:
        END;
        FUNCTION(0, "int", "other", {"v", T("int")});
        hd_build_return(b, outer);
        break;
    case 4:
        OP(NONE, +, I(1));
        break;
    case 5:
        OP(node_of_another_build(), +, I(1));
        break;
    case 6:
        hd_build_else(b);
        break;
    case 7:
        hd_build_while(b);
        hd_build_body(b, outer);
        break;
    case 8:
        LET("int", "a b", NONE);
        break;
    case 9:
        T("flaot");
        break;
    case 10:
        BRACES(list, list);
        break;
    case 11:
        for (int i = 0; i < 100000; i++)
            hd_build_if(b, outer);
        break;
    default:
        hd_build_block(b);
        hd_build_block(b);
        END;
    }
}

static void mistake(HdBuilder *b, void *user)
{
    hd_build_locate(b, "graph.json", 3);
    open_run(b);
    HdNode outer = OP(N("n"), >, I(0));
    hd_build_block(b);
    HdNode inner = LET("int", "inner", I(1));
    END;
    hd_build_locate(b, NULL, 7);
    make_mistake(b, *(int *)user, inner, outer);
    const char *failure = hd_build_failure(b);
    if (failure && !I(1).slot && !END)
        printf("%s\n", failure);
}

enum { KEPT = 6 };

typedef struct Dice {
    uint32_t state;
    HdNode nodes[KEPT];
} Dice;

static unsigned roll(Dice *dice, size_t sides)
{
    return roll_from(&dice->state, sides);
}

#define PICK(...)                                                                                  \
    ((const char *[]){                                                                             \
        __VA_ARGS__})[roll(dice, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]

static HdNode random_node(HdBuilder *b, Dice *dice, HdNode x, HdNode y, HdNode z)
{
    const char *type = PICK("int", "uniform int", "float<3>", "Pair", "int[2]", "int &", "void");
    switch (roll(dice, 12)) {
    case 0:
        return N(PICK("x", "n", "programIndex", "__mask", "bias", "abs", "next", "pair_of"));
    case 1:
        return hd_build_unary(b, PICK("-", "!", "+", "&", "*"), x);
    case 2:
        return hd_build_select(b, x, y, z);
    case 3:
        return hd_build_cast(b, T(type), x);
    case 4:
        return AT(roll(dice, 2) ? N("x") : x, y);
    case 5:
        return DOT(roll(dice, 2) ? CALL("pair_of", x) : x, PICK("high", "low", "xy"));
    case 6:
        return CALL(PICK("abs", "next", "pair_of", "twice"), x);
    case 7:
        return LET(type, NULL, roll(dice, 4) ? x : BRACES(x, y));
    default:
        return hd_build_binary(b, x, PICK("+", "*", "<", "&&", "||", "-"), y);
    }
}

static void random_call(HdBuilder *b, Dice *dice)
{
    static bool (*const plain[])(HdBuilder *) = {
        hd_build_end,   hd_build_else,     hd_build_for,     hd_build_while,
        hd_build_step,  hd_build_do,       hd_build_do_test, hd_build_unmasked,
        hd_build_break, hd_build_continue, hd_build_block,   hd_build_default};
    static bool (*const given[])(HdBuilder *, HdNode) = {hd_build_if,     hd_build_body,
                                                         hd_build_end_do, hd_build_switch,
                                                         hd_build_case,   hd_build_return};
    HdNode x = dice->nodes[roll(dice, KEPT)], y = dice->nodes[roll(dice, KEPT)];
    HdNode z = dice->nodes[roll(dice, KEPT)];
    unsigned choice = roll(dice, 16);
    if (choice == 0) {
        plain[roll(dice, sizeof plain / sizeof plain[0])](b);
    } else if (choice == 1) {
        given[roll(dice, sizeof given / sizeof given[0])](b, x);
    } else if (choice == 2) {
        hd_build_assign(b, roll(dice, 2) ? x : AT(N("x"), x), PICK("=", "+="), y);
    } else {
        HdNode node = random_node(b, dice, x, y, z);
        dice->nodes[roll(dice, KEPT)] = node;
    }
}

static void build_at_random(HdBuilder *b, void *user)
{
    Dice *dice = user;
    open_run(b);
    for (int i = 0; i < KEPT; i++)
        dice->nodes[i] = i ? LET("int", NULL, AT(N("x"), I(i))) : I(1);
    for (unsigned left = 3 + roll(dice, 8); left; left--)
        random_call(b, dice);
    for (int i = 0; i < KEPT; i += 2)
        hd_build_call(b, N("use"), &dice->nodes[i], 1);
    END;
}

/* Prints how many of the builds were accepted, and any that gave IR that is not valid. */
static void random_builds(HdBuilder *b, void *user)
{
    static const char source[] =
        "struct Pair { int low, high; }; uniform int bias;"
        "Pair pair_of(int); int next(int &); int twice(int v) { return v; }"
        "template <typename T> void use(T v) {}";
    Dice dice = {.state = 1};
    int accepted = 0;
    for (int i = 0; i < *(int *)user; i++) {
        HdContext *context = hd_context_create(NULL);
        const HdTarget *target = hd_target_create(
            context, &(HdTargetOptions){.name = "plain", .cpu = "x86-64", .width = 4});
        HdSource built = {.name = "random",
                          .text = {source, strlen(source)},
                          .build = build_at_random,
                          .build_user = &dice};
        HdModule *module = hd_module_create(context, target, &built);
        accepted += module != NULL;
        if (module && !hd_module_check(module, "the builder"))
            printf("build %d is not valid\n", i);
        hd_context_destroy(context);
    }
    printf("accepted %d\n", accepted);
    hd_build_fail(b, "done");
}

const Case misuses[] = {{"mistake", mistake}, {"random", random_builds}, {0}};
