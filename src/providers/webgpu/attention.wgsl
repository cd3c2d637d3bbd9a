// Attention in one dispatch, for heads that are no deeper than QUADS vectors of four. Each
// invocation has a query. The workgroup shares tiles of keys and values, and scores never reach
// memory: the sums are rescaled whenever a query's maximum grows. `masked` is written after this.
const KEYS = 16;

// The uniforms are fr_gpu_attention from its strides on.
const HEADS = 29;
const QUERY_COUNT = 30;
const KEY_COUNT = 31;
const DEPTH = 32;
const VALUE_DEPTH = 33;
const FILLS = 38;
const SCALE = 41;
const UNDEFINED_IS_ZERO = 42;

var<workgroup> tile: array<array<vec4f, QUADS>, KEYS>;

fn place(operand: i32, head: vec2i, row: i32, column: i32) -> i32 {
    let first = 4 * operand;
    let strides = vec4u(word(first), word(first + 1), word(first + 2), word(first + 3));
    return dot(bitcast<vec4i>(strides), vec4i(head, row, column));
}

// Of the query, the key or the value. What lies beyond its rows or columns is zero.
fn load_quad(operand: i32, head: vec2i, row: i32, quad: i32) -> vec4f {
    let rows = int(word(select(KEY_COUNT, QUERY_COUNT, operand == 0)));
    let columns = int(word(select(DEPTH, VALUE_DEPTH, operand == 2)));
    var x = vec4f();
    for (var i = 0; i < 4 && 4 * quad + i < columns && row < rows; i++) {
        let index = place(operand, head, row, 4 * quad + i);
        if operand == 0 { x[i] = load0(index); }
        if operand == 1 { x[i] = load1(index); }
        if operand == 2 { x[i] = load2(index); }
    }
    return x;
}

fn load_tile(operand: i32, head: vec2i, first_key: i32, lane: i32) {
    workgroupBarrier();
    for (var i = lane; i < KEYS * QUADS; i += THREADS) {
        tile[i / QUADS][i % QUADS] = load_quad(operand, head, first_key + i / QUADS, i % QUADS);
    }
    workgroupBarrier();
}

fn work(group: i32, lane: i32) {
    let query_count = int(word(QUERY_COUNT));
    let key_count = int(word(KEY_COUNT));
    let groups_per_head = (query_count + THREADS - 1) / THREADS;
    let flat_head = group / groups_per_head;
    let head = vec2i(flat_head / int(word(HEADS)), flat_head % int(word(HEADS)));
    let query = group % groups_per_head * THREADS + lane;
    let minus_infinity = real(0xFF800000u);

    var own: array<vec4f, QUADS>;
    var sums: array<vec4f, QUADS>;
    for (var d = 0; d < QUADS; d++) { own[d] = load_quad(0, head, query, d); }
    var top = minus_infinity;
    var total = 0.0;

    for (var first = 0; first < key_count; first += KEYS) {
        let count = select(0, min(KEYS, key_count - first), query < query_count);
        load_tile(1, head, first, lane);
        var scores: array<f32, KEYS>;
        var highest = top;
        for (var k = 0; k < count; k++) {
            var products = vec4f();
            for (var d = 0; d < QUADS; d++) { products += own[d] * tile[k][d]; }
            scores[k] = masked(dot(products, vec4f(1)) * real(word(SCALE)), head, query, first + k);
            highest = greatest(highest, scores[k]);
        }
        // While every key is masked, the weights are zero and not NaN.
        let shift = select(highest, 0.0, equal(highest, minus_infinity));
        let decay = exp(top - shift);
        top = highest;
        total *= decay;
        for (var d = 0; d < QUADS; d++) { sums[d] *= decay; }

        load_tile(2, head, first, lane);
        for (var k = 0; k < count; k++) {
            let weight = exp(scores[k] - shift);
            total += weight;
            for (var d = 0; d < QUADS; d++) { sums[d] += weight * tile[k][d]; }
        }
    }

    let is_undefined = is_nan(total) || total == 0;
    let undefined = real(select(NAN, 0u, word(UNDEFINED_IS_ZERO) != 0));
    for (var c = 0; c < int(word(VALUE_DEPTH)) && query < query_count; c++) {
        let y = select(sums[c / 4][c % 4] / total, undefined, is_undefined);
        store3(place(3, head, query, c), y);
    }
}
