"""The names of the installed problems."""

from xapp import plugins

NAMES = plugins.names(plugins.PROBLEMS)
