"""The flags that show something instead of running: --help, --cfg, --info and the like."""

import sys
from argparse import Namespace
from importlib.resources import files
from string import Template

from tupleflow.experiments.config.composer import Composer
from tupleflow.experiments.config.hydra_private import Hydra, get_args_parser
from tupleflow.experiments.config.schema import GROUPS


def is_inspection(options: Namespace) -> bool:
    flags = ("help", "hydra_help", "cfg", "info", "shell_completion")
    return any(getattr(options, flag) for flag in flags)


def inspect(composer: Composer, options: Namespace) -> None:
    hydra, lines = Hydra("tupleflow", composer.loader), composer.master_overrides
    if options.help:
        sys.stdout.write(help_text(composer))
    elif options.hydra_help:
        hydra.hydra_help(None, get_args_parser(), Namespace(overrides=[]))
    elif options.cfg:
        hydra.show_cfg(composer.name, lines, options.cfg, options.package, options.resolve)
    elif options.info:
        hydra.show_info(options.info, composer.name, lines)
    else:
        hydra.shell_completion(composer.name, options.overrides)


def help_text(composer: Composer) -> str:
    """conf/help.txt, with each group's options and the first comment of each."""
    conf = files("tupleflow.conf")

    def listed(group: str) -> str:
        lines = []
        for option in composer.loader.get_group_options(group):
            file = conf / group / f"{option}.yaml"
            text = file.read_text(encoding="utf-8") if file.is_file() else ""
            comments = (line[2:] for line in text.splitlines() if line.startswith("# "))
            about = next((line for line in comments if not line.startswith("@")), "")
            lines.append(f"  {f'{group}={option}':<27} {about}".rstrip())
        return "\n".join(lines)

    template = Template((conf / "help.txt").read_text(encoding="utf-8"))
    return template.substitute({group: listed(group) for group in (*GROUPS, "experiment")})
