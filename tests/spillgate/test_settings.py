import pytest

from gateway.tasks.downloads import is_listed
from spillgate.settings import SettingsError, load_settings
from spillgate.settings.sources import find_state_dir, without_effect


@pytest.fixture
def load(tmp_path):
    def load(text="", **environ):
        file = tmp_path / "spillgate.toml"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings({"SPILLGATE_CONFIG": str(file), **environ})

    return load


def test_our_variables_beat_the_inherited_ones_which_beat_the_file(load):
    text = "[overflow]\neager_wait = 1\npolicy = 'eager'"
    assert load(text).overflow.eager_wait == 1
    assert load(text, EXAMPAPER_CPU_FALLBACK_TIMEOUT="2").overflow.eager_wait == 2
    both = load(text, EXAMPAPER_CPU_FALLBACK_TIMEOUT="2", SPILLGATE_OVERFLOW__EAGER_WAIT="3")
    assert (both.overflow.eager_wait, both.overflow.policy) == (3, "eager")


def test_the_exam_readers_variables(load):
    settings = load(EXAMPAPER_HYBRID_OCR="0", EXAMPAPER_CPU_OCR_SLOTS="3")
    assert (settings.overflow.enabled, settings.pool("ocr").overflow.engines) == (False, 3)


def test_a_list_in_a_variable_has_commas(load):
    settings = load(SPILLGATE_MODELS="ocr, lama,", SPILLGATE_POOLS__LAMA__GPUS="0,1")
    assert (settings.enabled, settings.pool("lama").gpus) == (["ocr", "lama", "pdf"], [0, 1])


def test_relative_paths_start_from_the_file(load, tmp_path):
    settings = load("models_dir = 'weights'\n[pools.mine]\nclass = 'mine.py:Mine'")
    assert settings.models_dir == tmp_path / "weights"
    assert settings.pool("mine").class_path == f"{tmp_path}/mine.py:Mine"
    assert settings.enabled[-1] == "mine"


def test_a_file_saved_by_notepad(load):
    assert load("\ufeff# 设置\r\n[server]\r\nport = 9000\r\n").server.port == 9000


@pytest.mark.parametrize(
    ("text", "environ", "cause"),
    [
        ("[server]\nprot = 1", {}, "server.prot: unknown key"),
        ("", {"SPILLGATE_SERVER__PROT": "1"}, "SPILLGATE_SERVER__PROT"),
        ("", {"SPILLGATE_PORT": "1"}, "port: unknown key"),
        ("[server]\nport = 'eighty'", {}, "server.port"),
        ("models = ['lamma']", {}, "unknown model 'lamma'"),
        ("[pools.mine]", {}, "needs a `class`"),
        ("models = ['ocr']\n[inpaint]\nmodel = 'lama'", {}, "not among the models"),
        ("tasks.database_url = 'db.example/tasks'", {}, "postgresql://user"),
        ("tasks.database_url = 'postgresql://me:secret@db:port/tasks'", {}, "postgresql://user"),
        ("[server\n", {}, "line 1"),
        ("port = 1".encode("utf-16"), {}, "UTF-8"),
        ("", {"SPILLGATE_CONFIG": "/no/such.toml"}, "No such file"),
    ],
)
def test_a_mistake_is_named(load, text, environ, cause):
    with pytest.raises(SettingsError, match=cause):
        load(text, **environ)


@pytest.mark.parametrize(
    "url", ["postgresql:///a?host=/run", "postgres://me:a/b@[::1]:5432/a", "sqlite:////a.db"]
)
def test_database_urls_as_people_write_them(load, url):
    assert load(f"tasks.database_url = '{url}'").tasks.database_url.get_secret_value() == url


def test_what_kubernetes_sets_for_a_service_is_no_setting(load):
    links = {"SERVICE_HOST": "10.0.0.1", "PORT": "tcp://10.0.0.1:80", "PORT_80_TCP_PORT": "80"}
    environ = {f"{service}_{k}": v for service in ("SPILLGATE", "API") for k, v in links.items()}
    settings = load(LOG_LEVEL="WARN", **environ)
    assert (settings.server.port, settings.log_level) == (8080, "warning")


def test_a_client_reads_only_the_state_folder(tmp_path):
    (file := tmp_path / "spillgate.toml").write_text("state_dir = 'here'")
    environ = {"SPILLGATE_CONFIG": str(file), "API_HOST": "api.example", "SPILLGATE_URL": "x"}
    assert find_state_dir(environ) == tmp_path / "here"


def test_pdfs_are_rendered_for_a_reader_under_another_name(load):
    settings = load("models = ['mine']\npools.mine.class = 'engines.vlm:DeepSeekOcr'")
    assert settings.enabled == ["mine", "pdf"]


def test_an_inherited_domain_covers_its_subdomains_and_a_setting_does_not():
    def admits(host, **environ):
        return is_listed(host, load_settings(environ).downloads.allowed_hosts)

    inherited = {"ALLOWED_OSS_DOMAINS": "aliyuncs.com, .example.org,,10.0.0.5:9000, ::1"}
    hosts = ["aliyuncs.com", "a.oss-cn.aliyuncs.com", "b.example.org", "10.0.0.5", "::1"]
    assert all(admits(host, **inherited) for host in hosts)
    assert not admits("notaliyuncs.com", **inherited)
    assert not admits("a.aliyuncs.com", SPILLGATE_DOWNLOADS__ALLOWED_HOSTS="aliyuncs.com")


def test_a_wait_that_the_policy_ignores_is_remarked_on():
    def remarks(**environ):
        return without_effect(load_settings(environ), environ)

    (remark,) = remarks(EXAMPAPER_CPU_FALLBACK_TIMEOUT="0.1")
    assert remark.startswith("EXAMPAPER_CPU_FALLBACK_TIMEOUT has no effect") and "eager" in remark
    assert len(remarks(SPILLGATE_OVERFLOW__EAGER_WAIT="3")) == 1
    assert remarks(EXAMPAPER_CPU_FALLBACK_TIMEOUT="3", SPILLGATE_OVERFLOW__POLICY="eager") == []
    assert remarks() == []
