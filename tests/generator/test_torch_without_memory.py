"""A tensor whose storage is freed is refused as data in any method."""

from tests.support.fresh_interpreter import run


def test_no_argument_can_crash():
    script = """
    import inspect, torch

    def freed(*values):
        tensor = torch.tensor(*values)
        tensor.untyped_storage().resize_(0)
        return tensor

    usual = {"pvals": [0.5, 0.5], "alpha": [1, 1], "colors": [1, 1], "p": 0.5, "x": [1, 2], "a": 2}
    usual |= {"mean": [1], "cov": [[1]], "right": 2}
    forms = freed(1), freed([1, 1]), [freed(1)], (freed([0.5, 0.5]),), [[freed([1])]]
    calls = [(opake.default_rng, {"seed": 0}), (opake.portable_rng, {"seed": 0})]
    for rng in (opake.default_rng(0), opake.portable_rng(0), opake.default_rng(np.random.PCG64(0))):
        for name, method in vars(type(rng)).items():
            if not name.startswith("_"):
                parameters = list(inspect.signature(method).parameters.values())[1:]
                given = {p.name: p.default for p in parameters}
                given |= {p.name: usual.get(p.name, 1) for p in parameters if p.default is p.empty}
                calls.append((getattr(rng, name), given))
    settings = {"dtype", "replace", "shuffle", "endpoint", "method", "check_valid"}
    refused = 0
    for call, given in calls:
        for name in given.keys() - settings:
            for form in forms:
                print(call.__name__, name, file=sys.stderr)
                try:
                    call(**given | {name: form})
                except (TypeError, ValueError):
                    refused += 1
    print(refused > 500)
    """
    assert run(script)[-200:] == "True"
