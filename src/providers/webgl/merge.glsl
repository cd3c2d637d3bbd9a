// Puts the rows of tiles in order. Layer N of the buffer has row N of each band of four, and the
// only uniform is the number of texels in a row.

#ifdef VERTEX

void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }

#else

uniform highp sampler2DArray b0;
uniform int shifts[1];
uniform uvec4 words[1];
uniform ivec2 target;
out vec4 texel;

void main() {
    uint number = uint(gl_FragCoord.y) << target.y | uint(gl_FragCoord.x);
    uint row = number / words[0].x;
    uint tile = number - (row - (row >> 2)) * words[0].x;
    texel = texelFetch(b0, ivec3(tile & (1u << shifts[0]) - 1u, tile >> shifts[0], row & 3u), 0);
}

#endif
