raise ImportError("wilds would use this package to ask the network for its latest version")
