"""Every error that we explain to a user. A command prints its one line; the service sends it as RFC 9457 JSON."""


class XappError(Exception):
    status = 500
    title = "failed"


class Malformed(XappError):
    status = 400
    title = "malformed"


class Unauthorized(XappError):
    status = 401
    title = "unauthorized"


class Forbidden(XappError):
    status = 403
    title = "forbidden"


class NotFound(XappError):
    status = 404
    title = "not found"


class Conflict(XappError):
    status = 409
    title = "conflict"


class TooLarge(XappError):
    status = 413
    title = "too large"


class BadInput(XappError):
    status = 422
    title = "bad input"


class Unavailable(XappError):
    status = 503
    title = "unavailable"


class Expired(XappError):
    status = 408
    title = "expired"


class StorageFailed(XappError):
    status = 507
    title = "storage failed"


class Overloaded(Unavailable):
    title = "overloaded"
