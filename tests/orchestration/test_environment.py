import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from processes import free_port

SCRIPT = """
import httpx, pathlib
from livetee.orchestration.environment import enter_environment
from livetee.workspace.layout import Workspace
enter_environment(Workspace(pathlib.Path.cwd()))
from prefect.settings import get_current_settings
settings = get_current_settings()
print(settings.api.url, settings.api.request_timeout, settings.home.parent.name)
print(httpx.get(settings.api.url).status_code)
"""


def test_the_active_prefect_profile_applies_and_loopback_bypasses_a_proxy(run, tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/api"
        (tmp_path / ".prefect").mkdir()
        (tmp_path / ".prefect" / "profiles.toml").write_text(
            f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{url}"\nPREFECT_API_REQUEST_TIMEOUT = 7'
        )
        for name in ("PREFECT_API_URL", "PREFECT_HOME", "PREFECT_PROFILES_PATH", "NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        proxy = dict.fromkeys(("HTTP_PROXY", "http_proxy"), f"http://127.0.0.1:{free_port()}")
        result = run("-c", SCRIPT, program="python", cwd=tmp_path, HOME=str(tmp_path), **proxy)
    assert result.stdout.split() == [url, "7.0", ".livetee", "501"], result.stderr
