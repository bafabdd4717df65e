import json
import shutil
from pathlib import Path

import pytest

from softbio.data.reading import read_dataset
from softbio.data.samples import Dataset
from softbio.runs.folder import RunFolder
from softbio.training.config import DEFAULT_BACKBONE
from softbio.training.engine.survey import take_survey
from softbio.training.networks.network import Architecture, Network
from softbio.training.resolve import resolve
from softbio.training.resuming import stored_settings
from softbio.training.settings import Settings

STORED = Path(__file__).parents[1] / "runs"


@pytest.fixture
def config(shapes, tmp_path):
    def make(settings, recipe=None, dataset=None):
        survey = take_survey(dataset or read_dataset(shapes), settings, RunFolder(tmp_path / "no"))
        return resolve(settings, survey, recipe)

    return make


def test_the_default_student_is_small_and_of_plain_relus(config):
    default = config(Settings())
    network = Network(Architecture(default.recipe.backbone), [], (default.size,) * 2)
    assert 2 * sum(p.numel() for p in network.parameters()) < 4.5e6  # in 16 bits
    assert not any(
        "Hard" in type(m).__name__ or "SiLU" in type(m).__name__ for m in network.modules()
    )


def test_only_the_default_backbone_is_partly_frozen(config):
    assert config(Settings()).recipe.frozen_layers
    for options in ({"backbone": "resnet18"}, {"pretrained": False}, {"init": "tiny"}):
        assert not config(Settings(**options)).recipe.frozen_layers


def test_faces_start_from_the_bundled_model_and_more_of_them_get_more_steps(config, fairface):
    samples = [sample for sample in read_dataset(fairface).samples if sample.split == "train"]
    few, many = (config(Settings(), dataset=Dataset("csv", samples[:n])) for n in (100, 1000))
    assert (few.settings.init, config(Settings()).settings.init) == ("default", None)
    assert few.recipe.steps < many.recipe.steps


def test_the_schedule_comes_with_the_papers_network_and_not_with_its_augmentation(config):
    assert config(Settings(method="supervised", backbone="paper-cnn")).recipe.schedule == "constant"
    assert config(Settings(method="supervised", augment="paper")).recipe.schedule == "cosine"


def test_an_old_run_keeps_its_recipe(config, tmp_path):
    def resumed(method):
        run = RunFolder(shutil.copytree(STORED / "format-1", tmp_path / method))
        defaults = {"backbone": None, "size": None, "steps": None, "rate": None, "pretrained": True}
        stored = json.loads(run.settings_file.read_text()) | defaults | {"method": method}
        run.settings_file.write_text(json.dumps(stored))
        return config(*stored_settings(run, {}))

    distill = resumed("distill")
    recipe = distill.recipe
    assert (recipe.backbone, recipe.batch, recipe.steps) == (DEFAULT_BACKBONE, 128, 300)
    assert (distill.size, distill.settings.calibration_share) == (128, 0.2)
    assert distill.hyperparameters.feature_weight == 0
    assert resumed("mixmatch").hyperparameters.ramp_steps == 16_000
