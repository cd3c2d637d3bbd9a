/* NonMaxSuppression. Candidates come off a heap, so only those that are looked at get sorted. */
#include <string.h>

#include "ops/registry.h"

enum { BOXES, SCORES, MOST_KEPT, IOU_THRESHOLD, SCORE_THRESHOLD };

typedef struct box {
    float low[2], high[2];
} box;

/* Boxes and scores are looked at this many at a time, in loops that the compiler vectorises. */
#define LANES 16

/* Lanes that are not yet used hold zeros, a box that overlaps nothing. */
typedef struct box_group {
    float low[2][LANES], high[2][LANES], area[LANES];
} box_group;

typedef struct suppression_job {
    const float *boxes, *scores;
    size_t box_count, class_count, most_kept;
    bool is_centred, has_score_threshold;
    float iou_threshold, score_threshold;
    uint32_t *kept; /* `most_kept` places for each image and class */
    size_t *kept_counts;
    char *scratch;
    size_t scratch_stride;
} suppression_job;

static fr_status suppression_parse(fr_parser *parser, void *attrs) {
    *(bool *)attrs = fr_attr_int_in(parser, "center_point_box", 0, 0, 1);
    return FR_OK;
}

static fr_status suppression_infer(fr_inference *inference) {
    const fr_info *boxes = inference->inputs[BOXES], *scores = inference->inputs[SCORES];
    for (int input = BOXES; input <= SCORE_THRESHOLD; input++)
        FR_TRY(
            fr_expect_dtype(inference, input, FR_ONLY(input == MOST_KEPT ? FR_INT64 : FR_FLOAT32)));
    if (boxes->rank != 3 || scores->rank != 3 || fr_dim_differ(boxes->dims[2], fr_dim_of(4)) ||
        fr_dim_differ(boxes->dims[0], scores->dims[0]) ||
        fr_dim_differ(boxes->dims[1], scores->dims[2]))
        return fr_bad_shape(inference,
                            "boxes and scores must have shapes [batch,count,4] and "
                            "[batch,classes,count], but have %s and %s",
                            fr_info_shape_text(boxes).text, fr_info_shape_text(scores).text);
    fr_info_set_tensor(&inference->outputs[0], FR_INT64, 2);
    inference->outputs[0].dims[1] = fr_dim_of(3);
    return FR_OK;
}

/* Larger for a higher score, and then for a lower index. NaN comes last. */
static uint64_t rank_candidate(float score, size_t index) {
    const float unsigned_zero = score + 0.0F;
    uint32_t bits;
    memcpy(&bits, &unsigned_zero, sizeof bits);
    const uint32_t order = isnan(score) ? 0 : bits >> 31 ? ~bits : bits | 1U << 31;
    return (uint64_t)order << 32 | (uint32_t)~index;
}

static void sink(uint64_t *heap, size_t count, size_t place) {
    const uint64_t item = heap[place];
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] <= item)
            break;
        heap[place] = heap[child];
    }
    heap[place] = item;
}

static bool any_above(const float *scores, float threshold) {
    int count = 0;
    for (size_t i = 0; i < LANES; i++)
        count += scores[i] > threshold;
    return count;
}

static size_t gather_candidates(const suppression_job *job, const float *scores, uint64_t *heap) {
    const float threshold = job->score_threshold;
    const bool takes_all = !job->has_score_threshold;
    size_t count = 0;
    for (size_t start = 0; start < job->box_count; start += LANES) {
        const size_t end = FR_MIN(start + LANES, job->box_count);
        if (!takes_all && end - start == LANES && !any_above(scores + start, threshold))
            continue;
        for (size_t i = start; i < end; i++)
            if (takes_all || scores[i] > threshold)
                heap[count++] = rank_candidate(scores[i], i);
    }
    for (size_t place = count / 2; place-- > 0;)
        sink(heap, count, place);
    return count;
}

static box read_box(const float *numbers, bool is_centred) {
    box b;
    for (int axis = 0; axis < 2; axis++) {
        const float first = numbers[axis], second = numbers[axis + 2];
        b.low[axis] = is_centred ? first - second / 2 : FR_MIN(first, second);
        b.high[axis] = is_centred ? first + second / 2 : FR_MAX(first, second);
    }
    return b;
}

