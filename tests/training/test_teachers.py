import pytest
import torch

from lungx_hf import LungXError
from lungx_hf.checkpoints.locating import checkpoint
from lungx_hf.checkpoints.records import read_training
from lungx_hf.films.preprocessing import Preprocessing
from lungx_hf.models.loading import load_classifier
from lungx_hf.training.models import model_input
from lungx_hf.training.teachers import Teachers
from tests.support.runs import same_weights, train_tiny


def test_teachers_change_the_student_and_pass_on_their_sources(trained, hospital, tmp_path):
    teachers = [str(checkpoint("qcsa")), str(trained("baseline"))]
    student = train_tiny("qcsa", hospital, tmp_path, teacher=teachers)
    assert not same_weights(student, trained("qcsa"))
    assert {"hospital", "kermany", "rsna"} <= set(read_training(student)["sources"])
    assert read_training(student)["recipe"]["teacher"] == ["qcsa", trained("baseline").name]


def test_a_student_at_the_teachers_mean_has_nothing_left_to_learn(trained):
    folders = [trained("qcsa"), trained("lungx")]
    films = torch.rand(3, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        first, second = (
            model(model_input(films, Preprocessing.from_config(vars(model.config))))
            for model in map(load_classifier, folders)
        )

    def slopes(teachers, logits, maps):
        logits = torch.cat([torch.zeros(3, 1), logits], 1).requires_grad_()
        maps = maps[:, None].repeat(1, 2, 1, 1).requires_grad_()
        taught = Teachers(list(map(str, teachers)), ["RIB", "PNEUMONIA"])
        assert taught.places == [1]
        taught.losses(films, logits, maps, 1).sum().backward()
        return [float(values.grad.abs().max()) for values in (logits, maps)]

    assert max(slopes(folders[:1], first.logits, first.evidence_logits)) < 1e-6
    assert min(slopes(folders[:1], first.logits + 1, first.evidence_logits + 1)) > 1e-3
    assert slopes(folders, (first.logits + second.logits) / 2, first.evidence_logits)[0] < 1e-6


def test_a_teacher_of_other_findings_is_refused(trained):
    with pytest.raises(LungXError, match="reports none of RIB"):
        Teachers([str(trained("qcsa"))], ["RIB"])
