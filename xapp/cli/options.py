"""The options of the commands that ask a running xApp."""

from typing import Annotated

from typer import Option

Url = Annotated[str, Option(envvar="XAPP_URL", help="The xApp.")]
AsJson = Annotated[bool, Option("--json", help="Print the xApp's answer as it is.")]
