// What every kernel has: its uniforms, and what GLSL lacks of C's types and functions.
//
// Nothing here branches, since SwiftShader's time to compile a loop doubles with each branch in it.
// ANGLE makes a branch of `?:`, `&&` and `||`, unless their operands are plain variables.
uniform uvec4 words[VECTORS];
uniform int shifts[BUFFERS];
uniform ivec2 target;

#define WORD(number) words[number / 4][number % 4]
#define Long uvec2

bool both(bool a, bool b) { return a && b; }
bool either(bool a, bool b) { return a || b; }
bool choose(bool condition, bool a, bool b) { return condition ? a : b; }
float choose(bool condition, float a, float b) { return condition ? a : b; }
int choose(bool condition, int a, int b) { return condition ? a : b; }
uint choose(bool condition, uint a, uint b) { return condition ? a : b; }
Long choose(bool condition, Long a, Long b) {
    return Long(choose(condition, a.x, b.x), choose(condition, a.y, b.y));
}

// ---- Textures. WebGL makes a fetch outside of one harmless. ----

ivec2 place(int texel, int shift) { return ivec2(texel & (1 << shift) - 1, texel >> shift); }

uint pick(uvec4 quad, int i) {
    Long pair = choose((i & 2) == 0, quad.xy, quad.zw);
    return choose((i & 1) == 0, pair.x, pair.y);
}

Long long_at(highp usampler2D data, int shift, int i) {
    uvec4 texel = texelFetch(data, place(i >> 1, shift), 0);
    return choose((i & 1) == 0, texel.xy, texel.zw);
}

// The bits of the four elements among which element i is.
uvec4 quad_of_32(highp sampler2D data, int shift, int i) {
    return floatBitsToUint(texelFetch(data, place(i >> 2, shift), 0));
}

uvec4 quad_of_32(highp usampler2D data, int shift, int i) {
    return texelFetch(data, place(i >> 2, shift), 0);
}

uvec4 quad_of_16(highp usampler2D data, int shift, int i) {
    return long_at(data, shift, i >> 2).xxyy >> uvec4(0, 16, 0, 16) & 0xFFFFu;
}

uvec4 quad_of_8(highp usampler2D data, int shift, int i) {
    return uvec4(pick(quad_of_32(data, shift, i >> 2), i >> 2)) >> uvec4(0, 8, 16, 24) & 0xFFu;
}

// ---- Reals. A compiler may assume that none is NaN, so these ask the bits. ----

const uint INFINITE_BITS = 0x7F800000u;
#define INFINITY uintBitsToFloat(INFINITE_BITS)
#define NAN uintBitsToFloat(0x7FC00000u)
const float TWO_TO_24 = 16777216.0, TWO_TO_31 = 2147483648.0, TWO_TO_32 = 4294967296.0;
const float PI = 3.14159265, LN_2 = 0.693147181;

float real(uint bits) { return uintBitsToFloat(bits); }
uint magnitude_bits(float x) { return floatBitsToUint(x) & 0x7FFFFFFFu; }
float signed_like(float size, float x) {
    return real(floatBitsToUint(size) | floatBitsToUint(x) & 0x80000000u);
}
bool is_nan(float x) { return magnitude_bits(x) > INFINITE_BITS; }
bool is_finite(float x) { return magnitude_bits(x) < INFINITE_BITS; }
bool has_nan(float a, float b) { return max(magnitude_bits(a), magnitude_bits(b)) > INFINITE_BITS; }
bool are_equal(float a, float b) { return both(!has_nan(a, b), a == b); }
float least(float a, float b) { return choose(has_nan(a, b), NAN, min(a, b)); }
float greatest(float a, float b) { return choose(has_nan(a, b), NAN, max(a, b)); }

