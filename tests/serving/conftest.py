import pytest
from served import patients

from bayesift import NaiveBayes, Notice


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    patients().write_csv(folder / "training.csv")
    with pytest.warns(Notice, match="patient_id"):
        model = NaiveBayes(calibrated=True).fit(folder / "training.csv", "诊断")
    model.save(folder / "model.bayes")
    return folder / "model.bayes"
