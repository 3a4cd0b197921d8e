"""The `tupleflow` command."""

import gc
import os
import signal
import socket
import sys
import time
from argparse import Namespace
from io import TextIOWrapper
from threading import Thread
from typing import TYPE_CHECKING

from tupleflow.version import __version__

# The rest is imported late, so that Ctrl-C is quiet from the start.
if TYPE_CHECKING:
    from tupleflow.experiments.config.composer import Composer

_INTERRUPTED, _BROKEN_PIPE = 130, 141
_GRACE = 0.7  # s for the main thread to tidy up after Ctrl-C


def main() -> None:
    """Run the command on `sys.argv`, and exit with its status."""
    _stop_soon_after_ctrl_c()
    if isinstance(sys.stdout, TextIOWrapper):  # Not every terminal has ± or each name's letters.
        sys.stdout.reconfigure(errors="replace")
    # Speed trick: the garbage collector would keep scanning the imported libraries.
    gc.set_threshold(200_000, 50, 50)
    # The engine is single-threaded, and starting BLAS's idle threads takes a tenth of start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status = command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. Python would flush once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = _BROKEN_PIPE
    except KeyboardInterrupt:
        print("tupleflow: interrupted", file=sys.stderr)
        status = _INTERRUPTED
    gc.freeze()
    sys.exit(status)


def command(arguments: list[str]) -> int:
    """Do what the arguments say, and return the exit status."""
    from tupleflow.experiments.config.hydra_private import get_args_parser
    from tupleflow.experiments.terminal.explain import explain
    from tupleflow.models.errors import InputError

    if "--version" in arguments:
        print(f"tupleflow {__version__}")
        return 0
    parser = get_args_parser()
    options, strange = parser.parse_known_intermixed_args(arguments)
    try:
        if strange or options.experimental_rerun:
            flag = strange[0] if strange else "--experimental-rerun"
            raise InputError(f"unknown option {flag}: write KEY=VALUE, or see --help")
        return _dispatch(options)
    except Exception as error:
        if isinstance(error, BrokenPipeError) or os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        print(f"tupleflow: {explain(error)}", file=sys.stderr)
        return 1


def _dispatch(options: Namespace) -> int:
    from tupleflow.experiments.config.composer import Composer
    from tupleflow.experiments.config.inspection import inspect, is_inspection

    def composer(sweeping: bool, arguments: list[str]) -> Composer:
        return Composer(
            arguments,
            sweeping=sweeping,
            config_name=options.config_name,
            config_path=options.config_path,
            config_dir=options.config_dir,
        )

    if is_inspection(options):
        inspect(composer(True, [] if options.shell_completion else options.overrides), options)
        return 0
    sweeping = options.multirun or "hydra.mode=MULTIRUN" in options.overrides
    chosen = composer(sweeping, options.overrides)
    if not sweeping and chosen.is_preset_to_sweep:
        chosen, sweeping = composer(True, options.overrides), True
    return _sweep(chosen) if sweeping else _run(chosen)


def _run(composer: "Composer") -> int:
    from tupleflow.experiments.runs.single import run_once

    folder = composer.folder()
    result = run_once(composer, folder)
    # Last, so that a mistake in the config is told before Numba is imported.
    from tupleflow.experiments.terminal.printing import run_text

    print(f"{run_text(result, composer.master.show)}\n\nWritten to {folder}")
    if composer.master.hydra.sweeper.params:
        print("This is one run of the experiment: add -m for all of them.")
    return 0


def _sweep(composer: "Composer") -> int:
    from tupleflow.experiments.sweeps.sweep import run_sweep

    folder = composer.folder()
    sweep = run_sweep(composer, folder)
    from tupleflow.experiments.terminal.printing import failures_text, sweep_text

    failed = sum(run.summary is None for run in sweep.runs)
    counts = {"done": len(sweep.runs) - sweep.reused - failed, "reused": sweep.reused}
    told = ", ".join(f"{n:,} {word}" for word, n in (counts | {"failed": failed}).items() if n)
    print(f"{sweep_text(sweep.tables, composer.master.show)}\n\nRuns: {told}. Written to {folder}")
    if failed:
        print(failures_text(sweep.runs), file=sys.stderr)
    return 1 if failed else 0


def _stop_soon_after_ctrl_c() -> None:
    """Exit from a thread, as Python handles no signal while a solver or the compiler runs."""
    heard, told = socket.socketpair()
    told.setblocking(False)
    signal.set_wakeup_fd(told.detach())

    def wait() -> None:
        while heard.recv(1) != bytes([signal.SIGINT]):
            pass
        time.sleep(_GRACE)
        from multiprocessing import active_children

        for worker in active_children():
            worker.kill()
        os.write(2, b"\x1b[?25h\n" if sys.stderr.isatty() else b"")  # The bar hid the cursor.
        os._exit(_INTERRUPTED)  # Safe: results appear whole or not at all.

    Thread(target=wait, daemon=True).start()
