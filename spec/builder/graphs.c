/* Nodes that are shared, kept across statements, or chained. Each case builds "run". */
#include <string.h>

#include "host.h"

/* Opens a foreach in "run", and returns x[i]. */
static HdNode open_each(HdBuilder *b)
{
    open_run(b);
    FOREACH("i", N("n"));
    return AT(N("x"), N("i"));
}

static void close_each(HdBuilder *b, HdNode x, HdNode result)
{
    SET(x, =, result);
    END;
    END;
}

static void chain(HdBuilder *b, void *user)
{
    HdNode x = open_each(b), sum = x;
    for (int i = 0; i < *(int *)user; i++)
        sum = OP(sum, +, I(1));
    close_each(b, x, sum);
}

/* As a tree, it would triple with each step. */
static HdNode add_diamonds(HdBuilder *b, HdNode value, int count)
{
    for (int i = 0; i < count; i++)
        value = OP(OP(OP(value, +, I(1)), +, value), -, value);
    return value;
}

static void diamonds(HdBuilder *b, void *user)
{
    HdNode x = open_each(b);
    close_each(b, x, add_diamonds(b, x, *(int *)user));
}

static void effects(HdBuilder *b, void *user)
{
    (void)user;
    HdNode x = open_each(b);
    HdNode counter = LET("int", NULL, x);
    HdNode before = OP(counter, *, I(1000));
    HdNode first = CALL("next", counter);
    CALL("next", counter);
    HdNode third = CALL("next", counter);
    HdNode sum = OP(OP(third, -, first), *, I(100));
    close_each(b, x, OP(OP(OP(sum, +, before), +, first), +, counter));
}

static void places(HdBuilder *b, void *user)
{
    (void)user;
    open_run(b);
    HdNode index = LET("uniform int", NULL, I(1));
    HdNode second = AT(N("x"), index);
    HdNode old = hd_build_read(b, second);
    SET(index, =, I(2));
    SET(second, =, I(50));
    SET(AT(N("x"), index), =, old);
    SET(AT(N("x"), I(0)), =, second);
    END;
}

static void shared_test(HdBuilder *b, void *user)
{
    HdNode x = open_each(b);
    HdNode k = LET("int", NULL, I(0));
    HdNode sum = LET("int", NULL, I(0));
    hd_build_while(b);
    HdNode later = add_diamonds(b, k, *(int *)user);
    hd_build_body(b, OP(later, <, OP(x, +, I(*(int *)user))));
    SET(sum, +=, OP(later, -, I(*(int *)user)));
    hd_build_step(b);
    SET(k, =, add_diamonds(b, k, 1));
    END;
    close_each(b, x, sum);
}

static void lanes(HdBuilder *b, void *user)
{
    (void)user;
    HdNode x = open_each(b);
    HdNode least = CALL("reduce_min", OP(x, %, I(4)));
    close_each(b, x, hd_build_select(b, OP(OP(x, %, I(4)), >, I(1)), OP(least, +, I(7)), I(1)));
}

static void source_names(HdBuilder *b, void *user)
{
    (void)user;
    HdNode x = open_each(b);
    HdNode pair = CALL("pair_of", x);
    HdNode sum = OP(pair, +, pair);
    HdNode scaled = CALL("times<3>", CALL("twice", DOT(sum, "high")));
    HdBuiltTypeInfo info, element;
    hd_build_describe(b, hd_build_type_of(b, N("x")), &info);
    hd_build_describe(b, info.element, &element);
    if (hd_build_type_of(b, sum).slot != hd_build_varying(b, T("Pair")).slot ||
        info.kind != HD_DATA_POINTER || element.kind != HD_DATA_INT32 || !element.is_uniform ||
        strcmp(element.name, "uniform int32") != 0)
        hd_build_fail(b, "a type is not as expected");
    HdNode lane_count = OP(I((int)hd_build_width(b)), -, N("programCount"));
    close_each(b, x, OP(OP(scaled, +, N("bias")), +, lane_count));
}

static void called_back(HdBuilder *b, void *user)
{
    (void)user;
    FUNCTION(0, "int", "shade", {"v", T("int")});
    hd_build_return(b, OP(N("v"), *, N("v")));
    END;
}

enum { VARIABLES = 3, TERMS = 8 };

/* A node, and what it should hold. That of a place is its variable's. */
typedef struct Term {
    HdNode node;
    uint32_t value;
    const struct Term *variable;
} Term;

static uint32_t now_in(Term term)
{
    return term.variable ? term.variable->value : term.value;
}

static Term random_term(HdBuilder *b, uint32_t *state, Term *variable, Term p, Term q)
{
    uint32_t first = now_in(p), second = now_in(q);
    switch (roll_from(state, 9)) {
    case 0:
        SET(variable->node, +=, p.node);
        variable->value += first;
        return q;
    case 1:
        variable->value++;
        return (Term){CALL("next", variable->node), variable->value, NULL};
    case 2:
        return (Term){variable->node, 0, variable};
    case 3:
        return (Term){hd_build_read(b, variable->node), variable->value, NULL};
    case 4:
        return (Term){hd_build_select(b, OP(p.node, <, q.node), variable->node, q.node),
                      first < second ? variable->value : second, NULL};
    case 5:
        return (Term){CALL("mix", p.node, q.node), first * 31 + second, NULL};
    case 6:
        hd_build_if(b, OP(p.node, &, I(2)));
        SET(variable->node, ^=, q.node);
        END;
        variable->value ^= first & 2 ? second : 0;
        return p;
    default:
        return (Term){OP(p.node, -, q.node), first - second, NULL};
    }
}

/* Works out what a random graph gives if each node is computed when it is made. Each lane stores
 * how far the kernel is from that. */
static void random_graph(HdBuilder *b, void *user)
{
    uint32_t state = (uint32_t)*(int *)user;
    HdNode x = open_each(b);
    Term variables[VARIABLES], terms[TERMS];
    for (uint32_t i = 0; i < VARIABLES; i++)
        variables[i] = (Term){LET("uint", NULL, OP(N("n"), +, I((int)i))), 11 + i, NULL};
    for (int i = 0; i < TERMS; i++)
        terms[i] = (Term){variables[i % VARIABLES].node, 0, &variables[i % VARIABLES]};
    for (int i = 0; i < 120; i++) {
        Term *variable = &variables[roll_from(&state, VARIABLES)];
        Term *replaced = &terms[roll_from(&state, TERMS)];
        Term other = terms[roll_from(&state, TERMS)];
        *replaced = random_term(b, &state, variable, *replaced, other);
    }
    HdNode error = I(0);
    for (int i = 0; i < TERMS + VARIABLES; i++) {
        Term term = i < TERMS ? terms[i] : variables[i - TERMS];
        error = OP(error, |, OP(term.node, ^, hd_build_integer(b, HD_DATA_UINT32, now_in(term))));
    }
    close_each(b, x, error);
}

const Case graphs[] = {
    {"called-back", called_back},
    {"random-graph", random_graph},
    {"chain", chain},
    {"diamonds", diamonds},
    {"effects", effects},
    {"places", places},
    {"shared-test", shared_test},
    {"source-names", source_names},
    {"lanes", lanes},
    {0},
};
