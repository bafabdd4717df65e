import io
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from pictures import noise, scene
from PIL import Image

import softbio
from softbio.media.images import load_image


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


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "JPEG"])
@pytest.mark.parametrize(("tag", "turns"), [(6, 1), (3, 2), (8, 3)])
def test_orientation_tag(portrait, tag, turns, format):
    exif = Image.Exif()
    exif[0x0112] = tag
    data = encoded(Image.fromarray(np.rot90(portrait, turns)), format, exif=exif, quality=95)
    assert np.abs(load_image(data).astype(int) - portrait).mean() < 3


def test_every_kind_of_source_gives_the_same_numbers(predictor, portrait, tmp_path):
    path = tmp_path / "фото 写真.JPG"
    Image.fromarray(portrait).save(path, "JPEG")
    pixels = np.asarray(Image.open(path))
    sources = [
        str(path),
        path.read_bytes(),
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


def test_memory_stays_flat(portrait):
    predictor, face = softbio.Predictor("tiny", crops=True), portrait[::8, ::8]
    predictor.predict(face)
    tracemalloc.start()
    for _ in range(2000):
        predictor.predict(face)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 100_000