// unpackHalf2x16 may flush small numbers, and packHalf2x16 may round either way.
float from_half(uint bits) {
    uint size = bits & 0x7FFFu;
    float x = real((size << 13) + choose(size < 0x7C00u, 0x38000000u, 0x70000000u));
    return signed_like(choose(size < 0x400u, float(size) / TWO_TO_24, x), real(bits << 16));
}

uint to_half(float x) {
    uint size = magnitude_bits(x);
    uint bits = size - 0x38000000u + 0xFFFu + (size >> 13 & 1u) >> 13;
    bits = choose(size < 0x38800000u, uint(roundEven(abs(x) * TWO_TO_24)), bits);
    bits = choose(size < 0x477FF000u, bits, choose(is_nan(x), 0x7E00u, 0x7C00u));
    return bits | floatBitsToUint(x) >> 16 & 0x8000u;
}

uint to_bfloat(float x) {
    uint bits = floatBitsToUint(x);
    return choose(is_nan(x), 0x7FC0u, bits + 0x7FFFu + (bits >> 16 & 1u) >> 16);
}

int real_to_int(float x) {
    return choose(is_nan(x), 0, choose(x >= TWO_TO_31, 0x7FFFFFFF, int(max(x, -TWO_TO_31))));
}

int int_div(int a, int b) {
    int size = int(uint(abs(a)) / uint(abs(b)));
    return choose((a ^ b) < 0, -size, size);
}

// Exact, as long division is.
float real_remainder(float a, float b) {
    uint b_bits = magnitude_bits(b);
    float rest = abs(a);
    for (int shift = int(magnitude_bits(a) >> 23) - int(b_bits >> 23); shift >= 0; shift--) {
        float part = real(b_bits + uint(shift << 23));
        rest = choose(rest >= part, rest - part, rest);
    }
    bool is_defined = both(is_finite(a), both(!is_nan(b), b_bits != 0u));
    return choose(is_defined, signed_like(rest, a), NAN);
}

// The built-in functions are undefined outside their domains, and promise few digits within them.

float divide(float a, float b) {
    return choose((magnitude_bits(a) | magnitude_bits(b)) == 0u, NAN, a / b);
}

float square_root(float x) { return choose(x < 0.0, NAN, sqrt(x)); }

// exp(x) * 2^doublings. The power of two is applied in halves, each of which is a normal number.
float scaled_exp(float x, int doublings) {
    float bounded = clamp(x, -104.0, 90.0), n = roundEven(bounded / LN_2);
    float r = bounded - n * 0.693359375 - n * -2.12194440e-4;
    float high = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r / 5040.0));
    float y = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * high)));
    int total = int(n) + doublings, first = total >> 1;
    y = intBitsToFloat(floatBitsToInt(y) + (first << 23));
    return choose(is_nan(x), x, y * intBitsToFloat(127 + total - first << 23));
}

float exponential(float x) { return scaled_exp(x, 0); }

// log((1 + s) / (1 - s)), for s of up to 0.18.
float log_of_ratio(float s) {
    float t = s * s;
    return 2.0 * s * (1.0 + t * (1.0 / 3.0 + t * (1.0 / 5.0 + t * (1.0 / 7.0 + t / 9.0))));
}

float logarithm(float x) {
    // This leaves the fraction between the square roots of 1/2 and 2.
    int exponent = floatBitsToInt(x) - 0x3F3504F3 >> 23;
    float fraction = intBitsToFloat(floatBitsToInt(x) - (exponent << 23));
    float y = float(exponent) * LN_2 + log_of_ratio((fraction - 1.0) / (fraction + 1.0));
    y = choose(x < 0.0, NAN, choose(is_finite(x), y, x));
    return choose(magnitude_bits(x) == 0u, -INFINITY, y);
}

float log1p(float x) {
    return choose(abs(x) < 0.25, log_of_ratio(x / (2.0 + x)), logarithm(1.0 + x));
}

