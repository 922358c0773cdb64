"""Flight code: programs as C99 for a small processor, with a self-test and a CMake file."""
