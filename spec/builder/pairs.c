/* The kernels in the folder "pairs", built by calls. */
#include "host.h"

/* Opens "for (uniform int name = 0; name < end; ...)". */
static HdNode open_count(HdBuilder *b, const char *name, HdNode end)
{
    hd_build_for(b);
    HdNode counter = LET("uniform int", name, I(0));
    hd_build_while(b);
    hd_build_body(b, OP(counter, <, end));
    return counter;
}

static void end_count(HdBuilder *b, HdNode counter)
{
    hd_build_step(b);
    SET(counter, +=, I(1));
    END;
}

static void escape(HdBuilder *b, void *user)
{
    (void)user;
    HdBuiltType size = hd_build_uniform(b, hd_build_scalar(b, HD_DATA_INT32));
    FUNCTION(HD_BUILD_EXPORT, "void", "escape", {"counts", hd_build_array(b, size, 0)},
             {"width", size}, {"height", size}, {"limit", size});
    HdNode y = open_count(b, "y", N("height"));
    FOREACH("x", N("width"));
    HdNode cx = LET("float", "cx", OP(OP(OP(F(3), *, N("x")), /, N("width")), -, F(2)));
    HdNode cy = LET("float", "cy", OP(OP(OP(F(2), *, y), /, N("height")), -, F(1)));
    HdNode zx = LET("float", "zx", I(0));
    HdNode zy = LET("float", "zy", I(0));
    HdNode steps = LET("int", "steps", I(0));
    hd_build_while(b);
    hd_build_body(b, OP(steps, <, N("limit")));
    HdNode xx = LET("float", "xx", OP(zx, *, zx));
    HdNode yy = LET("float", "yy", OP(zy, *, zy));
    hd_build_if(b, OP(OP(xx, +, yy), >, F(4)));
    hd_build_break(b);
    END;
    SET(zy, =, OP(OP(OP(F(2), *, zx), *, zy), +, cy));
    SET(zx, =, OP(OP(xx, -, yy), +, cx));
    SET(steps, +=, I(1));
    END;
    SET(AT(N("counts"), OP(OP(y, *, N("width")), +, N("x"))), =, steps);
    END;
    end_count(b, y);
    END;
}

static void add_scene(HdBuilder *b)
{
    HdBuiltType point = hd_build_vector(b, T("float"), 3);
    HdBuiltType ball =
        hd_build_struct(b, "Ball", LIST(HdField, {"centre", point}, {"radius", T("float")}));
    ball = hd_build_const(b, hd_build_uniform(b, ball));
    HdNode balls = hd_build_variable(b, "balls", HD_BUILD_STATIC, hd_build_array(b, ball, 0),
                                     BRACES(BRACES(BRACES(I(0), I(0), I(5)), F(1.5f)),
                                            BRACES(BRACES(I(2), I(1), I(4)), F(0.5f))));
    HdBuiltType by_reference = hd_build_reference(b, hd_build_const(b, point));
    FUNCTION(HD_BUILD_STATIC | HD_BUILD_INLINE, "float", "size", {"v", by_reference});
    HdNode square = LET("float<3>", "square", OP(N("v"), *, N("v")));
    hd_build_return(
        b, CALL("sqrt", OP(OP(DOT(square, "x"), +, DOT(square, "y")), +, DOT(square, "z"))));
    END;

    FUNCTION(HD_BUILD_STATIC, "float", "scene", {"p", point});
    HdNode nearest = LET("float", "nearest", OP(DOT(N("p"), "y"), +, I(1)));
    HdNode k = open_count(b, "k", I(2));
    HdNode offset = OP(N("p"), -, DOT(AT(balls, k), "centre"));
    SET(nearest, =, CALL("min", nearest, OP(CALL("size", offset), -, DOT(AT(balls, k), "radius"))));
    end_count(b, k);
    hd_build_return(b, nearest);
    END;
}