float expm1(float x) {
    float high = 1.0 + x / 4.0 * (1.0 + x / 5.0 * (1.0 + x / 6.0));
    float series = x * (1.0 + x / 2.0 * (1.0 + x / 3.0 * high));
    return choose(abs(x) < 0.25, series, exponential(x) - 1.0);
}

// For n below 16. Unlike a logarithm, this keeps an exact result exact.
float small_power(float x, int n) {
    float square = x * x, fourth = square * square;
    vec4 factors = vec4(x, square, fourth, fourth * fourth);
    factors = mix(factors, vec4(1), equal(n & ivec4(1, 2, 4, 8), ivec4(0)));
    return factors.x * factors.y * factors.z * factors.w;
}

float power(float x, float y) {
    float size = choose(abs(x) == 1.0, 1.0, exponential(y * logarithm(abs(x))));
    size = choose(y == clamp(trunc(y), 0.0, 15.0), small_power(abs(x), int(y)), size);
    float z = choose(abs(y - trunc(y / 2.0) * 2.0) == 1.0, signed_like(size, x), size);
    bool is_complex = both(both(x < 0.0, is_finite(x)), trunc(y) != y);
    z = choose(either(has_nan(x, y), is_complex), NAN, z);
    return choose(either(are_equal(y, 0.0), are_equal(x, 1.0)), 1.0, z);
}

// sin(x + quarters * pi / 2). A quarter turn is taken off in parts, whose first products are exact.
float sine(float x, int quarters) {
    float turns = roundEven(x * (2.0 / PI));
    float r = x - turns * 1.5703125 - turns * 4.837512969970703e-4 - turns * 7.549790126e-8;
    float t = r * r;
    float odd = r * (1.0 - t / 6.0 * (1.0 - t / 20.0 * (1.0 - t / 42.0 * (1.0 - t / 72.0))));
    float even = 1.0 - t / 2.0 * (1.0 - t / 12.0 * (1.0 - t / 30.0 * (1.0 - t / 56.0)));
    int quadrant = quarters + int(turns);
    float y = choose((quadrant & 1) == 0, odd, even) * float(1 - (quadrant & 2));
    y = choose(abs(x) < 1e5, y, choose(quarters == 0, sin(x), cos(x)));
    return choose(is_finite(x), y, NAN);
}

// The angle of the point (x, y). Halving it twice leaves one for which a short series will do.
float angle(float y, float x) {
    float s = min(abs(x), abs(y)) / max(abs(x), abs(y));
    s /= 1.0 + sqrt(1.0 + s * s);
    s /= 1.0 + sqrt(1.0 + s * s);
    float t = s * s;
    float a = 4.0 * s * (1.0 - t * (1.0 / 3.0 - t * (1.0 / 5.0 - t * (1.0 / 7.0 - t / 9.0))));
    a = choose(abs(y) > abs(x), PI / 2.0 - a, a);
    return choose(has_nan(x, y), NAN, signed_like(choose(x < 0.0, PI - a, a), y));
}

float steady_sinh(float x) {
    float e = expm1(x);
    return choose(abs(x) < 1.0, 0.5 * (e + e / (e + 1.0)), scaled_exp(x, -1) - scaled_exp(-x, -1));
}

float steady_tanh(float x) {
    float e = expm1(2.0 * clamp(x, -10.0, 10.0));
    return choose(is_nan(x), x, e / (e + 2.0));
}

float steady_asinh(float x) {
    float a = abs(x), near = log1p(a + a * a / (1.0 + sqrt(1.0 + a * a)));
    return signed_like(choose(a > 1e4, logarithm(a) + LN_2, near), x);
}

float steady_acosh(float x) {
    float d = x - 1.0, near = log1p(d + sqrt(d * (x + 1.0)));
    return choose(x < 1.0, NAN, choose(x > 1e4, logarithm(x) + LN_2, near));
}

