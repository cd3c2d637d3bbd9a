// A tiled matrix product, as fr_gpu_product has it. The buffers are a, b, the bias, the residual
// and the result. A workgroup has a tile of 64 by 64, and each invocation 4 by 4 of that.
const TILE = 64;
const STEP = 16;

// Both hold [depth][row or column].
var<workgroup> a_tile: array<array<f32, TILE>, STEP>;
var<workgroup> b_tile: array<array<f32, TILE>, STEP>;

// The depth and the row or column of a tile's element, so that neighbours in memory load together.
fn in_tile(number: i32, has_depth_inside: bool) -> vec2i {
    return select(vec2i(number / TILE, number % TILE), vec2i(number % STEP, number / STEP),
                  has_depth_inside);
}

fn work(group: i32, lane: i32) {
    let rows = int(word(0));
    let depth = int(word(1));
    let columns = int(word(2));
    let transposes_a = word(5) != 0;
    let transposes_b = word(6) != 0;
    let across = (columns + TILE - 1) / TILE;
    let down = (rows + TILE - 1) / TILE;
    let batch = group / (across * down);
    let first_row = group / across % down * TILE;
    let first_column = group % across * TILE;
    let r = lane / 16 * 4;
    let c = lane % 16 * 4;

    var sums = mat4x4f();
    for (var first = 0; first < depth; first += STEP) {
        for (var i = lane; i < STEP * TILE; i += THREADS) {
            let p = in_tile(i, !transposes_a);
            let row = first_row + p.y;
            var a = 0.0;
            if row < rows && first + p.x < depth {
                let k = first + p.x;
                let within = select(row * depth + k, k * rows + row, transposes_a);
                a = load0(batch * int(word(3)) + within);
            }
            a_tile[p.x][p.y] = a;

            let q = in_tile(i, transposes_b);
            let column = first_column + q.y;
            var b = 0.0;
            if column < columns && first + q.x < depth {
                let k = first + q.x;
                let within = select(k * columns + column, column * depth + k, transposes_b);
                b = load1(batch * int(word(4)) + within);
            }
            b_tile[q.x][q.y] = b;
        }
        workgroupBarrier();
        for (var k = 0; k < STEP; k++) {
            let b = vec4f(b_tile[k][c], b_tile[k][c + 1], b_tile[k][c + 2], b_tile[k][c + 3]);
            sums += mat4x4f(a_tile[k][r] * b, a_tile[k][r + 1] * b, a_tile[k][r + 2] * b,
                            a_tile[k][r + 3] * b);
        }
        workgroupBarrier();
    }

    var results = sums * real(word(10));
    for (var i = 0; i < 16; i++) {
        let row = first_row + r + i / 4;
        let column = first_column + c + i % 4;
        if row < rows && column < columns {
            let index = (batch * rows + row) * columns + column;
            var y = results[i / 4][i % 4];
            if word(7) != 0 { y += load2(column); }
            if word(8) != 0 { y += load3(index); }
            store4(index, select(y, greatest(y, 0.0), word(9) != 0));
        }
    }
}
