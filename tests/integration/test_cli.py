"""The command line, without a server."""

import os
import re
import subprocess

import pytest

from integration.harness import BINARY, ROOT, free_port, run_turnout

SECRETS = {"TURNOUT_STARROCKS_PASSWORD": "hunter2", "TURNOUT_KYLIN_PASSWORD": "hunter2"}


def test_version():
    assert re.fullmatch(r"turnout \d+\.\d+\.\d+\n", run_turnout("--version").stdout)


def test_every_command_has_help_and_its_options_are_in_the_manual():
    manual = (ROOT / "docs" / "cli.md").read_text()
    commands = re.findall(r"^  ([a-z]+) ", run_turnout("--help").stdout, re.MULTILINE)
    assert {"serve", "check", "explain", "history"} <= set(commands)
    for command in commands:
        done = run_turnout(command, "--help")
        assert done.returncode == 0
        assert done.stdout.startswith(f"Usage: turnout {command}")
        for option in re.findall(r"^  (--[a-z-]+)", done.stdout, re.MULTILINE):
            assert option in manual


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Usage: turnout COMMAND"),
        ("serv", "did you mean 'serve'?"),
        ("--config x serve", "the command comes first"),
        ("serve --confg x", "did you mean --config?"),
        ("serve --config", "--config needs a value"),
        ("serve -x", "unknown option -x"),
        ("serve x", "unexpected argument 'x'"),
        ("serve -- --config", "unexpected argument '--config'"),
        ("serve --conf x", "did you mean --config?"),
        ("serve --config x --listen 1", "not both"),
        ("serve --listen 1", "--starrocks: this flag is required"),
        ("serve --starrocks fe:port", "--starrocks: 'port' is not a port"),
        ("history --json=1", "--json takes no value"),
        ("history --limit 1 --limit 2", "--limit is given twice"),
        ("history --limit -1", "--limit takes a whole number"),
        ("history --engine mysql", "must be kylin, starrocks"),
        ("history --reason no_modle", "did you mean 'no_model'?"),
        ("explain SELECT", "--user is required"),
        ("explain --user u SELECT 1", "put it in quotes"),
        ("explain --user u --password hunter2 SELECT", "did you mean --password-file?"),
        ("explain --user u --password=hunter2 SELECT", "did you mean --password-file?"),
    ],
)
def test_wrong_arguments(arguments, message, tmp_path):
    done = run_turnout(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "hunter2" not in done.stderr


def test_check_accepts_the_example_and_hides_secrets():
    options = {"cwd": ROOT, "env": os.environ | SECRETS}
    done = run_turnout("check", "--config", "turnout.example.yaml", **options)
    assert (done.returncode, done.stdout) == (0, "turnout.example.yaml: ok\n")
    printed = run_turnout("check", "turnout.example.yaml", "--print", **options).stdout
    assert "kylin.nodes[0].url: http://127.0.0.1:7070\n" in printed
    assert "hunter2" not in printed


def test_the_commented_settings_of_the_example_are_valid(tmp_path, certificate):
    text = (ROOT / "turnout.example.yaml").read_text()
    text = re.sub(r"^( *)# ( *([a-z_]+:|- ))", r"\1\2", text, flags=re.MULTILINE)
    (tmp_path / "turnout.yaml").write_text(text)
    (tmp_path / "reports.token").write_text("token\n")
    for name, source in zip(("server.pem", "server.key"), certificate, strict=True):
        (tmp_path / name).symlink_to(source)
    (tmp_path / "ca.pem").symlink_to(certificate[0])
    done = run_turnout("check", "--print", cwd=tmp_path, env=os.environ | SECRETS)
    assert done.returncode == 0, done.stderr
    assert "clients.tls.mode: optional\n" in done.stdout


@pytest.mark.parametrize("command", ["check", "serve"])
def test_bad_settings_are_reported_with_file_and_line(command, tmp_path):
    (tmp_path / "turnout.yaml").write_text("starrocks:\n  frontend: [127.0.0.1:1]\nworkers: many\n")
    done = run_turnout(command, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "turnout.yaml:2:3: starrocks: unknown setting 'frontend'; did you mean 'frontends'?",
        "turnout.yaml:3:10: workers: 'many' is not a whole number",
    ]


@pytest.mark.parametrize(
    ("command", "file"), [("check", "turnout.yaml"), ("history", "turnout-data/history.db")]
)
def test_missing_files_are_named_and_not_created(command, file, tmp_path):
    done = run_turnout(command, cwd=tmp_path)
    assert done.returncode == 1
    assert f"{file}: No such file or directory" in done.stderr
    assert not list(tmp_path.iterdir())


def test_findings_that_are_lost_are_a_failure(tmp_path):
    (tmp_path / "turnout.yaml").write_text(f"starrocks:\n  frontends: [127.0.0.1:{free_port()}]\n")
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [BINARY, "doctor", "--json"],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
        )
    assert done.returncode == 1
    assert "No space left on device" in done.stderr


def test_output_that_is_lost_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([BINARY, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "No space left on device" in done.stderr
