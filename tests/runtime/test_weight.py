import subprocess
import sys


def test_a_process_that_calls_the_scheduler_loads_no_database_driver():
    program = "import sys, rayflow.runtime.deployment; print({'sqlalchemy', 'psycopg2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"set()\n"
