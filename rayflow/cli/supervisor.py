"""The process that `rayflow start` leaves behind. That command waits until its standard output is closed."""

import os
import pickle
import sys

from rayflow.client.standalone import serve
from rayflow.model.errors import RayflowError


def main() -> None:
    settings, layout, web = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)

        def say_ready() -> None:
            answer.write("ready")
            answer.close()

        beside = None
        if web:
            from rayflow.web import server

            beside = server.in_background(settings)
        try:
            serve(settings, say_ready, layout, beside)
        except RayflowError as failure:
            answer.write(str(failure))
            sys.exit(2)


if __name__ == "__main__":
    main()