// A Chebyshev fit with a relative error of about 1e-7.
float erfc(float x) {
    float t = 1.0 / (1.0 + 0.5 * abs(x));
    float highest = 1.48851587 + t * (-0.82215223 + t * 0.17087277);
    float high = 0.27886807 + t * (-1.13520398 + t * highest);
    float fit = 1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (-0.18628806 + t * high)));
    float tail = t * exponential(-x * x - 1.26551223 + t * fit);
    return choose(x < 0.0, 2.0 - tail, tail);
}

float erf(float x) {
    float s = x * x;
    float series = 1.0 - s * (1.0 / 3.0 - s * (0.1 - s * (1.0 / 42.0 - s / 216.0)));
    return choose(abs(x) < 0.4, 1.12837917 * x * series, 1.0 - erfc(x));
}

// ---- Integers of 64 bits, as their low and high words ----

Long widen(int x) { return Long(x, x >> 31); }
bool is_negative(Long a) { return int(a.y) < 0; }
Long long_add(Long a, Long b) { return a + b + Long(0, a.x + b.x < a.x); }
Long long_sub(Long a, Long b) { return a - b - Long(0, a.x < b.x); }
Long long_neg(Long a) { return long_sub(Long(0), a); }
Long long_abs(Long a) { return choose(is_negative(a), long_neg(a), a); }
bool long_less(Long a, Long b) { return choose(a.y == b.y, a.x < b.x, int(a.y) < int(b.y)); }

Long long_mul(Long a, Long b) {
    uvec2 x = uvec2(a.x & 0xFFFFu, a.x >> 16), y = uvec2(b.x & 0xFFFFu, b.x >> 16);
    uint middle = x.y * y.x + (x.x * y.x >> 16);
    uint carry = (middle >> 16) + (x.x * y.y + (middle & 0xFFFFu) >> 16);
    return Long(a.x * b.x, x.y * y.y + carry + a.x * b.y + a.y * b.x);
}

Long long_left(Long a, uint count) {
    uint n = count & 31u;
    return choose(count > n, Long(0, a.x << n), Long(a.x << n, a.y << n | a.x >> 1 >> 31u - n));
}

Long long_right(Long a, uint count) {
    uint n = count & 31u;
    return choose(count > n, Long(a.y >> n, 0), Long(a.x >> n | a.y << 1 << 31u - n, a.y >> n));
}

Long long_div(Long a, Long b) {
    Long divisor = long_abs(b), quotient = long_abs(a), rest = Long(0);
    bool is_short = (quotient.y | divisor.y) == 0u;
    quotient.x /= choose(is_short, divisor.x, 1u);
    for (int bits = choose(is_short, 0, 64); bits > 0; bits--) {
        rest = long_left(rest, 1u) | Long(quotient.y >> 31, 0);
        bool fits = choose(rest.y == divisor.y, rest.x >= divisor.x, rest.y > divisor.y);
        rest = choose(fits, long_sub(rest, divisor), rest);
        quotient = long_left(quotient, 1u) | Long(fits, 0);
    }
    return choose(int(a.y ^ b.y) < 0, long_neg(quotient), quotient);
}

// The bits that are shifted out leave a trace, so that it is rounded only once.
float long_to_real(Long a) {
    Long size = long_abs(a);
    uint shift = choose(size.y == 0u, size.x >> 31, (floatBitsToUint(float(size.y)) >> 23) - 125u);
    Long top = long_right(size, shift);
    float x = float(int(top.x) | int(long_left(top, shift) != size)) * real(127u + shift << 23);
    return signed_like(x, real(a.y));
}

Long real_to_long(float x) {
    float high = floor(abs(x) / TWO_TO_32);
    Long size = Long(abs(x) - high * TWO_TO_32, high);
    size = choose(high < TWO_TO_31, size, choose(x < 0.0, Long(0, 1u << 31), ~Long(0, 1u << 31)));
    return choose(is_nan(x), Long(0), choose(x < 0.0, long_neg(size), size));
}
