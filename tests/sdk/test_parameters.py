import functools
import itertools

from rayflow.sdk.context import Parameters

PARTS = (("", "a, /", "a, b=1, /"), ("", "c=2"), ("", "*rest", "*, d", "*rest, d, e=3"), ("", "**more"))


def test_a_plain_function_takes_what_its_signature_says():
    for parts in itertools.product(*PARTS):
        function = eval(f"lambda {', '.join(filter(None, parts))}: (local := 1)")
        wrapped = functools.wraps(function)(lambda *args, **kwargs: None)
        assert Parameters.of(function) == Parameters.of(wrapped), parts
