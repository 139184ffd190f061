"""Made-up secrets, put together at run time so that no scanner takes them for real."""

import base64
import json
import random
import re
import string
import subprocess
import sys

from agent_forensics import Redaction
from agent_forensics.capture.encoder import encoder_for

MARK = "§"  # where a case has its secret


def masked(value, redaction=None):
    return encoder_for(redaction or Redaction()).copy(value)


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{length}{seed}").choices(alphabet, k=length))


def key_lines(count, width=64):
    return [base64.b64encode(random.Random(n).randbytes(96)).decode()[:width] for n in range(count)]


def filled(value, secret):
    """A case with the secret in place of each mark."""
    if isinstance(value, dict):
        return {key: filled(item, secret) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [filled(item, secret) for item in value]
    return value.replace(MARK, secret) if isinstance(value, str) else value


def marked(value):
    """What was stored, with a mark in place of each placeholder."""
    return json.loads(re.sub(r"\[[A-Z_]+:[0-9a-f]{6}\]", MARK, json.dumps(value)))


def assert_masks(case, secret):
    """The secret is masked whole, nothing else is, and masking again changes nothing."""
    stored = masked(filled(case, secret))
    assert marked(stored) == filled(case, MARK), ascii(stored)
    assert masked(stored) == stored, ascii(masked(stored))


def bytes_beside(db):
    files = [path for path in db.parent.rglob("*") if path.is_file()]
    # Read by another process: closing a live database in this one would drop its locks.
    script = "import sys\nfor name in sys.argv[1:]: sys.stdout.buffer.write(open(name, 'rb').read())"
    return subprocess.check_output([sys.executable, "-c", script, *files])
