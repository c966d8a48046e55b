"""The parts of `opake.dpsgd.opacus`. They import Opacus and torch."""
