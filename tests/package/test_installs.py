"""Each way to install runs the main job outside the checkout. ./dev package-test makes the packages first."""

import os
import shutil
import ssl
import sys
import textwrap
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tests.e2e.steps import assert_holds
from tests.package.installs import (
    NEIGHBOURS,
    SYSTEM_PATH,
    TOOLCHAIN,
    VERSION,
    add_to_path,
    assert_stands_alone,
    call,
    packaged,
    run_main_job,
    venv_with,
)
from tests.support.manual import Reader
from tests.support.pipelines import refusal, write_pipeline
from tests.support.processors import use_program
from tests.support.project import CHECKOUT

LIBRARIES = """
    import duckdb, floeline, polars as pl

    @floeline.processor(identifier="video_id", scope={"videos": "video_id"})
    def with_polars(videos):
        label = pl.format("a label that is too long for a view to hold: {}", "channel_id")
        kind = pl.col("channel_id").cast(pl.String)
        return pl.from_arrow(videos).lazy().select(
            "video_id", label=label, kind=kind.cast(pl.Categorical), both=pl.concat_list(kind, label.str.len_chars())
        )

    def with_duckdb(videos):
        return duckdb.sql("SELECT video_id, views * 2 AS doubled FROM videos")

    def with_pandas(videos):
        frame = videos.to_pandas()
        return frame[frame.video_id != 2].sort_values("views", ascending=False)[["video_id"]]

    def grouped_with_pandas(videos):
        return videos.to_pandas().groupby("channel_id")[["views"]].sum()
"""
IN_ANY_ORDER = """
    import importlib, sys
    for name in sys.argv[1:]:
        importlib.import_module(name)
    import duckdb, floeline, polars, pyarrow, pyarrow.compute

    query = "SELECT sum(views)::BIGINT AS n, timezone('Asia/Tokyo', TIMESTAMPTZ '2024-01-01 00:00:00Z')::TEXT AS t"
    rows = floeline.sql(f"{query} FROM raw.videos")
    assert duckdb.sql("FROM rows").fetchall() == [(61, "2024-01-01 09:00:00")]
    assert polars.DataFrame(floeline.scan("raw.videos"))["views"].sum() == 61
    assert pyarrow.compute.sum(pyarrow.table(floeline.scan("raw.videos"))["views"]).as_py() == 61
    floeline.load("raw.copy", polars.DataFrame({"word": ["a"]}, {"word": polars.Categorical}), write="sync")
    assert polars.DataFrame(floeline.scan("raw.copy")).rows() == [("a",)]
    arrows = {line.split()[-1] for line in open("/proc/self/maps") if "/libarrow." in line or "/libarrow-" in line}
    assert len(arrows) == 2, arrows
"""


@pytest.mark.parametrize("version", ["3.10", "3.11"])
def test_the_wheel_on_an_older_python(project, monkeypatch, tmp_path, version):
    python = Path(os.environ["FLOELINE_OLDER_PYTHONS"], version, "bin/python")
    venv = venv_with(tmp_path / "venv", packaged(".whl"), python=python)
    call(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "pyarrow")
    run_main_job(project, monkeypatch, venv / "bin/floeline", "python")
    script = "import floeline; print(floeline.Session().scan('raw.videos').read_all().num_rows)"
    assert call(venv / "bin/python", "-c", script, cwd=project.path, env=project.env) == "3\n"
    call(python, "-m", "compileall", "-q", *venv.glob("lib/*/*/floeline"), *venv.glob("lib/*/*/dbt"))


def test_the_page_on_installing_leads_to_dbt_and_the_cpp_examples(project, archive, tmp_path):
    venv = tmp_path / "venv"
    call(sys.executable, "-m", "venv", venv)
    (project.path / "dist").mkdir()
    shutil.copy(packaged(".whl"), project.path / "dist")
    shutil.copytree(CHECKOUT / "examples/cpp", project.path / "examples/cpp")
    # pip needs the machine's own settings to find its index.
    own = project.env
    project.env = os.environ | {"PIP_CONSTRAINT": str(CHECKOUT / "scripts/dbt/requirements.txt")}
    project.env |= {"CMAKE_GENERATOR": "Ninja", "CXX": f"{TOOLCHAIN}/bin/x86_64-conda-linux-gnu-g++"}
    Reader(project, replacing={"/opt/floeline": f"'{archive}'"}, path=venv / "bin").follow("docs/install.md")
    project.env = own
    assert (project.path / "example/channel_views").exists()

    shutil.copytree(CHECKOUT / "examples/dbt", project.path, dirs_exist_ok=True)
    call(venv / "bin/dbt", "build", cwd=project.path, env=project.env | {"DO_NOT_TRACK": "1"})
    assert_holds(project, "shop.customers", "customer orders", [("ada", 2), ("bo", 1)])


