"""Operations by family. Primitives are in capitals, next to the functions that users call."""
