// Attention in one kernel, for heads of Element that are no deeper than DEPTH. Scores never reach
// memory: a block takes QUERIES queries of one head, and passes over the keys a tile at a time,
// rescaling its sums whenever a row's maximum grows. All arithmetic is in float32.
//
// The threads form a grid of 8 by 16. A row of it has 4 queries, and each of its threads has every
// 16th key of a tile, and every 16th column of the result.
constexpr int QUERIES = 32, COLUMN_THREADS = 16, OWN_QUERIES = 4;
constexpr int KEYS = DEPTH <= 64 ? 64 : 32; // so that shared memory stays below 48 KB
constexpr int OWN_KEYS = KEYS / COLUMN_THREADS, OWN_COLUMNS = DEPTH / COLUMN_THREADS;
static_assert(THREADS == QUERIES / OWN_QUERIES * COLUMN_THREADS, "the grid is the block");

enum { QUERY, KEY, VALUE, RESULT, FIRST_MASK, MOST_MASKS = 3, OPERANDS = FIRST_MASK + MOST_MASKS };
enum { MASK_ADDS, MASK_FILLS_FALSE, MASK_FILLS_TRUE };

// The start of fr_gpu_attention.
struct Arguments {
    Element *query, *key, *value, *result;
    void *masks[MOST_MASKS];
    int strides[OPERANDS][4];
    int batches, heads, queries, keys, depth, value_depth;
    int mask_count, mask_kinds[MOST_MASKS];
    float mask_fills[MOST_MASKS], scale;
    int undefined_is_zero;
};

// Shared memory is read four elements at a time. One more in each row spreads rows over the banks.
struct alignas(16) Quad {
    float at[4];
};

struct Head {
    int batch, number;
    __device__ int offset(const int (&strides)[4], int row, int column) const {
        return batch * strides[0] + number * strides[1] + row * strides[2] + column * strides[3];
    }
};

// What lies beyond the operand's rows or columns is zero.
template <int ROWS>
__device__ void load_tile(Quad (*tile)[DEPTH / 4 + 1], const Element *operand,
                          const int (&strides)[4], Head head, int first, int rows, int columns) {
#pragma unroll 8
    for (int i = threadIdx.x; i < ROWS * DEPTH; i += THREADS) {
        const int row = i / DEPTH, column = i % DEPTH;
        const bool is_inside = first + row < rows && column < columns;
        tile[row][column / 4].at[column % 4] =
            is_inside ? widen(operand[head.offset(strides, first + row, column)]) : 0.0f;
    }
}

__device__ inline float apply_masks(const Arguments &p, Head head, int query, int key,
                                    float score) {
#pragma unroll
    for (int i = 0; i < MOST_MASKS; i++) {
        if (i >= p.mask_count)
            break;
        const int offset = head.offset(p.strides[FIRST_MASK + i], query, key);
        if (p.mask_kinds[i] == MASK_ADDS)
            score += widen(((const Element *)p.masks[i])[offset]);
        else if ((((const unsigned char *)p.masks[i])[offset] != 0) ==
                 (p.mask_kinds[i] == MASK_FILLS_TRUE))
            score = p.mask_fills[i];
    }
    return score;
}

