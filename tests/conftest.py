import signal

import pytest

from telemend.cli.main import main


@pytest.fixture
def run(capsys):
    """The standard output and error of a command that ends with this status."""

    def run(command, status=0):
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ended:
            main(command.split())
        signal.signal(signal.SIGTERM, handler)
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run
