import subprocess
import sys

PROGRAM = """
import importlib, pkgutil
import rayflow.model
from rayflow.model.requests import any_request
first = any_request()
for module in pkgutil.iter_modules(rayflow.model.__path__):
    importlib.import_module(f"rayflow.model.{module.name}")
print(first == any_request(), "GetSecret" in str(first))
"""


def test_every_request_can_be_decoded_whatever_has_been_imported():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "True True\n"