extern "C" __global__ void __launch_bounds__(THREADS) run(const Arguments p) {
    __shared__ Quad queries[QUERIES][DEPTH / 4 + 1], tile[KEYS][DEPTH / 4 + 1];
    __shared__ Quad weights[QUERIES][KEYS / 4 + 1];
    const float minus_infinity = __uint_as_float(0xFF800000u);
    const int blocks_per_head = (p.queries + QUERIES - 1) / QUERIES;
    const int first_query = (int)blockIdx.x % blocks_per_head * QUERIES;
    const int flat_head = (int)blockIdx.x / blocks_per_head;
    const Head head = {flat_head / p.heads, flat_head % p.heads};
    const int own_row = threadIdx.x / COLUMN_THREADS * OWN_QUERIES;
    const int lane = threadIdx.x % COLUMN_THREADS;

    float top[OWN_QUERIES], total[OWN_QUERIES] = {}, sums[OWN_QUERIES][OWN_COLUMNS] = {};
#pragma unroll
    for (int q = 0; q < OWN_QUERIES; q++)
        top[q] = minus_infinity;
    load_tile<QUERIES>(queries, p.query, p.strides[QUERY], head, first_query, p.queries, p.depth);

    for (int first_key = 0; first_key < p.keys; first_key += KEYS) {
        __syncthreads(); // the last values and weights have been used
        load_tile<KEYS>(tile, p.key, p.strides[KEY], head, first_key, p.keys, p.depth);
        __syncthreads();

        float scores[OWN_QUERIES][OWN_KEYS] = {};
        for (int d = 0; d < DEPTH / 4; d++) {
#pragma unroll
            for (int k = 0; k < OWN_KEYS; k++) {
                const Quad key = tile[lane + k * COLUMN_THREADS][d];
#pragma unroll
                for (int q = 0; q < OWN_QUERIES; q++) {
                    const Quad query = queries[own_row + q][d];
#pragma unroll
                    for (int i = 0; i < 4; i++)
                        scores[q][k] += query.at[i] * key.at[i];
                }
            }
        }

#pragma unroll
        for (int q = 0; q < OWN_QUERIES; q++) {
            const int query = first_query + own_row + q;
            float highest = top[q];
#pragma unroll
            for (int k = 0; k < OWN_KEYS; k++) {
                const int key = first_key + lane + k * COLUMN_THREADS;
                scores[q][k] = query < p.queries && key < p.keys
                                   ? apply_masks(p, head, query, key, scores[q][k] * p.scale)
                                   : minus_infinity;
                highest = Greatest()(highest, scores[q][k]);
            }
            highest = combine_among(COLUMN_THREADS, highest, Greatest());
            // While every key is masked, the weights are zero and not NaN.
            const float shift = highest == minus_infinity ? 0.0f : highest;
            const float decay = expf(top[q] - shift);
            top[q] = highest;
            total[q] *= decay;
#pragma unroll
            for (int c = 0; c < OWN_COLUMNS; c++)
                sums[q][c] *= decay;
#pragma unroll
            for (int k = 0; k < OWN_KEYS; k++) {
                const int key = lane + k * COLUMN_THREADS;
                const float weight = expf(scores[q][k] - shift);
                weights[own_row + q][key / 4].at[key % 4] = weight;
                total[q] += weight;
            }
        }

        __syncthreads(); // the keys have been used
        load_tile<KEYS>(tile, p.value, p.strides[VALUE], head, first_key, p.keys, p.value_depth);
        __syncthreads();

        for (int k = 0; k < KEYS / 4; k++) {
#pragma unroll
            for (int c = 0; c < OWN_COLUMNS; c++) {
                const int column = lane + c * COLUMN_THREADS;
#pragma unroll
                for (int q = 0; q < OWN_QUERIES; q++) {
                    const Quad weight = weights[own_row + q][k];
#pragma unroll
                    for (int i = 0; i < 4; i++)
                        sums[q][c] += weight.at[i] * tile[4 * k + i][column / 4].at[column % 4];
                }
            }
        }
    }

#pragma unroll
    for (int q = 0; q < OWN_QUERIES; q++) {
        const int query = first_query + own_row + q;
        const float whole = combine_among(COLUMN_THREADS, total[q], Sum());
        const bool gives_zeros = p.undefined_is_zero && !(whole > 0);
#pragma unroll
        for (int c = 0; c < OWN_COLUMNS; c++) {
            const int column = lane + c * COLUMN_THREADS;
            if (query < p.queries && column < p.value_depth)
                p.result[head.offset(p.strides[RESULT], query, column)] =
                    gives_zeros ? 0.0f : sums[q][c] / whole;
        }
    }
}
