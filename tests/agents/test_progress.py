import threading

import pytest

from agents import progress


def test_a_task_is_shown_with_its_count_until_it_ends_even_by_an_error(monkeypatch):
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.001)
    task, told, texts = progress.Task("Landing"), threading.Event(), []
    with pytest.raises(KeyError), progress.running(task, told.set):
        told.wait()
        for items in (range(1000, 1002), iter("ab")):
            texts += [progress.shown()[0].text.partition(" (")[0] for _ in progress.counted("writing", items)]
        raise KeyError
    assert texts == ["Landing: writing, 0 of 2", "Landing: writing, 1 of 2", "Landing: writing", "Landing: writing, 1"]
    assert progress.shown() == []
    assert list(progress.counted("outside", "ab")) == ["a", "b"] and not task.step


def test_a_quick_task_is_never_shown(monkeypatch):
    monkeypatch.setattr(progress, "TICK_SECONDS", 60)
    told = []
    with progress.running(progress.Task("Landing"), lambda: told.append(progress.shown())):
        assert progress.shown() == []
    assert told == []