def test_the_wheel(project, monkeypatch, tmp_path):
    venv = venv_with(tmp_path / "venv", packaged(".whl"))
    (installed,) = venv.glob("lib/*/site-packages")
    run_main_job(project, monkeypatch, venv / "bin/floeline")
    (metadata,) = installed.glob(f"floeline-{VERSION}.dist-info")
    assert "Provides-Extra: spark" in (metadata / "METADATA").read_text() and (installed / "floeline/py.typed").exists()
    assert list((metadata / "licenses/third-party/libarrow").iterdir())
    (metadata / "direct_url.json").unlink()
    assert_stands_alone(installed, installed / "floeline/_native.abi3.so")

    project.write("logic.py", "def f(videos): return videos")
    write_pipeline(project, {"videos": "raw.videos"}, {"table": "out.t", "python": "logic:f"})
    assert "logic:f needs pyarrow" in refusal(project)

    add_to_path(venv, NEIGHBOURS)
    project.write("logic.py", LIBRARIES)
    names = ["with_polars", "with_duckdb", "with_pandas", "grouped_with_pandas"]
    write_pipeline(project, {"videos": "raw.videos"}, *({"table": f"out.{n}", "python": f"logic:{n}"} for n in names))
    project.run("run", "p.yaml")
    label = "a label that is too long for a view to hold: "
    expected = [(id, f"{label}{kind}", kind, [kind, "46"]) for id, kind in [(1, "1"), (2, "1"), (3, "2")]]
    assert_holds(project, "out.with_polars", "video_id label kind both", expected)
    assert_holds(project, "out.with_duckdb", "video_id doubled", [(1, 20), (2, 40), (3, 62)])
    assert project.rows("out.with_pandas") == [{"video_id": 3}, {"video_id": 1}]
    assert_holds(project, "out.grouped_with_pandas", "channel_id views", [(1, 30), (2, 31)])

    others = ["pyarrow", "duckdb", "polars"]
    for order in [["floeline", *others], [*others, "floeline"], ["duckdb", "floeline", "pyarrow"]]:
        call(venv / "bin/python", "-c", textwrap.dedent(IN_ANY_ORDER), *order, cwd=project.path, env=project.env)


def build_example(folder, prefix, *options, **settings):
    shutil.copytree(CHECKOUT / "examples/cpp", folder)
    cmake, ninja = f"{TOOLCHAIN}/bin/cmake", f"-DCMAKE_MAKE_PROGRAM={TOOLCHAIN}/bin/ninja"
    call(
        cmake, "-S", folder, "-B", folder / "build", "-GNinja", ninja, f"-Dfloeline_ROOT={prefix}", *options, **settings
    )
    call(cmake, "--build", folder / "build", **settings)
    return folder / "build/channel_views"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive") / "a folder"
    folder.mkdir()
    call("tar", "--extract", "--strip-components=1", "--file", packaged(".tar.gz"), "--directory", folder)
    yield folder
    shutil.rmtree(folder)


def test_the_archive(project, monkeypatch, archive, tmp_path):
    (tmp_path / "floeline").symlink_to(archive / "bin/floeline")
    run_main_job(project, monkeypatch, tmp_path / "floeline")
    assert_stands_alone(archive, archive / "bin/floeline")
    write_pipeline(project, {"videos": "raw.videos"}, {"table": "out.t", "python": "logic:f"})
    assert "needs the Python package floeline" in refusal(project)


def test_the_archive_finds_the_systems_authorities_and_takes_others(project, monkeypatch, archive, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    call("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject, "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    requests = []

    class Refusing(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        use_program(monkeypatch, archive / "bin/floeline")
        project.write("floeline.yaml", f"catalog: {{default: {{uri: 'https://127.0.0.1:{server.server_port}'}}}}")
        # With no file of authorities to read, it would complain of that, and not of the certificate.
        assert "peer certificate" in project.run("scan", "a.t", expect=4).stderr and requests == []
        project.run("scan", "a.t", expect=2, env={"SSL_CERT_FILE": str(certificate)})
        server.shutdown()
    assert requests == ["/v1/config"]


def test_the_cpp_example_against_the_archive(project, monkeypatch, archive, tmp_path):
    """With the system's own compiler, if it has one."""
    compiler = shutil.which("c++", path=SYSTEM_PATH) or f"{TOOLCHAIN}/bin/x86_64-conda-linux-gnu-g++"
    program = build_example(
        tmp_path / "example", archive, f"-DCMAKE_CXX_COMPILER={compiler}", env={"PATH": SYSTEM_PATH}
    )
    run_main_job(project, monkeypatch, program, example="cpp")


def test_pip_builds_it_from_git(project, monkeypatch, tmp_path):
    """What is committed, that is."""
    venv = venv_with(tmp_path / "venv", f"git+{CHECKOUT.as_uri()}")
    add_to_path(venv, next(path for path in sys.path if path.endswith("site-packages")))
    run_main_job(project, monkeypatch, venv / "bin/floeline", example="python")
