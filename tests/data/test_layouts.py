import datetime

import numpy as np
import pytest
from pictures import save_noise
from scipy.io import savemat

from softbio.data.reading import read_dataset


def lay_out(root, images, **files):
    for seed, name in enumerate(images):
        save_noise(root / name, seed)
    for name, text in files.items():
        (root / name).write_text(text)
    return read_dataset(root)


def test_class_folders(tmp_path):
    names = [
        "test/Men/a.png",
        "train/femaleeyes/b.png",
        "train/male_faces/c.png",
        "train/mango/d.png",
    ]
    samples = lay_out(tmp_path, [*names, "train/Men/._e.png", "__MACOSX/f.png"]).samples
    assert [(s.split, s.gender) for s in samples] == [
        ("test", "male"), ("train", "female"), ("train", "male"), ("train", None),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("names", "labels"), [(("0-2", "70+"), "age"), (("0", "1"), "class"), (("cap", "hat"), "class")]
)
def test_other_folders(tmp_path, names, labels):
    samples = lay_out(tmp_path, [f"{name}/a.png" for name in names]).samples
    assert tuple(sample.label(labels) for sample in samples) == names


@pytest.mark.parametrize(
    "files",
    [
        {
            "list_attr_celeba.txt": "9\nBald Male \n000001.jpg  1 -1\n000002.jpg -1  1\n000003.jpg 1 1\n",
            "list_eval_partition.txt": "000001.jpg 0\n000002.jpg 2\n",
        },
        {
            "list_attr_celeba.csv": "image_id,Bald,Male\n000001.jpg,1,-1\n000002.jpg,-1,1\n000003.jpg,1,1\n",
            "list_eval_partition.csv": "image_id,partition\n000001.jpg,0\n000002.jpg,2\n",
        },
    ],
)
def test_celeba(tmp_path, files):
    images = [f"img_align_celeba/img_align_celeba/00000{n}.jpg" for n in (1, 2)]
    dataset = lay_out(
        tmp_path, images, **files, **{"identity_CelebA.txt": "000001.jpg 7\n000002.jpg 8\n"}
    )
    assert [(s.gender, s.split, s.subject, s.columns["bald"]) for s in dataset.samples] == [
        ("female", "train", "7", "yes"), ("male", "test", "8", "no"),
    ]  # fmt: skip
    assert len(dataset.missing) == 1


def test_utkface(tmp_path):
    names = [
        "UTKFace/1_0_2_20161219140623097.jpg.chip.jpg",
        "UTKFace/24_1_1_20170116220224657 .jpg.chip.jpg",
        "UTKFace/39_1_20170116174525125.jpg.chip.jpg",
        "UTKFace/53__0_20170116184028385.jpg.chip.jpg",
        "UTKFace/55_0_0_20170116232725357jpg.chip.jpg",
        "crop_part1/1_0_2_20161219140623097.jpg.chip.jpg",
    ]
    assert [(s.age[0], s.gender) for s in lay_out(tmp_path, names).samples] == [
        (1, "male"), (24, "female"), (39, None), (53, None), (55, "male"),
    ]  # fmt: skip


def test_fairface(tmp_path):
    ages = ["03-Sep", "9-Mar", "Oct-19", "more than 70", "20-29"]
    rows = "".join(f"val/{n}.jpg,{age},Male,Indian,True\n" for n, age in enumerate(ages))
    files = {"fairface_label_val.csv": "file,age,gender,race,service_test\n" + rows}
    dataset = lay_out(tmp_path, [f"val/{n}.jpg" for n in range(4)], **files)
    assert [s.age for s in dataset.samples] == [(3, 9), (3, 9), (10, 19), (70, 100)]
    assert (dataset.samples[0].split, len(dataset.missing)) == ("val", 1)


def test_adience(tmp_path):
    ages = ["(25, 23)", "(8, 12)", "None", "35", "(38, 48)", "13"]
    rows = [f"u\t{n}.jpg\t{n}\t{age}\t{'fmu'[n % 3]}\n" for n, age in enumerate(ages)]
    text = "user_id\toriginal_image\tface_id\tage\tgender\n" + "".join([*rows, rows[0]])
    images = [f"faces/u/coarse_tilt_aligned_face.{n}.{n}.jpg" for n in range(5)]
    dataset = lay_out(
        tmp_path, [*images, "aligned/u/landmark_aligned_face.5.5.jpg"], **{"fold_3_data.txt": text}
    )
    assert [s.label("age_group") for s in dataset.samples] == [
        "25-32",
        "8-13",
        None,
        None,
        None,
        "8-13",
    ]
    assert [s.gender for s in dataset.samples[:3]] == ["female", "male", None]
    assert (dataset.samples[3].age, dataset.samples[3].subject) == ((35, 35), "3")
    assert dataset.notes["left out: a repeated row"] == 1


def test_imdb_wiki(tmp_path):
    born = [datetime.date(1980, month, 1).toordinal() + 366 for month in (3, 9, 3, 3, 3)]
    table = {
        "dob": born,
        "photo_taken": [2010, 2010, 1950, 2010, 2010],
        "full_path": np.array([f"00/{n}.jpg" for n in range(5)], object),
        "gender": [0, 1, np.nan, 1, 1],
        "face_score": [3, 3, 3, -np.inf, 3],
        "second_face_score": [np.nan] * 4 + [2],
    }
    savemat(tmp_path / "wiki.mat", {"wiki": table})
    samples = lay_out(tmp_path, table["full_path"]).samples
    assert [(s.gender, s.age) for s in samples] == [
        ("female", (30, 30)),
        ("male", (29, 29)),
        (None, None),
    ]