static void march(HdBuilder *b, void *user)
{
    (void)user;
    add_scene(b);
    HdField image = {"image", hd_build_uniform(b, hd_build_pointer(b, T("float")))};
    HdField side = {"side", T("uniform int")};
    HdNode rows = FUNCTION(HD_BUILD_TASK, "void", "rows", image, side);
    HdNode top = LET("uniform int", "top", OP(N("taskIndex"), *, I(8)));
    hd_build_foreach(b, LIST(HdBuiltRange, {"y", top, OP(top, +, I(8))}, {"x", I(0), N("side")}),
                     true);
    HdNode across = OP(hd_build_cast(b, T("float"), N("x")), /, N("side"));
    HdNode ray = LET("float<3>", "ray", BRACES(across, OP(N("y"), *, F(0.25f)), I(1)));
    HdNode t = LET("float", "t", I(0));
    HdNode gap = LET("float", "gap", NONE);
    hd_build_do(b);
    SET(gap, =, CALL("scene", OP(ray, *, t)));
    SET(t, +=, gap);
    hd_build_do_test(b);
    hd_build_end_do(b, OP(OP(gap, >, F(0.125f)), &&, OP(t, <, I(20))));
    HdNode shade = hd_build_select(b, OP(t, <, I(20)), OP(I(1), /, t), hd_build_unary(b, "-", gap));
    SET(AT(N("image"), OP(OP(N("y"), *, N("side")), +, N("x"))), =, shade);
    END;
    END;

    FUNCTION(HD_BUILD_EXPORT, "void", "march", image, side);
    hd_build_locate(b, "<source>", 30); /* which an assertion prints */
    hd_build_assert(b, OP(N("image"), !=, hd_build_null(b)), "image != NULL");
    hd_build_launch(b, LIST(HdNode, OP(N("side"), /, I(8))), rows,
                    LIST(HdNode, N("image"), N("side")));
    hd_build_sync(b);
    END;
}

static void add_classes(HdBuilder *b, HdNode key)
{
    hd_build_switch(b, OP(key, &, I(3)));
    hd_build_case(b, I(0));
    SET(key, <<=, I(2));
    hd_build_case(b, I(1));
    SET(key, ^=, hd_build_unary(b, "~", hd_build_reflect(b, "salt")));
    hd_build_break(b);
    hd_build_default(b);
    SET(key, %=, hd_build_sizeof(b, T("uniform double")));
    END;
}

static void tally(HdBuilder *b, void *user)
{
    (void)user;
    HdNode total = LET("uniform int64", "total", hd_build_integer(b, HD_DATA_INT64, 7));
    hd_build_prototype(b, "note", HD_BUILD_EXTERN_C, T("uniform int"),
                       LIST(HdField, {NULL, T("uniform double")}));
    FUNCTION(HD_BUILD_EXPORT, "uniform bool", "tally", {"keys", T("const uniform uint8[]")},
             {"bins", T("uniform int[]")}, {"n", T("uniform int")});
    FOREACH("i", N("n"));
    HdNode key = LET("int", "key", AT(N("keys"), N("i")));
    hd_build_if(b, OP(hd_build_unary(b, "!", key), ||, OP(key, >=, I(200))));
    hd_build_continue(b);
    hd_build_else(b);
    add_classes(b, key);
    END;
    hd_build_foreach_unique(b, "bin", OP(key, &, I(15)));
    SET(AT(N("bins"), N("bin")), +=, CALL("reduce_add", key));
    END;
    hd_build_foreach_active(b, "lane");
    SET(total, -=, N("lane"));
    END;
    END;
    hd_build_unmasked(b);
    hd_build_print(b, "% of %\n", LIST(HdNode, N("programIndex"), total));
    END;
    hd_build_block(b);
    HdNode first =
        LET("uniform int * uniform", "first", hd_build_unary(b, "&", AT(N("bins"), I(1))));
    HdNode noted = LET("uniform int", "noted", CALL("note", hd_build_real(b, HD_DATA_DOUBLE, 0.5)));
    SET(hd_build_unary(b, "*", first), |=, noted);
    END;
    hd_build_return(b, OP(total, ==, I(0)));
    END;
}

const Case pairs[] = {{"escape", escape}, {"march", march}, {"tally", tally}, {0}};
