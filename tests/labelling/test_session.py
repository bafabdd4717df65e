import contextlib
import shutil

import pytest
from serving import wait_for

from softbio import SoftbioError
from softbio.core.tasks import AGE, GENDER
from softbio.data.reading import read_dataset
from softbio.labelling.questions import define_task
from softbio.labelling.session import Session
from softbio.training.teachers import features


@contextlib.contextmanager
def sitting(folder, output):
    session = Session(folder, output)
    with session.background.running():
        yield session


def answer_pages(session, truth, pages):
    for _ in range(pages):
        task = session.task.name
        session.answer({card["id"]: truth[card["name"]].label(task) for card in session.cards()})
        session.turn_page()


def described(session):
    return wait_for(lambda: session.status()["described"] == session.status()["images"])


def test_guesses_are_shown_and_not_saved_and_blind_images_get_none(folder, truth, tmp_path):
    with sitting(folder, output := tmp_path / "labels.csv") as session:
        session.begin(GENDER)
        described(session)
        answer_pages(session, truth, 3)
        cards, status = session.cards(), session.status()
    assert [(card["blind"], bool(card["guess"])) for card in cards] == (
        [(True, False)] * 3 + [(False, True)] * 9
    )
    picks = [sample.picked for sample in read_dataset(output).samples]
    assert (picks.count("random"), picks.count("chosen")) == (9, 27)
    assert (status["score"]["n"], status["score"]["value"]) == (9, 1)
    assert status["score"]["interval"][0] < 0.75


def test_a_new_sitting_goes_on_and_an_image_is_blind_for_every_task_or_none(
    folder, truth, tmp_path
):
    output, blind = tmp_path / "labels.csv", {}
    for task in (GENDER, GENDER, AGE):
        with sitting(folder, output) as session:
            session.begin(task)
            for _ in range(2):
                for card in session.cards():
                    assert not card["label"]
                    assert blind.setdefault(card["name"], card["blind"]) == card["blind"]
                answer_pages(session, truth, 1)
    samples = read_dataset(output).samples
    assert (sum(bool(s.gender) for s in samples), sum(bool(s.age) for s in samples)) == (48, 24)


def test_a_wrong_label_gets_a_second_look(folder, truth, tmp_path):
    with sitting(folder, tmp_path / "labels.csv") as session:
        session.begin(GENDER)
        described(session)
        card = session.cards()[-1]
        right = truth[card["name"]].gender
        session.answer({card["id"]: "male" if right == "female" else "female"})
        session.turn_page()
        answer_pages(session, truth, 4)
        session.turn_page(review=True)
        assert [(c["id"], c["guess"]) for c in session.cards()] == [(card["id"], right)]
        session.turn_page(review=True)
        assert session.cards() == []


def test_unreadable_images_and_copies_are_not_asked_about(folder, tmp_path):
    (few := tmp_path / "few").mkdir()
    for name, source in (("a", 0), ("b", 1), ("copy", 1)):
        shutil.copy(folder / f"{source}.png", few / f"{name}.png")
    (few / "bad.png").write_text("not an image")
    session = Session(few, tmp_path / "labels.csv")
    session.begin(GENDER)
    assert {card["name"] for card in session.cards()} in ({"a.png", "b.png"}, {"a.png", "copy.png"})


def test_without_the_encoder_answers_are_still_saved(folder, truth, tmp_path, monkeypatch):
    def offline():
        raise SoftbioError("no network")

    monkeypatch.setattr(features, "FAST", features.Encoder("absent", 32, offline))
    with sitting(folder, tmp_path / "labels.csv") as session:
        session.begin(GENDER)
        assert "no network" in wait_for(lambda: session.status()["problem"])
        answer_pages(session, truth, 3)
        assert session.status()["labelled"] == 36


@pytest.mark.parametrize(
    ("name", "classes", "message"),
    [
        ("origin", ["white", "black"], "ethnicity"),
        ("person", ["a", "b"], "identify"),
        ("glasses", ["yes", "N/A"], "as no label"),
        ("file", ["a", "b"], "means something else"),
        ("age", ["young", "old"], "another name"),
    ],
)
def test_tasks_that_cannot_be_are_refused(name, classes, message):
    with pytest.raises(SoftbioError, match=message):
        define_task(name, classes, [])


@pytest.mark.parametrize("task", [GENDER, AGE])
def test_every_image_is_asked_about_once(folder, truth, tmp_path, task):
    with sitting(folder, tmp_path / "labels.csv") as session:
        session.begin(task)
        described(session)
        answer_pages(session, truth, 20)
        assert (session.cards(), session.status()["labelled"]) == ([], 240)


def test_faces_are_guessed_by_the_bundled_model_until_the_task_is_another(fairface, tmp_path):
    samples = [s for s in read_dataset(fairface).samples if s.age[0] >= 20][:120]
    (folder := tmp_path / "faces").mkdir()
    truth = {f"{number}.jpg": sample for number, sample in enumerate(samples)}
    for name, sample in truth.items():
        shutil.copy(sample.path, folder / name)
    with sitting(folder, tmp_path / "labels.csv") as session:
        described(session)
        general = session.pool.features.clone()
        session.begin(GENDER)
        described(session)
        answer_pages(session, truth, 6)
        assert session.status()["score"]["value"] > 0.85
        session.begin(define_task("hat", ["yes", "no"], []))
        described(session)
        assert session.pool.features.equal(general)
