// What every shader has: its entry point, and what WGSL lacks of C's types.
@compute @workgroup_size(THREADS)
fn run(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) counts: vec3u,
       @builtin(local_invocation_index) lane: u32) {
    let group = id.y * counts.x + id.x;
    if group < words[0].x { work(i32(group), i32(lane)); }
}

// A kernel's uniforms follow the dispatch's counts of workgroups and items.
fn word(number: i32) -> u32 { return words[(number + 2) / 4][(number + 2) % 4]; }
fn real(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn int(bits: u32) -> i32 { return bitcast<i32>(bits); }

// For folding across lanes.
var<workgroup> real_parts: array<f32, THREADS>;
var<workgroup> int_parts: array<i32, THREADS>;
var<workgroup> long_parts: array<Long, THREADS>;
fn real_add(a: f32, b: f32) -> f32 { return a + b; }
fn real_mul(a: f32, b: f32) -> f32 { return a * b; }
fn int_add(a: i32, b: i32) -> i32 { return a + b; }
fn int_mul(a: i32, b: i32) -> i32 { return a * b; }

// ---- Reals. A compiler may assume that none is NaN, so these ask the bits. ----

const INFINITY = 0x7F800000u;
const NAN = 0x7FC00000u;
fn magnitude_bits(x: f32) -> u32 { return bitcast<u32>(x) & 0x7FFFFFFF; }
fn is_nan(x: f32) -> bool { return magnitude_bits(x) > INFINITY; }
fn is_finite(x: f32) -> bool { return magnitude_bits(x) < INFINITY; }
fn equal(a: f32, b: f32) -> bool { return (a == b) & !is_nan(a) & !is_nan(b); }
fn least(a: f32, b: f32) -> f32 { return select(select(min(a, b), b, is_nan(b)), a, is_nan(a)); }
fn greatest(a: f32, b: f32) -> f32 { return select(select(max(a, b), b, is_nan(b)), a, is_nan(a)); }

fn from_half(bits: u32) -> f32 { return unpack2x16float(bits).x; }
fn from_halves(bits: vec2u) -> vec4f {
    return vec4f(unpack2x16float(bits.x), unpack2x16float(bits.y));
}
fn from_bfloats(bits: vec2u) -> vec4f {
    return bitcast<vec4f>((bits.xxyy << vec4u(16, 0, 16, 0)) & vec4u(0xFFFF0000));
}

// pack2x16float may round either way, and has no rule for what is out of range.
fn to_half(x: f32) -> u32 {
    let size = magnitude_bits(x);
    var bits = (size - 0x38000000 + 0xFFF + ((size >> 13) & 1)) >> 13;
    if size < 0x38800000 { bits = u32(round(abs(x) * 0x1p24f)); }
    if size >= 0x477FF000 { bits = select(0x7C00u, 0x7E00u, is_nan(x)); }
    return bits | ((bitcast<u32>(x) >> 16) & 0x8000);
}

fn to_bfloat(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    return select((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16, 0x7FC0u, is_nan(x));
}

fn real_to_int(x: f32) -> i32 {
    return select(select(i32(max(x, -0x1p31f)), 0x7FFFFFFF, x >= 0x1p31f), 0, is_nan(x));
}

// Exact, as long division is: a % b loses the low digits of a large quotient.
fn real_remainder(a: f32, b: f32) -> f32 {
    let a_bits = magnitude_bits(a);
    let b_bits = magnitude_bits(b);
    if a_bits >= INFINITY || b_bits > INFINITY || b_bits == 0 { return real(NAN); }
    if a_bits < b_bits { return a; }
    var rest = abs(a);
    for (var step = (a_bits >> 23) - (b_bits >> 23) + 1; step > 0; step--) {
        let part = real(b_bits + ((step - 1) << 23));
        if rest >= part { rest -= part; }
    }
    return select(rest, -rest, a < 0);
}

// ---- Integers of 64 bits, as their low and high words ----

alias Long = vec2u;

fn widen(x: i32) -> Long { return Long(u32(x), u32(x >> 31)); }
fn is_negative(a: Long) -> bool { return int(a.y) < 0; }
fn long_add(a: Long, b: Long) -> Long { return a + b + Long(0, u32(a.x + b.x < a.x)); }
fn long_neg(a: Long) -> Long { return long_add(~a, Long(1, 0)); }
fn long_abs(a: Long) -> Long { return select(a, long_neg(a), is_negative(a)); }
fn long_less(a: Long, b: Long) -> bool {
    return select(int(a.y) < int(b.y), a.x < b.x, a.y == b.y);
}
fn long_min(a: Long, b: Long) -> Long { return select(b, a, long_less(a, b)); }
fn long_max(a: Long, b: Long) -> Long { return select(a, b, long_less(a, b)); }

fn long_mul(a: Long, b: Long) -> Long {
    let x = vec2u(a.x & 0xFFFF, a.x >> 16);
    let y = vec2u(b.x & 0xFFFF, b.x >> 16);
    let middle = x.y * y.x + ((x.x * y.x) >> 16);
    let carry = (middle >> 16) + ((x.x * y.y + (middle & 0xFFFF)) >> 16);
    return Long(a.x * b.x, x.y * y.y + carry + a.x * b.y + a.y * b.x);
}

fn long_left(a: Long, count: u32) -> Long {
    if count >= 32 { return Long(0, a.x << (count - 32)); }
    return Long(a.x << count, (a.y << count) | ((a.x >> 1) >> (31 - count)));
}

fn long_right(a: Long, count: u32) -> Long {
    if count >= 32 { return Long(a.y >> (count - 32), 0); }
    return Long((a.x >> count) | ((a.y << 1) << (31 - count)), a.y >> count);
}

fn long_div(a: Long, b: Long) -> Long {
    let divisor = long_abs(b);
    var quotient = long_abs(a);
    if (quotient.y | divisor.y) == 0 {
        quotient.x /= divisor.x;
    } else {
        var rest = Long();
        for (var bit = 0; bit < 64; bit++) {
            rest = long_left(rest, 1) | Long(quotient.y >> 31, 0);
            quotient = long_left(quotient, 1);
            if select(rest.y > divisor.y, rest.x >= divisor.x, rest.y == divisor.y) {
                rest = long_add(rest, long_neg(divisor));
                quotient.x |= 1;
            }
        }
    }
    return select(quotient, long_neg(quotient), is_negative(a) != is_negative(b));
}

// The bits that are shifted out leave a trace, so that it is rounded only once. At most 31 remain,
// since some adapters round a larger u32 twice.
fn long_to_real(a: Long) -> f32 {
    let size = long_abs(a);
    let shift = select(33 - countLeadingZeros(size.y), size.x >> 31, size.y == 0);
    let top = long_right(size, shift);
    let x = f32(int(top.x) | i32(any(long_left(top, shift) != size))) * real((127 + shift) << 23);
    return select(x, -x, is_negative(a));
}

fn real_to_long(x: f32) -> Long {
    if is_nan(x) { return Long(); }
    if abs(x) >= 0x1p63f { return select(Long(~0u, 0x7FFFFFFF), Long(0, 0x80000000), x < 0); }
    let high = floor(abs(x) * 0x1p-32f);
    let size = Long(u32(abs(x) - high * 0x1p32f), u32(high));
    return select(size, long_neg(size), x < 0);
}
