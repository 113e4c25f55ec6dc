/* The comments at the end of Heddle's PTX, which tell the runtime how to launch each export. They
 * travel with the code, so they cannot be out of step with it as a header's constants could. */
#ifndef HD_RUNTIME_GPU_NOTES_H
#define HD_RUNTIME_GPU_NOTES_H

/* A note is the prefix, the export's name and the fields. `parameters` leaves out the workspace. */
#define HD_GPU_NOTE_PREFIX "\n// heddle-launch-1 "
#define HD_GPU_NOTE_FIELDS " parameters=%zu grid=%u block=%u workspace=%zu per-warp=%zu stack=%zu"

/* A launch's workspace starts with the grid barrier's bytes, which must be zero. A result follows
 * them. */
enum { HD_WORKSPACE_BARRIER_BYTES = 64 };

typedef enum HdKernelGrid {
    HD_KERNEL_GRID_ONE,         /* one warp does all the work */
    HD_KERNEL_GRID_SPREAD,      /* any grid serves */
    HD_KERNEL_GRID_COOPERATIVE, /* any grid whose blocks are all resident at once */
} HdKernelGrid;

#endif
