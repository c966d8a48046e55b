#include "fill.h"

#include "float_mode.h"
#include "formula_fill.h"
#include "packing.h"
#include "shares.h"
#include "splits.h"

static storage_id storage_for(item_format format) {
    if (format.size >= 4) return AS_WORKING;
    if (format.kind == 'f' || format.kind == 'B') return format.kind == 'f' ? AS_FLOAT16 : AS_BFLOAT16;
    return format.size == 2 ? AS_LOW_16 : AS_LOW_8;
}

/* An array that only repeats one item is a scalar. */
static void read_if_constant(fill_job *job, int track) {
    for (int a = 0; a < job->axis_count; a++)
        if (job->axes[a].stride[track]) return;
    float_mode mode = enter_ieee_mode();
    read_track(job, track, job->start[track], 1, &job->start[track]);
    leave_ieee_mode(mode);
    job->format[track].size = 0;
}

void settle_job(fill_job *job, bool switched) {
    const recipe *r = job->recipe;
    if (r->vector) return;
    job->sets_up_batches = false;
    for (int n = r->adds; n < r->operand_count; n++) {
        if (is_array(job, OPERAND + n)) read_if_constant(job, OPERAND + n);
        job->sets_up_batches |= is_array(job, OPERAND + n);
    }
    job->has_arrays = job->sets_up_batches || r->adds;
    if (r->program) return;

    job->transform = switched ? r->other_transform : r->transform;
    job->storage = storage_for(r->format);
    job->has_parameters = r->setup_count > 0;
    if (job->sets_up_batches || !job->has_parameters) return;
    float_mode mode = enter_ieee_mode();
    r->set_up(job->start + OPERAND, job->parameters);
    leave_ieee_mode(mode);
    job->has_parameters = !r->has_standard_form || job->parameters[0] != r->standard_parameters[0] ||
                          job->parameters[1] != r->standard_parameters[1];
}

bool fill(const fill_job *job, int64_t begin, int64_t end) {
    const recipe *r = job->recipe;
    bool filled = true;
    float_mode mode = enter_ieee_mode();
    if (r->vector) filled = (r->vector == SHARES ? fill_shares : fill_splits)(job, begin, end);
    else (r->program ? fill_by_formula : fill_by_transform)(job, begin, end);
    leave_ieee_mode(mode);
    return filled;
}
