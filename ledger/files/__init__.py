"""The project's folder: safe paths, careful reading, atomic writing. The only file I/O besides the store's."""
