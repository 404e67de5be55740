"""A Flask application whose view only computes, and so makes no call that is recorded."""

import flask

app = flask.Flask(__name__)


def price():
    total = 0
    for item in range(300_000):
        total += item % 7
    return total


@app.route("/")
def basket():
    return str(price())
