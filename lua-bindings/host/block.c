/* Deep copies that lie in one allocation. */
#include "lua-bindings/host/block.h"

#include <stdlib.h>
#include <string.h>

struct HdBlock {
    char *memory; /* NULL while measuring */
    size_t used;
};

void *hd_block_copy(HdBlock *block, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    size_t start = block->used;
    block->used += size + sizeof(max_align_t) - size % sizeof(max_align_t);
    if (!block->memory)
        return NULL;
    block->memory[start + size] = '\0';
    return memcpy(block->memory + start, bytes, size);
}

const char *hd_block_string(HdBlock *block, const char *text)
{
    return text ? hd_block_copy(block, text, strlen(text)) : NULL;
}

void *hd_block_create(const void *original, size_t size, void (*deepen)(HdBlock *, void *copy))
{
    void *scratch = malloc(size);
    if (!scratch)
        return NULL;
    HdBlock block = {0};
    hd_block_copy(&block, original, size);
    deepen(&block, memcpy(scratch, original, size));
    free(scratch);

    char *memory = malloc(block.used);
    block = (HdBlock){.memory = memory};
    if (memory)
        deepen(&block, hd_block_copy(&block, original, size));
    return memory;
}
