"""The stored tools: how they are read, versioned, found and exported."""
