// Functions of reals. WGSL's own may be wrong in the fourth digit, and may give anything for an
// argument that is not finite or lies outside their domain.
const PI = 3.14159265358979;
const LN_2 = 0.693147180559945;

fn signed_like(size: f32, x: f32) -> f32 {
    return real(magnitude_bits(size) | (bitcast<u32>(x) & 0x80000000));
}

fn divide(a: f32, b: f32) -> f32 {
    return select(a / b, real(NAN), (magnitude_bits(a) | magnitude_bits(b)) == 0);
}

// exp(x) * 2^twos, for a whole number of twos. The first product with ln 2 is exact.
fn scaled_exp(x: f32, twos: f32) -> f32 {
    let n = round(x * (1 / LN_2));
    let rest = clamp(x - n * 0.693359375 + n * 2.12194440e-4, -1, 1);
    let exponent = i32(clamp(n + twos, -160, 160));
    let half = exponent >> 1;
    return exp(rest) * real(u32(127 + half) << 23) * real(u32(127 + exponent - half) << 23);
}

fn exponential(x: f32) -> f32 { return select(scaled_exp(clamp(x, -110, 110), 0), x, is_nan(x)); }

fn expm1(x: f32) -> f32 {
    let series = x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6)))));
    return select(exponential(x) - 1, series, abs(x) < 0.25);
}

// log((1 + s) / (1 - s)), for s of up to 0.18.
fn log_of_ratio(s: f32) -> f32 {
    let t = s * s;
    return 2 * s * (1 + t * (1.0 / 3 + t * (1.0 / 5 + t * (1.0 / 7 + t / 9))));
}

// |x| as 2^twos times a fraction between the roots of 1/2 and 2: the twos, and the fraction's log.
fn log_in_parts(x: f32) -> vec2f {
    let twos = (int(magnitude_bits(x)) - 0x3F3504F3) >> 23;
    let fraction = real(magnitude_bits(x) - (u32(twos) << 23));
    return vec2f(f32(twos), log_of_ratio((fraction - 1) / (fraction + 1)));
}

fn logarithm(x: f32) -> f32 {
    let y = select(x, dot(log_in_parts(x), vec2f(LN_2, 1)), is_finite(x));
    return select(select(y, real(NAN), x < 0), -real(INFINITY), magnitude_bits(x) == 0);
}

fn log1p(x: f32) -> f32 {
    return select(logarithm(1 + x), log_of_ratio(x / (2 + x)), is_finite(x) & (abs(x) < 0.25));
}

fn power_of_size(x: f32, y: f32) -> f32 {
    if magnitude_bits(x) == 0 || !is_finite(x) || abs(y) > 0x1p40f {
        return select(select(0.0, real(INFINITY), (x > 1) == (y > 0)), 1.0, x == 1);
    }
    // Small whole powers are exact where they can be.
    if trunc(y) == y && y > 0 && y <= 8 {
        var product = x;
        for (var count = 1; count < i32(y); count++) { product *= x; }
        return product;
    }
    // The high half of y has an exact product with the twos.
    let parts = log_in_parts(x);
    let high = real(bitcast<u32>(y) & 0xFFFFF000);
    let twos = round(high * parts.x);
    return scaled_exp(y * parts.y + (high * parts.x - twos + (y - high) * parts.x) * LN_2, twos);
}

fn power(x: f32, y: f32) -> f32 {
    if equal(y, 0.0) || equal(x, 1.0) { return 1.0; }
    if is_nan(x) || is_nan(y) || (x < 0 && is_finite(x) && trunc(y) != y) { return real(NAN); }
    let size = power_of_size(abs(x), y);
    return select(size, signed_like(size, x), is_finite(y) && abs(y - trunc(y / 2) * 2) == 1);
}

// sin(x + quarters * pi / 2). Quarter turns are taken off in parts, whose first products are exact.
fn sine(x: f32, quarters: i32) -> f32 {
    if !is_finite(x) { return real(NAN); }
    if abs(x) > 1e5 { return select(sin(x), cos(x), quarters == 1); }
    let turns = round(x * (2 / PI));
    let r = x - turns * 1.5703125 - turns * 4.837512969970703e-4 - turns * 7.549790126e-8;
    let t = r * r;
    let quadrant = quarters + i32(turns);
    let y = select(r * (1 - t / 6 * (1 - t / 20 * (1 - t / 42 * (1 - t / 72)))),
                   1 - t / 2 * (1 - t / 12 * (1 - t / 30 * (1 - t / 56))), (quadrant & 1) != 0);
    return select(y, -y, (quadrant & 2) != 0);
}

// Of the point (x, y). Halving it twice leaves an angle for which a short series will do.
fn angle(y: f32, x: f32) -> f32 {
    var s = min(abs(x), abs(y)) / max(abs(x), abs(y));
    s /= 1 + sqrt(1 + s * s);
    s /= 1 + sqrt(1 + s * s);
    let t = s * s;
    let small = 4 * s * (1 - t * (1.0 / 3 - t * (1.0 / 5 - t * (1.0 / 7 - t / 9))));
    let acute = select(small, PI / 2 - small, abs(y) > abs(x));
    return select(signed_like(select(acute, PI - acute, x < 0), y), real(NAN),
                  is_nan(x) | is_nan(y));
}

fn hyperbolic_tangent(x: f32) -> f32 {
    let e = expm1(2 * least(greatest(x, -10.0), 10.0));
    return e / (e + 2);
}

fn area_sine(x: f32) -> f32 {
    let a = abs(x);
    return signed_like(select(log1p(a + a * a / (1 + sqrt(1 + a * a))), logarithm(a) + LN_2,
                              a > 1e4), x);
}

fn area_cosine(x: f32) -> f32 {
    let y = select(log1p(x - 1 + sqrt((x - 1) * (x + 1))), logarithm(x) + LN_2, x > 1e4);
    return select(y, real(NAN), x < 1);
}

// A Chebyshev fit with a relative error of about 1e-7.
fn erfc(x: f32) -> f32 {
    let t = 1 / (1 + 0.5 * abs(x));
    let highest = 1.48851587 + t * (-0.82215223 + t * 0.17087277);
    let high = 0.27886807 + t * (-1.13520398 + t * highest);
    let fit = 1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (-0.18628806 + t * high)));
    let tail = t * exp(-x * x - 1.26551223 + t * fit);
    return select(tail, 2 - tail, x < 0);
}

fn erf(x: f32) -> f32 {
    let s = x * x;
    let series = 1.12837917 * x * (1 - s * (1.0 / 3 - s * (0.1 - s * (1.0 / 42 - s / 216))));
    return select(1 - erfc(x), series, abs(x) < 0.4);
}
