"""A WSGI application that counts each path in Redis, and logs who asked for it."""

import os

import redis

store = redis.Redis(*os.environ["STORE"].split(":"))
log = os.open("requests.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def app(request, start_reply):
    os.write(log, "{REMOTE_ADDR}:{REMOTE_PORT} {PATH_INFO}\n".format(**request).encode())
    body = b"%d" % store.incr(request["PATH_INFO"])
    start_reply("200 OK", [("Content-Length", str(len(body)))])
    return [body]
