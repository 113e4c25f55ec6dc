/* Lets a host's callback add to a unit, through heddle/builder.h. */
#ifndef HD_BUILDER_RUN_H
#define HD_BUILDER_RUN_H

#include "heddle/heddle.h"
#include "parse/parser.h"

typedef struct HdBuildRequest {
    HdBuild *build;
    void *user;
    const char *file; /* of the calls, until the callback names another */
} HdBuildRequest;

/* The `run` of an HdParseSequel whose `user` is an HdBuildRequest. */
void hd_builder_run(struct HdParser *parser, void *request);

/* How the public API names a kind of type. */
HdDataKind hd_data_kind(HdTypeKind kind);

#endif
