import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.backhaul.rapo import Rapo
from trainer.recipe import get_recipes
from trainer.settings import changed, described, keys
from xapp import plugins
from xapp.errors import BadInput


@pytest.mark.parametrize("problem", plugins.names(plugins.PROBLEMS))
def test_every_listed_value_is_read_back_as_it_is(problem):
    for recipe in get_recipes(problem).values():
        assert changed(recipe.config, {key: value for key, value, _ in described(recipe.config)}) == recipe.config


def test_values_are_read_as_their_fields_types():
    given = {"actor_lr": "1e-4", "buffer_size": "1e5", "gate": "False", "actor_widths": "[64, 32]"}
    assert changed(Rapo(), given) == Rapo(actor_lr=1e-4, buffer_size=100_000, gate=False, actor_widths=(64, 32))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("gamma", "1.5", "expected float <= 1.0"),
        ("batch_size", "0", "expected int >= 1"),
        ("batch_size", "2.5", "expected int"),
        ("actor_lr", "nan", "expected a finite number >= 0"),
        ("actor_lr", "-1", "expected a finite number >= 0"),
        ("actor_widths", "", "expected array of length >= 1"),
        ("gate", "maybe", "expected bool"),
    ],
)
def test_a_wrong_value_is_named(key, value, cause):
    with pytest.raises(BadInput, match=f'setting {key} is "{value}": {cause}'):
        changed(Rapo(), {key: value})


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from(keys(Rapo())), st.text("0123456789.e-,[]nift ", max_size=8))
def test_any_text_gives_a_value_of_the_same_type_or_a_clear_error(key, text):
    try:
        value = getattr(changed(Rapo(), {key: text}), key)
    except BadInput as error:
        value = error
    assert type(value) is type(getattr(Rapo(), key)) or str(value).startswith(f"setting {key} is")
