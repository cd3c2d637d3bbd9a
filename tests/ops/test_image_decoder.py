"""ImageDecoder. The conformance suite checks the pixels of JPEG images."""

import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import node_model, session
from onnx import numpy_helper

import ferrule

RGB = np.random.default_rng(0).integers(0, 256, (3, 11, 3), np.uint8)
HEIGHT, WIDTH, _ = RGB.shape
GREY = RGB[..., 0]
BITS = GREY > 127
INDICES, PALETTE = GREY % 4, RGB[0, :4]


def decoder(pixel_format="RGB"):
    inputs, attrs = [np.zeros(1, np.uint8)], {"pixel_format": pixel_format}
    made = session(node_model("ImageDecoder", inputs, attrs, dynamic=True)[0])
    return lambda stream: made.run(None, {"x0": np.frombuffer(stream, np.uint8).copy()})[0]


def png(rows, colour_type, depth=8, **chunks):
    chunks = {
        "IHDR": struct.pack(">IIBBBBB", WIDTH, HEIGHT, depth, colour_type, 0, 0, 0),
        **chunks,
        "IDAT": zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        "IEND": b"",
    }
    tagged = [name.encode() + body for name, body in chunks.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(t) - 4) + t + struct.pack(">I", zlib.crc32(t)) for t in tagged
    )


def bmp(rows, depth, extra=b"", compression=0, top_down=False):
    lines = [row.tobytes() for row in (rows if top_down else rows[::-1])]
    pixels = b"".join(line + bytes(-len(line) % 4) for line in lines)
    height = -HEIGHT if top_down else HEIGHT
    header = struct.pack("<8xIIiiHHI20x", 54 + len(extra), 40, WIDTH, height, 1, depth, compression)
    return b"BM" + header + extra + pixels


def pnm(kind, body, most=255):
    header = f"P{kind} # a comment\n{WIDTH} {HEIGHT}\n" + ("" if kind in (1, 4) else f"{most}\n")
    if kind <= 3:
        return (header + ("" if kind == 1 else " ").join(map(str, body.ravel()))).encode()
    return header.encode() + body.tobytes()


def as_rgb(grey):
    return np.stack([grey] * 3, -1).astype(np.uint8)


RGBA = np.dstack([RGB, GREY])
BGR_PALETTE = np.pad(PALETTE[:, ::-1], [(0, 0), (0, 1)]).tobytes()
IMAGES = {
    "png": (png(RGB, 2, gAMA=struct.pack(">I", 100_000)), RGB),
    "png with alpha": (png(RGBA, 6), RGB),
    "png of 16 bits": (png((RGB * np.uint16(257)).astype(">u2"), 2, 16), RGB),
    "png in grey": (png(GREY, 0), as_rgb(GREY)),
    "png of 1 bit": (png(np.packbits(BITS, 1), 0, 1), as_rgb(255 * BITS)),
    "png with palette": (png(INDICES, 3, PLTE=PALETTE.tobytes(), tRNS=b"\0"), PALETTE[INDICES]),
    "bmp": (bmp(RGB[..., ::-1], 24), RGB),
    "bmp from the top": (bmp(RGBA[..., [2, 1, 0, 3]], 32, top_down=True), RGB),
    "bmp with masks": (bmp(RGBA, 32, struct.pack("<III", 0xFF, 0xFF00, 0xFF0000), 3), RGB),
    "bmp of 16 bits": (bmp((BITS * 0x7FFF).astype("<u2"), 16), as_rgb(255 * BITS)),
    "bmp with palette": (bmp(INDICES, 8, BGR_PALETTE), PALETTE[INDICES]),
    "bmp of 1 bit": (bmp(np.packbits(BITS, 1), 1, BGR_PALETTE[:8]), PALETTE[1 * BITS]),
    "pbm as text": (pnm(1, 1 * BITS), as_rgb(255 * ~BITS)),
    "pgm as text": (pnm(2, INDICES, 3), as_rgb(85 * INDICES)),
    "ppm as text": (pnm(3, RGB), RGB),
    "pbm": (pnm(4, np.packbits(BITS, 1)), as_rgb(255 * ~BITS)),
    "pgm of 16 bits": (pnm(5, (GREY * np.uint16(257)).astype(">u2"), 65535), as_rgb(GREY)),
    "ppm": (pnm(6, RGB), RGB),
}


def suite_image(name):
    case = Path(onnx.__file__).parent / f"backend/test/data/node/test_image_decoder_decode_{name}"
    return numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0/input_0.pb")).tobytes()


@pytest.mark.parametrize("name", IMAGES)
def test_formats(name):
    stream, expected = IMAGES[name]
    np.testing.assert_array_equal(decoder()(stream), expected, strict=True)
    np.testing.assert_array_equal(decoder("BGR")(stream), expected[..., ::-1])
    luma = expected @ np.array([[0.299], [0.587], [0.114]])
    np.testing.assert_allclose(decoder("Grayscale")(stream), luma, atol=0.51)


@pytest.mark.parametrize("name", [*IMAGES, "jpeg"])
def test_a_stream_that_is_cut_off_gives_an_empty_image(name):
    stream = suite_image("jpeg_rgb") if name == "jpeg" else IMAGES[name][0]
    decode = decoder()
    for size in range(len(stream) - 20):
        assert decode(stream[:size]).shape == (0, 0, 3)


@pytest.mark.parametrize("name", IMAGES)
def test_a_damaged_stream_gives_an_image_or_an_error(name):
    stream, decode = IMAGES[name][0], decoder()
    for place in range(min(len(stream), 70)):
        for byte in (b"\0", b"9", b"\xff"):
            try:
                assert decode(stream[:place] + byte + stream[place + 1 :]).shape[2] == 3
            except ferrule.NotImplemented:
                assert name.startswith("bmp")


@pytest.mark.parametrize(
    ("case", "name"), [("tiff_rgb", "TIFF"), ("webp_rgb", "WebP"), ("jpeg2k_rgb", "JPEG 2000")]
)
def test_other_formats_are_named(case, name):
    with pytest.raises(ferrule.NotImplemented, match=f"the image is {name};"):
        decoder()(suite_image(case))
