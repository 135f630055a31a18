"""Reading files: as text, as previews and by search. Only `libraries` is needed from outside it."""
