from floeline import __version__

version = __version__
