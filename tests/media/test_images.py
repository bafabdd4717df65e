import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pytest
from pictures import noise, scene
from PIL import Image

import softbio
from softbio.media.images import load_image, load_reduced


def encoded(image, format, **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def assert_same_face(first, second, years=2):
    assert len(first) == len(second) == 1
    assert np.abs(np.subtract(first[0].box, second[0].box)).max() <= 8
    assert first[0].p_female == pytest.approx(second[0].p_female, abs=0.15)
    assert first[0].age == pytest.approx(second[0].age, abs=years)


@pytest.mark.parametrize(
    ("mode", "format"),
    [("RGB", f) for f in ("PNG", "WEBP", "TIFF", "BMP")]
    + [("RGBA", "PNG"), ("CMYK", "JPEG"), ("P", "PNG")],
)
def test_formats_give_the_same_answer(predictor, portrait, mode, format):
    image = Image.fromarray(portrait)
    image = image.quantize() if mode == "P" else image.convert(mode)
    assert_same_face(
        predictor.predict(encoded(image, format, quality=95)), predictor.predict(portrait)
    )


def test_heic(predictor, portrait):
    pillow_heif.from_pillow(Image.fromarray(portrait)).save(buffer := io.BytesIO(), quality=90)
    assert_same_face(predictor.predict(buffer.getvalue()), predictor.predict(portrait))


@pytest.mark.parametrize("factor", [257, 16, 4])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_deep_grey_equals_plain_grey(portrait, factor, format):
    grey = Image.fromarray(portrait).convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * factor)
    assert np.array_equal(load_image(encoded(deep, format)), load_image(grey))


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".ppm"])
@pytest.mark.parametrize("factor", [257, 16])
def test_deep_colour_equals_plain_colour(portrait, suffix, factor):
    data = cv2.imencode(suffix, portrait[..., ::-1].astype(np.uint16) * factor)[1].tobytes()
    assert np.array_equal(load_image(data), portrait)


def test_deep_colour_with_full_opacity(portrait):
    opaque = np.full(portrait.shape[:2], 65_535, np.uint16)
    assert np.array_equal(
        load_image(np.dstack([portrait.astype(np.uint16) * 16, opaque])), portrait
    )


@pytest.mark.parametrize("step", [1, 25])
def test_a_stuck_pixel_does_not_set_the_scale(portrait, step):
    grey = portrait[::step, ::step, 0]
    deep = grey.astype(np.uint16) * 4
    deep[0, 0] = 65_535
    assert np.array_equal(load_image(encoded(Image.fromarray(deep), "PNG"))[1:, :, 0], grey[1:])


def test_brightness_does_not_jump_as_the_light_changes(portrait):
    gains = np.geomspace(1, 250, 280)  # steps of 2%
    means = [load_image((portrait[::8, ::8] * gain).astype(np.uint16)).mean() for gain in gains]
    assert np.abs(np.diff(np.log(means))).max() < 0.04


# The turn that makes stored pixels of upright ones, for each value of the tag.
STORED = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, 3),
}


def tagged(pixels, tag, format):
    exif = Image.Exif()
    exif[0x0112] = tag
    return encoded(Image.fromarray(STORED[tag](pixels)), format, exif=exif, quality=95)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "JPEG"])
@pytest.mark.parametrize("tag", STORED)
def test_orientation_tag(portrait, tag, format):
    data = tagged(upright := portrait[::4, ::4], tag, format)
    for source in (data, Image.open(io.BytesIO(data))):
        assert np.abs(load_image(source).astype(int) - upright).mean() < 5


def test_a_turned_heic_or_avif_is_turned_once(portrait):
    upright, exif = portrait[::4, ::4], Image.Exif()
    exif[0x0112] = 6
    heic = pillow_heif.from_pillow(Image.fromarray(np.rot90(upright)))
    heic.save(buffer := io.BytesIO(), exif=exif.tobytes(), quality=95)
    for data in (buffer, tagged(upright, 6, "AVIF")):
        assert np.abs(load_image(data).astype(int) - upright).mean() < 5


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("tags", [b"X" * 16, b"II*\0\x08\0\0\0\xff\xff\x12"])
def test_damaged_tags_do_not_matter(format, tags):
    data = encoded(noise(0), format, exif=b"Exif\0\0" + tags)
    assert np.array_equal(load_image(data), load_image(encoded(noise(0), format)))


