"""A whole-bot test runs on both platforms. One is enough where no platform's code takes part in what it shows."""

import pytest

on_slack = pytest.mark.parametrize("platform", ["slack"])
on_discord = pytest.mark.parametrize("platform", ["discord"])
