#include "runtime/tasks.h"
