from scripts.command_reference import PAGE, render


def test_the_command_reference_is_current():
    assert PAGE.read_text("utf-8") == render(), "Run: python -m scripts.command_reference"
