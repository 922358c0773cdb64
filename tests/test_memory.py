import pytest

from polhode import memory


@pytest.mark.parametrize("limit", ["9000", "max"])
def test_a_containers_limit_counts_and_its_file_cache_is_free(limit, tmp_path, monkeypatch):
    _, *names = memory._CONTROL_GROUPS[0]
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", [(tmp_path, *names)])
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    (tmp_path / "memory.current").write_text("5000\n")
    (tmp_path / "memory.stat").write_text("anon 4700\ninactive_file 300\n")
    assert memory.available() == 4300 if limit == "9000" else memory.available() > 1e6
