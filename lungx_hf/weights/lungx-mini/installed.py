"""The installed classes, for `trust_remote_code=True`."""

from lungx_hf.auto import *  # noqa: F403
