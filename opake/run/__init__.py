"""``python -m opake.run`` runs an unchanged program under `opake.patch_numpy`."""

__all__: list[str] = []
