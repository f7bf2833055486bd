import pytest

from scripts import command_reference, python_reference


@pytest.mark.parametrize("script", [command_reference, python_reference])
def test_a_generated_page_is_up_to_date(script):
    advice = f"Run python -m {script.__name__}"
    assert script.PAGE.read_text(encoding="utf-8") == script.render(), advice
