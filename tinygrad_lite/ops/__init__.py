"""Operations by family. Each `Op` is in capitals, next to the function that users call."""
