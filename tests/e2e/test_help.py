"""Help, and completion in real shells."""

import re
import shlex
import subprocess

import pytest

from tests.support.project import BINARY, CHECKOUT, find_program

pytestmark = pytest.mark.embedded_only

# Each prints what the shell would offer for the line in $LINE.
SHELL_SCRIPTS = {
    "bash": """source <(floeline completion bash); COMP_WORDS=($LINE); [[ $LINE != *' ' ]] || COMP_WORDS+=('')
               COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _floeline floeline; printf '%s\\n' "${COMPREPLY[@]}" """,
    "zsh": """compdef() { :; }; compadd() { print -l -- ${(P)2}; }; _files() { :; }; source <(floeline completion zsh)
              words=("${(@s: :)LINE}"); CURRENT=$#words; _floeline""",
    "fish": "floeline completion fish | source; complete -C $LINE",
}


def commands(project):
    return project.run("__complete", "").stdout.split()


def test_each_command_has_an_example_that_parses_and_is_in_the_manual(project):
    manual = "".join(page.read_text() for page in (CHECKOUT / "docs").rglob("*.md"))
    reference = (CHECKOUT / "docs/commands.md").read_text()
    assert {"init", "load", "status", "ui", "completion"} <= set(commands(project))
    for command in commands(project):
        text = project.run(command, "--help").stdout
        example = shlex.split(" ".join(text.partition("Example:")[2].split()))
        example = example[: example.index(">")] if ">" in example else example
        assert example[:2] == ["floeline", command] and f"| `{command}" in reference
        # The project is empty, so most find nothing to work on.
        result = project.run(*example[1:], expect=None)
        assert result.exit_code == 0 or (result.exit_code == 2 and "error: " in result.stderr), result
        assert "--help" not in result.stderr
        flags = set(re.findall(r"^ +(?:-\w, +)?(--[a-z-]+)", text, re.MULTILINE))
        # Those of load are described as the keys that they mirror.
        keys = {flag: f"`{flag[2:].replace('-', '_')}`" for flag in flags}
        assert (
            "--threads" in flags and [flag for flag in flags if flag not in manual and keys[flag] not in manual] == []
        )


@pytest.mark.parametrize("shell", SHELL_SCRIPTS)
def test_completion(project, shell):
    def offers(line):
        env = project.env | {"PATH": f"{BINARY.parent}:{project.env['PATH']}", "LINE": line}
        command = [find_program(shell), "-c", SHELL_SCRIPTS[shell]]
        return sorted(subprocess.run(command, cwd=project.path, env=env, capture_output=True, text=True).stdout.split())

    assert offers("floeline s") == ["scan", "schema", "sql", "status"]
    assert offers("floeline status --m") == ["--max-lag", "--memory-limit", "--metrics"]
    assert offers("floeline load a.t --write ") == ["append", "history", "sync", "upsert"]
    assert offers("floeline completion ") == ["bash", "fish", "zsh"]
    assert offers("floeline run --follow ") == [], "files are left to the shell"
    # A shell offers nothing after a crash too.
    assert project.run("__complete", "run", "--follow", "").stdout.split() == []