JPEGS = [
    ("RGB", {}),
    ("RGB", {"progressive": True}),
    ("RGB", {"optimize": True, "restart_marker_rows": 1}),
    ("RGB", {"exif": b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0" + encoded(noise(1), "JPEG")}),
    ("L", {}),
    ("CMYK", {}),
]


@pytest.mark.parametrize(("mode", "options"), JPEGS)
def test_a_jpeg_with_every_pixel_is_read(portrait, mode, options):
    grey_corner = np.pad(portrait, ((0, 40), (0, 0), (0, 0)), constant_values=128)
    data = encoded(Image.fromarray(grey_corner).convert(mode), "JPEG", **options)
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    for variant in (data, data[:-2], data + b"a phone's trailer"):
        assert np.abs(load_image(variant).astype(int) - expected).mean() < 0.1


@pytest.mark.parametrize(("mode", "options"), JPEGS)
@pytest.mark.parametrize(
    "ending", [b"", b"\xff\xd9", bytes(100_000)], ids=["cut", "closed", "zeros"]
)
def test_a_jpeg_that_lacks_data_is_refused(portrait, mode, options, ending):
    data = encoded(Image.fromarray(portrait).convert(mode), "JPEG", **options)
    for share in (0.1, 0.3, 0.5):
        with pytest.raises(softbio.UnreadableError, match="damaged"):
            load_image(data[: int(share * len(data))] + ending)


@pytest.mark.parametrize(("min_side", "height"), [(600, 600), (301, 600), (300, 300), (70, 75)])
def test_a_reduced_jpeg_keeps_its_long_side(portrait, min_side, height):
    pixels, size = load_reduced(tagged(portrait, 6, "JPEG"), min_side)
    assert (len(pixels), size) == (height, portrait.shape[:2])
    expected = cv2.resize(portrait, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert np.abs(pixels.astype(int) - expected).mean() < 3


@pytest.mark.parametrize("source", [None, 3, [[1, 2]], io.StringIO("text")])
def test_other_things_are_named(source):
    with pytest.raises(TypeError, match="binary"):
        load_image(source)


def test_loading_leaves_the_host_program_alone(portrait, tmp_path):
    pillow_heif.from_pillow(noise(0, (64, 64))).save(tmp_path / "photo.heic")
    program = """
import logging, sys, warnings, av, cv2, numpy
from PIL import Image
def state():
    return list(warnings.filters), cv2.getNumThreads(), list(logging.root.handlers), Image.MAX_IMAGE_PIXELS
before = state()
import softbio.media.images, softbio.media.video
softbio.media.images.load_image(sys.argv[1])
assert state() == before and "HEIF" not in Image.OPEN
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "photo.heic"], check=True)


def test_every_kind_of_source_gives_the_same_numbers(predictor, portrait, tmp_path):
    path = tmp_path / "фото 写真.JPG"
    Image.fromarray(portrait).save(path, "JPEG")
    pixels = np.asarray(Image.open(path))
    sources = [
        str(path),
        path.read_bytes(),
        bytearray(path.read_bytes()),
        memoryview(path.read_bytes()),
        io.BytesIO(path.read_bytes()),
        Image.open(path),
        pixels,
        pixels / 255,
        pixels.astype("f"),
    ]
    assert all(predictor.predict(source) == predictor.predict(path) != [] for source in sources)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((3, 64, 64), np.uint8), "channels-first"),
        (np.full((8, 8, 3), -1.0), "not pixels"),
        (np.full((8, 8, 3), np.nan), "not pixels"),
        (b"", "empty"),
        (b"plain text", "not an image"),
        (encoded(noise(0, (200, 200)), "JPEG")[:2000], "damaged"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_refused(predictor, source, cause):
    with pytest.raises(softbio.UnreadableError, match=cause):
        predictor.predict(source)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 14_000])
def test_pixel_limit(side):
    with pytest.raises(softbio.UnreadableError, match="120 megapixels"):
        load_image(f"P5 {side} {side} 255\n".encode())


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (480, 640), (97, 1200)])
def test_noise_has_no_face(predictor, shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert predictor.predict(pixels) == []
    assert predictor.predict(pixels, crops=True)[0].box == (0, 0, shape[1], shape[0])


def test_a_face_cut_by_the_border_stays_inside_the_picture(predictor, portrait):
    (face,) = predictor.predict(portrait[:, 200:])
    assert face.box[0] == 0


@pytest.mark.parametrize("side", [48, 200, 640, 3000])
def test_a_face_that_fills_the_picture(predictor, portrait, side):
    (face,) = predictor.predict(Image.fromarray(portrait[110:330, 155:375]).resize((side, side)))
    assert face.box[3] > 0.7 * side


def test_a_large_group_photo_keeps_its_small_faces(predictor, portrait):
    places = [(x, y) for x in range(20, 3800, 330) for y in range(20, 2800, 450)]
    faces = predictor.predict(scene(portrait, places, (4000, 3000), height=120))
    assert len(faces) == len(places)
    assert max(face.box[3] for face in faces) < 60


def test_threads_and_pickling(predictor, portrait):
    pictures = [scene(portrait, [(20 * n, 40)]) for n in range(16)]
    expected = [predictor.predict(picture) for picture in pictures]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(predictor.predict, pictures * 4)) == expected * 4
    assert pickle.loads(pickle.dumps(predictor)).predict(pictures[3]) == expected[3]
