"""PyMySQL, made to send no statement of its own, and to use TLS only where it is asked to."""

import pymysql


class QuietConnection(pymysql.Connection):
    def __init__(self, port, **options):
        # Any other value of autocommit may cost a statement.
        super().__init__(host="127.0.0.1", port=port, user="root", database="shop", autocommit=None,
                         ssl_disabled=not options.get("ssl"), **options)

    def set_character_set(self, *_):
        """Since PyMySQL 1.1, this sends SET NAMES after each login."""
