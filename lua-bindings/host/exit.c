/* LLVM registers destructors for its process-wide tables, and `exit` would run them under a thread
 * that still compiles. The library is never unloaded, so they have no other use. This stands in for
 * libc's function in Heddle's own binaries alone, and drops them. */

// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,*-naming,*-internal-linkage)
__attribute__((visibility("hidden"))) int __cxa_atexit(void (*destroy)(void *), void *object,
                                                       void *library)
{
    (void)destroy, (void)object, (void)library;
    return 0;
}
