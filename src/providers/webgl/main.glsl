// The entry points. A kernel is drawn as one triangle over its target, and each fragment gives a
// texel. With tiles, it gives one to each of four layers, which merge.glsl then interleaves.
//
// A fragment cannot write elsewhere to report a fault. So a kernel that CHECKS is drawn once more,
// as a point for each quad, and only a point with a fault lands on the report's single texel.

#if CHECKS && defined(VERTEX)

flat out uint fault;

void main() {
    int item = 4 * gl_VertexID;
    uvec4 rows[1];
    work(item, rows);
    uvec4 faults = rows[0] * uvec4(lessThan(item + ivec4(0, 1, 2, 3), ivec4(target.x)));
    fault = max(max(faults.x, faults.y), max(faults.z, faults.w));
    gl_Position = vec4(fault == 0u ? 8.0 : 0.0, 0, 0, 1);
    gl_PointSize = 1.0;
}

#elif CHECKS

flat in uint fault;
out uvec4 texel;

void main() { texel = uvec4(fault); }

#elif defined(VERTEX)

void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }

#else

#if GIVES_FLOATS
layout(location = 0) out vec4 texels[ROWS];
#define TEXEL uintBitsToFloat
#else
layout(location = 0) out uvec4 texels[ROWS];
#define TEXEL uvec4
#endif

void main() {
    int item = (int(gl_FragCoord.y) << target.y | int(gl_FragCoord.x)) * (16 / ELEMENT_BYTES);
    uvec4 rows[ROWS], bits = uvec4(0);
#if ELEMENT_BYTES >= 4
    work(item, rows);
    bits = rows[0];
#else
    for (int quad = 0; quad < 4 / ELEMENT_BYTES; quad++) {
        work(item + 4 * quad, rows);
        uvec4 q = rows[0];
        bits = ELEMENT_BYTES == 2 ? uvec4(bits.zw, q.xz | q.yw << 16)
                                  : uvec4(bits.yzw, q.x | q.y << 8 | q.z << 16 | q.w << 24);
    }
#endif
    texels[0] = TEXEL(bits);
#if ROWS == 4
    texels[1] = TEXEL(rows[1]);
    texels[2] = TEXEL(rows[2]);
    texels[3] = TEXEL(rows[3]);
#endif
}

#endif
