from opake.generator._methods import Method

class Calls:
    def __init__(self, method: Method) -> None: ...
