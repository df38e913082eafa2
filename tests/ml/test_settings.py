import pytest
from pydantic import ValidationError

from optmatch_ml.network.settings import NetworkSettings
from optmatch_ml.settings import PAPER_PRESET, ModelSettings


def test_the_paper_preset_fills_every_section():
    sections = ModelSettings(preset="paper").model_dump()
    for name, options in PAPER_PRESET.items():
        assert options.items() <= sections[name].items()


@pytest.mark.parametrize(
    "section", [{"win_loss": "logistic"}, NetworkSettings(win_loss="logistic")]
)
def test_an_explicit_option_overrides_the_preset_and_survives_json(section):
    settings = ModelSettings(preset="paper", network=section)
    assert (settings.network.win_loss, settings.network.comparison_bias) == ("logistic", True)
    assert ModelSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize("network", [{"atention": False}, {"towers": []}, "none"])
def test_an_invalid_section_is_refused_under_the_preset(network):
    with pytest.raises(ValidationError, match="network"):
        ModelSettings(preset="paper", network=network)
