"""Typed clients for a running xApp. Each holds one connection, so use one for each thread.

with Client("http://127.0.0.1:8080") as xapp:
    answer = xapp.decide(report=report, node="mso-1", seq=17)
"""

from xapp.client.base import BaseClient, NoAnswer, Refused
from xapp.client.rest import DEFAULT_URL, Client
from xapp.client.streams import RedisClient
from xapp.wire import Answer, Kpi, Refusal, Request

__all__ = [
    "DEFAULT_URL",
    "Answer",
    "BaseClient",
    "Client",
    "Kpi",
    "NoAnswer",
    "RedisClient",
    "Refusal",
    "Refused",
    "Request",
]
