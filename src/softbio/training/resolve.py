"""Settle, once, all that a run's settings leave to the method and to the data."""

import logging
import statistics
from dataclasses import asdict, replace

from softbio.data.framing import are_photos, measure_crop
from softbio.data.splits import TRAINING
from softbio.faces.detector import Detector
from softbio.runtime.model import Model, ModelInfo
from softbio.training.augment.policies import find_augmentation
from softbio.training.config import Config, Recipe
from softbio.training.engine.survey import Survey
from softbio.training.methods import find_method
from softbio.training.networks.backbones import PAPER
from softbio.training.networks.window import Window, matching_window
from softbio.training.settings import Settings, model_source

log = logging.getLogger(__name__)
DEFAULT_SIZE = 128
PAPER_SIZE = 144
INIT_RATE_FACTOR = 0.25  # a trained model needs a gentler start than ImageNet weights do
FACE_STEPS = 1000  # at most, for a student that starts from the bundled model
CALIBRATION_SHARE = 0.2
FEW_LABELS = 1000  # a fifth of fewer than these measures error rates too roughly to be worth it
SMALL_SIZE = 96  # images no larger than this gain nothing from 128 px


def resolve(settings: Settings, survey: Survey, recipe: Recipe | None = None) -> Config:
    """The configuration for `settings` on the surveyed images.

    A resumed run gives its stored settings and `recipe`, so that no new default reaches it.
    """
    method = find_method(settings.method)
    hyperparameters = method.default_hyperparameters.parse(settings.hyperparameters)
    align = _align(settings, survey) if settings.align is None else settings.align
    aligned = align or settings.region != "face"
    if is_new := not recipe:
        recipe = _default_recipe(settings)
        if recipe is method.preferred_recipe:
            settings = _fit_student(settings, survey, aligned)
            recipe = replace(recipe, steps=FACE_STEPS) if settings.init else recipe
        recipe = replace(recipe, stretch=settings.backbone == PAPER and not aligned)
    recipe = replace(recipe, backbone=settings.backbone or recipe.backbone)
    size = PAPER_SIZE if recipe.backbone == PAPER else DEFAULT_SIZE
    if settings.init:
        info = Model(model_source(settings.init)).info
        size = _viewed_size(info)
        # `mimic` shows the student all that its teacher sees.
        if is_new and not aligned and not settings.size and settings.method != "mimic":
            recipe = replace(recipe, window=_window(settings, survey, info))
            size = round(size / recipe.window[2]) if recipe.window else size
        recipe = replace(recipe, learning_rate=recipe.learning_rate * INIT_RATE_FACTOR)
        if architecture := info.training.get("architecture"):
            recipe = replace(recipe, backbone=architecture["backbone"])
    if recipe.backbone == PAPER:  # its protocol comes with it, and keeps the rate fixed
        schedule = "constant" if recipe.schedule == "cosine" else recipe.schedule
        recipe = replace(recipe, augment="paper", schedule=schedule)

    batch = settings.batch or recipe.batch
    enough = max(recipe.min_steps, recipe.max_passes * survey.pool_size // batch)
    recipe = replace(
        recipe,
        batch=batch,
        steps=settings.steps or min(recipe.steps, enough),
        learning_rate=settings.rate or recipe.learning_rate,
        augment=settings.augment or recipe.augment,
    )
    find_augmentation(recipe.augment)
    size = settings.size or size
    calibration_share = settings.calibration_share
    if calibration_share is None:
        calibration_share = 0 if _trains_on_every_label(settings, survey) else CALIBRATION_SHARE
    settled = replace(
        settings,
        tasks=survey.task_names,
        hyperparameters=asdict(hyperparameters),
        size=size,
        steps=recipe.steps,
        batch=recipe.batch,
        rate=recipe.learning_rate,
        augment=recipe.augment,
        align=align,
        calibration_share=calibration_share,
    )
    return Config(settled, recipe, hyperparameters, size, aligned)


def _align(settings: Settings, survey: Survey) -> bool:
    if settings.region != "face":
        return True
    detector = Detector(settings.detector)
    if are_photos(survey.training_paths, survey.training_fingerprints, detector):
        log.info("The images look like photos: each one's main face is used (or give --no-align)")
        return True
    log.info("The images look like crops: each is used whole (or give --align)")
    return False


def _fit_student(settings: Settings, survey: Survey, aligned: bool) -> Settings:
    """Choose the start and the input size of the student, which the user left open."""
    paths, fingerprints = survey.training_paths, survey.training_fingerprints
    if settings.region == "face" and set(survey.task_names) <= {"gender", "age"}:
        detector = Detector(settings.detector)
        if aligned or measure_crop(paths, fingerprints, DEFAULT_SIZE, detector).landmarks:
            log.info("These are faces, so the model starts from the bundled one")
            return replace(settings, init="default")
    long_side = statistics.median(max(image.width, image.height) for image in fingerprints)
    if not settings.size and not aligned and long_side <= SMALL_SIZE:
        return replace(settings, size=SMALL_SIZE)
    return settings


def _start_window(start: ModelInfo) -> Window | None:
    return start.training.get("architecture", {}).get("window")


def _viewed_size(start: ModelInfo) -> int:
    """The long side of what the network of `start` looks at."""
    window = _start_window(start)
    return round(max(start.crop.height, start.crop.width) * (window[2] if window else 1))


def _window(settings: Settings, survey: Survey, start: ModelInfo) -> Window | None:
    """Where the crops hold more than `start` is used to, such as shoulders, the part that it knows."""
    paths, fingerprints = survey.training_paths, survey.training_fingerprints
    crop = measure_crop(paths, fingerprints, DEFAULT_SIZE, Detector(settings.detector))
    return matching_window(crop, start.crop, _start_window(start))


def _trains_on_every_label(settings: Settings, survey: Survey) -> bool:
    """Whether `distill` does better to calibrate by its teachers' leave-one-out answers.

    Those do not serve for age's intervals, nor for labels that were chosen for being hard.
    """
    if settings.method != "distill" or "age" in survey.task_names:
        return False
    samples = [entry.sample for entry in survey.entries if entry.role in TRAINING]
    labels = settings.labels
    if labels is None:
        labels = sum(any(map(sample.label, survey.task_names)) for sample in samples)
    return labels < min(FEW_LABELS, len(samples)) and not any(s.picked for s in samples)


def _default_recipe(settings: Settings) -> Recipe:
    method = find_method(settings.method)
    if settings.init:
        return method.default_recipe
    if settings.backbone == PAPER or not settings.pretrained:
        return method.scratch_recipe or method.default_recipe
    if settings.backbone:
        return method.default_recipe
    return method.preferred_recipe or method.default_recipe
