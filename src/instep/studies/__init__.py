"""The bundled studies: their experiments, and the claims that they test."""
