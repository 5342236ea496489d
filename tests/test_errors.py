import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetee.errors import (
    InvalidDesignError,
    LiveteeError,
    deserialize_error,
    redact_credentials,
    serialize_error,
)


@given(
    st.text("xZ/@:?#&% ", max_size=8).map(lambda text: f"SECRET{text}SECRET".replace("@", "@x", 1)),
    st.booleans(),
)
def test_no_part_of_a_password_is_left(password, is_path):
    password = password.replace(" ", "") if "@" in password else password
    message = str(
        LiveteeError(f"cannot open rtsp:/{'/' * is_path}admin:{password}@camera.local/main: refused")
    )
    assert "SECRET" not in message and "camera.local/main: refused" in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("http://host/a?user=me&password=a/b&channel=1", "http://host/a?user=me&password=***&channel=1"),
        ("https://token@host/a", "https://host/a"),
        ("rtsp://me:123/456@host/a", "rtsp://host/a"),
        (
            "http://127.0.0.1:4200/api failed in train@quick",
            "http://127.0.0.1:4200/api failed in train@quick",
        ),
        ("C:/photos/logo@2x.png", "C:/photos/logo@2x.png"),
    ],
)
def test_only_credentials_are_redacted(text, expected):
    assert redact_credentials(text) == expected


@pytest.mark.parametrize(
    ("error", "expected_class"),
    [(InvalidDesignError("волна"), InvalidDesignError), (OSError(27, "File too large"), LiveteeError)],
)
def test_an_error_keeps_its_class_and_message_across_processes(error, expected_class):
    restored = deserialize_error(serialize_error(error))
    assert (type(restored), str(restored)) == (expected_class, str(error))
