/* Makes reports. Where there is no memory for one, the result is a report that says so. */
#ifndef HD_HOST_REPORT_H
#define HD_HOST_REPORT_H

#include "heddle/steps.h"

/* Copies the output, and the context's diagnostics and files. With no context, the report is of a
 * lack of memory. It has succeeded unless there is an error. */
HdReport *hd_report_create(const HdContext *context, HdBytes output);
/* Destroys a report, and returns one that has an error more, whose text it spells. */
HdReport *hd_report_with_error_take(HdReport *report, HdDiagnostic error);

#endif