static float area(const box *b) {
    return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

static bool is_suppressed(box b, const box_group *kept, size_t count, float threshold) {
    const float own_area = area(&b);
    for (const box_group *group = kept; group < kept + fr_ceil_div(count, LANES); group++) {
        int overlaps = 0;
        for (size_t i = 0; i < LANES; i++) {
            const float height =
                FR_MIN(b.high[0], group->high[0][i]) - FR_MAX(b.low[0], group->low[0][i]);
            const float width =
                FR_MIN(b.high[1], group->high[1][i]) - FR_MAX(b.low[1], group->low[1][i]);
            const float shared = height * width;
            overlaps += (height > 0) & (width > 0) &
                        (shared / (own_area + group->area[i] - shared) > threshold);
        }
        if (overlaps)
            return true;
    }
    return false;
}

static void keep_box(const box *b, box_group *kept, size_t place) {
    box_group *group = &kept[place / LANES];
    if (place % LANES == 0)
        memset(group, 0, sizeof *group);
    for (int axis = 0; axis < 2; axis++) {
        group->low[axis][place % LANES] = b->low[axis];
        group->high[axis][place % LANES] = b->high[axis];
    }
    group->area[place % LANES] = area(b);
}

static void suppress_classes(const void *context, size_t begin, size_t end, size_t thread) {
    const suppression_job *job = context;
    uint64_t *heap = (void *)(job->scratch + thread * job->scratch_stride);
    box_group *kept_boxes = (void *)(heap + job->box_count);
    for (size_t item = begin; item < end; item++) {
        const float *boxes = job->boxes + item / job->class_count * job->box_count * 4;
        size_t waiting = gather_candidates(job, job->scores + item * job->box_count, heap);
        size_t kept = 0;
        while (waiting && kept < job->most_kept) {
            const uint32_t index = ~(uint32_t)heap[0];
            heap[0] = heap[--waiting];
            sink(heap, waiting, 0);
            const box candidate = read_box(boxes + (size_t)index * 4, job->is_centred);
            if (is_suppressed(candidate, kept_boxes, kept, job->iou_threshold))
                continue;
            keep_box(&candidate, kept_boxes, kept);
            job->kept[item * job->most_kept + kept++] = index;
        }
        job->kept_counts[item] = kept;
    }
}

static const void *scalar(const fr_call *call, int input) {
    return call->inputs[input] && call->inputs[input]->count ? call->inputs[input]->data : NULL;
}

static fr_status read_limits(fr_call *call, suppression_job *job) {
    const int64_t *most = scalar(call, MOST_KEPT);
    const float *iou = scalar(call, IOU_THRESHOLD), *score = scalar(call, SCORE_THRESHOLD);
    job->most_kept = most && *most > 0 ? (size_t)FR_MIN(*most, (int64_t)job->box_count) : 0;
    job->iou_threshold = iou ? *iou : 0;
    job->has_score_threshold = score;
    job->score_threshold = score ? *score : 0;
    if (!(job->iou_threshold >= 0 && job->iou_threshold <= 1))
        return fr_bad_data(call, "iou_threshold must be from 0 to 1, but is %g",
                           job->iou_threshold);
    if (job->box_count > INT32_MAX)
        return fr_bad_data(call, "there are %zu boxes; the limit is %d", job->box_count, INT32_MAX);
    return FR_OK;
}

static fr_status write_selection(fr_call *call, const suppression_job *job, size_t item_count) {
    int64_t total = 0;
    for (size_t item = 0; item < item_count; item++)
        total += (int64_t)job->kept_counts[item];
    FR_TRY(fr_call_allocate(call, 0, FR_INT64, (const int64_t[]){total, 3}, 2));
    int64_t *y = call->outputs[0]->data;
    for (size_t item = 0; item < item_count; item++)
        for (size_t i = 0; i < job->kept_counts[item]; i++) {
            *y++ = (int64_t)(item / job->class_count);
            *y++ = (int64_t)(item % job->class_count);
            *y++ = job->kept[item * job->most_kept + i];
        }
    return FR_OK;
}

static fr_status suppression_run(fr_call *call) {
    const fr_value *scores = call->inputs[SCORES];
    suppression_job job = {.boxes = call->inputs[BOXES]->data,
                           .scores = scores->data,
                           .box_count = (size_t)scores->dims[2],
                           .class_count = (size_t)scores->dims[1],
                           .is_centred = *(const bool *)call->attrs};
    FR_TRY(read_limits(call, &job));
    const size_t item_count = job.most_kept ? fr_value_span(scores, 0, 2) : 0;
    job.kept = FR_SCRATCH(call, uint32_t, item_count *job.most_kept);
    job.kept_counts = FR_SCRATCH(call, size_t, item_count);
    job.scratch = fr_call_thread_scratch(
        call,
        fr_size_add(fr_size_mul(job.box_count, sizeof(uint64_t)),
                    fr_size_mul(fr_ceil_div(job.most_kept, LANES), sizeof(box_group))),
        &job.scratch_stride);
    if (!job.kept || !job.kept_counts || !job.scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, item_count, 4 * job.box_count + 20, suppress_classes, &job);
    FR_TRY(fr_pool_check(call->pool, call->err));
    return write_selection(call, &job, item_count);
}

const fr_op fr_op_non_max_suppression = {.name = "NonMaxSuppression",
                                         .since_opset = 10,
                                         .inputs = {2, 5},
                                         .outputs = {1, 1},
                                         .traits = FR_OP_DYNAMIC,
                                         .attrs_size = sizeof(bool),
                                         .parse = suppression_parse,
                                         .infer = suppression_infer,
                                         .run = suppression_run};
