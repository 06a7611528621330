"""The page of `floeline ui`, in a browser."""

from contextlib import contextmanager

from scripts.browser import browser
from tests.support.project import find_program
from tests.support.telemetry import serving


def chromium():
    return find_program("chromium", "chromium-browser", "google-chrome")


@contextmanager
def page_of(project, link="", **window):
    with serving(project, "ui", "--port", "0") as address, browser(chromium(), project.home / "profile") as page:
        page.open(f"{address}/{link}", **window)
        yield page


def overlap(one, other):
    return all(
        one[low] < other[high] and other[low] < one[high] for low, high in [("left", "right"), ("top", "bottom")]
    )
